"""Write what happened in a room on one day, from that day's raw messages."""

import logging
from datetime import datetime

from sqlmodel import Session

from denizen.core.agent import background
from denizen.core.agent.commit import may_commit, record_turn
from denizen.core.agent.learning import reflection
from denizen.core.agent.learning.asking import with_instructions
from denizen.core.agent.loop import converse
from denizen.core.agent.markup import one_line, prompt_text, unescape
from denizen.core.agent.prompt import Prompt
from denizen.core.agent.state import TurnState
from denizen.core.agent.transcript import Transcript
from denizen.core.audience import Reader
from denizen.core.base.errors import Refused
from denizen.core.bot import Bot
from denizen.core.memory import archive, digests, erasure, history, summaries
from denizen.core.memory.archive import Passage
from denizen.core.memory.sources import Author
from denizen.core.memory.wording import Said
from denizen.core.store import queue
from denizen.core.store.tables import Conversation, Digest, Entry, Job, now

log = logging.getLogger(__name__)

FEWEST_MESSAGES = 10
"""A quieter day gets no digest: its messages are shown as they are."""
_MOST_MESSAGES, _MOST_CALLS, _MOST_LINES = 5000, 3, 8
_SPAN = 0.5  # of the model's window
_ANSWER_TOKENS = 300


async def write_digest(bot: Bot, job: Job) -> None:
    """Write one day's digest. The job stays in the queue until its room has no day left."""
    model = await bot.ready_model(job)
    budget = int(model.window * _SPAN)
    if planned := await bot.db.write(_plan, bot, job, budget):
        turn, day, spans = planned
        lines = [line for span in spans for line in await _lines_for(turn, span, budget)]
        await bot.db.write(_commit, turn, day, lines)


def _plan(
    session: Session, bot: Bot, job: Job, budget: int
) -> tuple[TurnState, Digest, list[list[Entry]]] | None:
    through = datetime.fromisoformat(job.payload["through"])
    for day in digests.due(session, bot.name, max(now(), through)):
        if job.key != f"digest:{day.room}":
            continue
        conversation = session.get_one(Conversation, day.conversation_id)
        reader = Reader.at(conversation.scope)
        said = history.in_room(session, conversation, reader, day.starts, day.ends, _MOST_MESSAGES)
        said = [entry for entry in said if entry.author not in ("self", "event")]
        wanted = bot.settings.sleep.enabled and bot.settings.sleep.digests
        is_small = bot.room(conversation).model_for(job).is_small
        if len(said) < FEWEST_MESSAGES or is_small or not wanted:
            day.done = True
            continue
        while len(spans := background.spans(said, budget)) > _MOST_CALLS:
            said = background.most_telling(said, len(said) * _MOST_CALLS // len(spans))
        turn = background.load(session, bot, job, said)
        turn.draft.blocks.clear()
        return turn, day, spans
    queue.finish(session, job.id)
    return None


async def _lines_for(turn: TurnState, span: list[Entry], budget: int) -> list[str]:
    """Return the lines of a digest that these messages support."""
    transcript = Transcript(turn.bot.name, turn.room_zone).render(span, budget // 2)
    system = with_instructions(turn, prompt_text("digest").format(most=_MOST_LINES))
    prompt = Prompt(system, f"{transcript}\n\nWrite the digest.")
    try:
        text = await converse(turn, turn.model, prompt, [], max_tokens=_ANSWER_TOKENS)
    except Refused as error:
        log.warning("%s: %s. The day's messages stand in for its digest.", turn.bot.name, error)
        return []
    lines = [one_line(line) for line in summaries.parse(unescape(text or ""))["Facts"]]
    said = Said([transcript])
    return [line for line in lines if said.has_names_of(line) and not line.endswith(":")][
        :_MOST_LINES
    ]


def _commit(session: Session, turn: TurnState, planned: Digest, lines: list[str]) -> None:
    day = session.get_one(Digest, planned.id)
    if day.done or not may_commit(session, turn):
        return
    conversation = session.get_one(Conversation, day.conversation_id)
    earlier, day.entry_id, day.done = day.entry_id, None, True
    row = record_turn(session, turn)
    if lines:
        room = f" of #{one_line(conversation.room_name)[:80]}" if conversation.room_name else ""
        title = f"Digest{room} for {day.starts.astimezone(turn.room_zone):%A %Y-%m-%d}:"
        text = "\n".join([title, *(f"- {line}" for line in lines)])
        author = Author(
            conversation.scope,
            "learned",
            conversation_id=conversation.id,
            turn_id=row.id,
            shown=lambda _: turn.progress.read,
        )
        passage = Passage(text, frozenset([digests.TAG]), day.starts)
        day.entry_id = archive.insert(session, day.bot, passage, author).id
        reflection.schedule(session, turn, conversation, day.ends)
    if earlier:
        erasure.erase(session, [earlier])
    queue.release(session.get_one(Job, turn.job.id))
