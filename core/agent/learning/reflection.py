"""Now and then, bring an audience's shared blocks up to date from its digests and notes."""

import hashlib
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from pydantic import BaseModel
from sqlmodel import Session

from denizen.core.agent import background
from denizen.core.agent.commit import may_commit, record_turn
from denizen.core.agent.learning.asking import ask_for, with_instructions
from denizen.core.agent.learning.checking import Numbers, Text
from denizen.core.agent.markup import escape, one_line, prompt_text
from denizen.core.agent.prompt import Prompt
from denizen.core.agent.sources import lenders
from denizen.core.agent.state import TurnState
from denizen.core.agent.transcript import Transcript
from denizen.core.audience import Reader
from denizen.core.bot import Bot
from denizen.core.memory import digests, history, notes, pacing, people, rewriting, sources
from denizen.core.memory.blocks import CREATED_LIMIT, Block, BlockSpec, load_blocks
from denizen.core.memory.sources import Author
from denizen.core.memory.wording import Said, content_words, reverses
from denizen.core.store import queue, state
from denizen.core.store.tables import Conversation, Entry, Job, Line

COMMUNITY = "community"
"""The block that reflection makes for itself, unless the operator has declared one so named."""
_ABOUT_COMMUNITY = "Regulars, running stories and known issues"
_FEWEST_DIGESTS, _FEWEST_PEOPLE = 3, 3
_DIGESTS_READ, _NOTES_READ, _MOST_WRITTEN, _LONGEST_LINE = 24, 40, 8, 300
_SPAN = 0.5  # of the model's window


class _Proposal(BaseModel):
    text: Text
    block: Text = COMMUNITY
    line: Numbers = []
    replaces: Numbers = []


@dataclass(frozen=True)
class _Reflection:
    turn: TurnState
    read: list[Entry]
    blocks: dict[str, Block]
    known: list[Line]
    """The lines that reflection wrote before, which alone it may replace."""


def schedule(session: Session, turn: TurnState, conversation: Conversation, at: datetime) -> None:
    """Queue a reflection on a room's audience, if it has enough digests and the last is old."""
    bot, scope = turn.bot, conversation.scope
    every = timedelta(bot.settings.sleep.reflect_days)
    last = state.load(session, bot.name, digests.REFLECTED + scope)
    if not every or (last and at - datetime.fromisoformat(last) < every):
        return
    days = notes.latest_days(session, bot.name, Reader.at(scope), scope, _DIGESTS_READ)
    if len(days) >= _FEWEST_DIGESTS:
        state.save(session, bot.name, digests.REFLECTED + scope, at.isoformat())
        place = hashlib.sha256(scope.encode()).hexdigest()[:20]
        job = queue.recurring("reflect", bot.name, conversation.id, turn.job.via, place)
        job.due += timedelta(minutes=bot.settings.sleep.quiet_minutes)  # after the other digests
        queue.ensure(session, job)


async def reflect(bot: Bot, job: Job) -> None:
    """Reflect on the audience of a job's room, in one model call."""
    model = await bot.ready_model(job)
    work = await bot.db.read(_load, bot, job, model.window)
    if work is None:
        return await bot.db.write(queue.finish, job.id)
    transcript = Transcript(bot.name, work.turn.room_zone, numbered=True)
    prompt = _prompt(work, transcript)
    proposals = await ask_for(work.turn, prompt, "lines", _Proposal, _schema(work))
    await bot.db.write(_commit, work, proposals[:_MOST_WRITTEN], transcript.cited)


def _material(session: Session, bot: Bot, scope: str, budget: int) -> list[Entry]:
    """Return an audience's latest digests and notes. Each kind has its half of the budget."""
    reader, read = Reader.at(scope), list[Entry]()
    days = notes.latest_days(session, bot.name, reader, scope, _DIGESTS_READ)
    told = notes.latest(session, bot.name, reader, scope, _NOTES_READ)
    kinds = [kind for kind in (days, told) if kind]
    for kind in kinds:
        read += background.spans(kind[::-1], budget // len(kinds))[0][::-1]
    return read


def _load(session: Session, bot: Bot, job: Job, window: int) -> _Reflection | None:
    scope = session.get_one(Conversation, job.conversation_id).scope
    if not (read := _material(session, bot, scope, int(window * _SPAN))):
        return None
    turn = background.load(session, bot, job, read)
    blocks = _open_blocks(session, bot, scope)
    known = [line for block in blocks.values() for line in block.lines if _is_ours(line, scope)]
    turn.draft.blocks.clear()
    turn.mark_lines(known)
    return _Reflection(turn, read, blocks, known)


def _open_blocks(session: Session, bot: Bot, scope: str) -> dict[str, Block]:
    """Return the blocks that reflection may write. A persona is one, unless it is read-only."""
    found = load_blocks(session, bot.specs, Reader.at(scope))
    own = BlockSpec(COMMUNITY, _ABOUT_COMMUNITY, bot.name, CREATED_LIMIT, created=True)
    found.setdefault(COMMUNITY, Block(own, []))
    return {label: block for label, block in found.items() if _is_open(block.spec)}


def _is_open(spec: BlockSpec) -> bool:
    if spec.per_person or spec.label == "emotion" or (spec.created and spec.label != COMMUNITY):
        return False
    if spec.label == "persona" and spec.writable_by == "owners":
        return True
    return spec.writable_by in ("anyone", "bot", "sleep")


def _is_ours(line: Line, scope: str) -> bool:
    return line.origin == "learned" and line.role == "bot" and line.scope == scope


def _prompt(work: _Reflection, transcript: Transcript) -> Prompt:
    about = {"persona": "How you are seen here, only if many people say so"}
    listed = [
        f"{label} ({about.get(label) or one_line(block.spec.description)})"
        for label, block in work.blocks.items()
    ]
    system = prompt_text("reflect").format(name=transcript.bot_label, blocks="; ".join(listed))
    known = [f"({n}) {x.label}: {escape(x.text or '')}" for n, x in enumerate(work.known, 1)]
    read = transcript.render(work.read, work.turn.model.window // 8)
    task = "\n".join(["Known:", *(known or ["nothing"]), "", "Digests and notes:", read])
    return Prompt(with_instructions(work.turn, system), task)


def _schema(work: _Reflection) -> dict[str, Any]:
    fields = {
        "line": {"type": "array", "items": {"type": "integer"}},
        "block": {"type": "string", "enum": list(work.blocks)},
        "text": {"type": "string"},
        "replaces": {"type": "integer"},
    }
    return {"type": "object", "properties": fields, "required": ["line", "block", "text"]}


def _commit(
    session: Session, work: _Reflection, proposals: list[_Proposal], numbered: dict[int, Entry]
) -> None:
    turn = work.turn
    if not may_commit(session, turn):
        pacing.start_over(session, turn.job.id)
        return
    queue.finish(session, turn.job.id)
    row = record_turn(session, turn)
    conversation = session.get_one(Conversation, turn.conversation.id)
    for proposal in proposals:
        block = _open_blocks(session, turn.bot, conversation.scope).get(proposal.block)
        cited = [numbered[number] for number in proposal.line if number in numbered]
        if block is None or not (ids := _evidence(session, turn, proposal, cited, block)):
            continue
        author = Author(conversation.scope, "learned", None, conversation.id, row.id, role="bot")
        if block.spec.created and not block.headings:
            rewriting.create(session, block, author)
        author = author.citing(ids, said=max(entry.time for entry in cited))
        author = replace(author, shown=partial(lenders, session, turn, cited=cited))
        replaced = {work.known[n - 1].id for n in proposal.replaces if 0 < n <= len(work.known)}
        if old := next((line for line in block.lines if line.id in replaced), None):
            rewriting.update_line(session, block, old, proposal.text, author)
        else:
            rewriting.rewrite(session, block, [*block.texts, proposal.text], author)


def _evidence(
    session: Session, turn: TurnState, proposal: _Proposal, cited: list[Entry], block: Block
) -> list[int]:
    """Return the sources of a proposed line, or nothing if they do not bear it out."""
    text = proposal.text
    is_new = all(Said([line]).lacks(text) for line in block.texts)
    said = Said(f"{entry.name} {entry.text}" for entry in cited)
    if len(text) > _LONGEST_LINE or not is_new or not said.supports(text, [turn.bot.name]):
        return []
    ids = [entry.id for entry in cited]
    if block.spec.label != "persona":
        return ids
    # No one person shapes the persona, however often they repeat themselves.
    behind = history.readable(session, turn.reader, sources.of(session, Entry, ids))
    agreeing = [entry for entry in behind if entry.author == "person" and _agrees(entry, text)]
    accounts = {entry.account or "" for entry in agreeing}
    persons = {people.find(session, turn.bot.name, account).accounts for account in accounts}
    return [*ids, *(entry.id for entry in agreeing)] if len(persons) >= _FEWEST_PEOPLE else []


def _agrees(message: Entry, line: str) -> bool:
    """Tell whether a message has half of a line's words, and does not say the opposite."""
    said = message.text or ""
    has_words = 2 * len(Said([said]).lacks(line)) <= len(content_words(line))
    return has_words and not reverses(line, said)
