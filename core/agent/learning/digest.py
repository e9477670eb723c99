"""Write a room's digests: a day's from its raw messages, and a busy week's from its days."""

import logging
from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session

from denizen.core.agent import background
from denizen.core.agent.commit import may_commit, record_turn
from denizen.core.agent.learning import reflection, sections
from denizen.core.agent.learning.asking import with_instructions
from denizen.core.agent.learning.sections import Section
from denizen.core.agent.loop import converse
from denizen.core.agent.markup import one_line, prompt_text, unescape
from denizen.core.agent.prompt import Prompt
from denizen.core.agent.state import TurnState
from denizen.core.agent.transcript import Transcript
from denizen.core.audience import Reader
from denizen.core.base.errors import Refused
from denizen.core.bot import Bot
from denizen.core.memory import (
    archive,
    digests,
    erasure,
    history,
    notes,
    pacing,
    summaries,
    unlearned,
)
from denizen.core.memory.archive import Passage
from denizen.core.memory.sources import Author
from denizen.core.memory.wording import Said
from denizen.core.store import queue
from denizen.core.store.tables import Conversation, Digest, Entry, Job, now

log = logging.getLogger(__name__)

FEWEST_MESSAGES = 10
"""A quieter day gets no digest: its messages are shown as they are."""
FEWEST_LINES = 25
"""A week whose days have fewer lines gets no digest: they are short enough to show."""
_MOST_MESSAGES, _MOST_CALLS, _MOST_LINES = 5000, 3, 8
_SPAN = 0.5  # of the model's window
_ANSWER_TOKENS = 300


@dataclass(frozen=True)
class _Plan:
    turn: TurnState
    period: Digest
    texts: list[str]
    """What each model call reads."""


async def write_digest(bot: Bot, job: Job) -> None:
    """Write one digest. The job stays in the queue until its room has no more that are due."""
    model = await bot.ready_model(job)
    is_wanted = bot.settings.sleep.enabled and bot.settings.sleep.digests and not model.is_small
    budget = int(model.window * _SPAN)
    while period := await bot.db.write(_next_or_finish, job):
        if is_wanted and (plan := await bot.db.read(_plan, bot, job, period, budget)):
            lines = [line for text in plan.texts for line in await _lines_for(plan, text)]
            return await bot.db.write(_commit, plan, lines)
        await bot.db.write(_pass_over, period)
    return None


def _next_or_finish(session: Session, job: Job) -> Digest | None:
    """Return the room's next day or week that is ready for its digest, or else end the job."""
    asked = queue.get(session, job.id)
    if asked.state != "waiting":
        return None
    through = max(now(), datetime.fromisoformat(asked.payload["through"]))
    if period := digests.next_due(session, job, through):
        conversation = session.get_one(Conversation, period.conversation_id)
        # Learning reopens the days that it reads, so a digest made before then is paid for twice.
        if asked.payload.get("again") or not unlearned.any_before(
            session, conversation, period.ends
        ):
            return period
    queue.finish(session, job.id)
    return None


def _pass_over(session: Session, period: Digest) -> None:
    session.get_one(Digest, period.id).done = True


def _plan(session: Session, bot: Bot, job: Job, period: Digest, budget: int) -> _Plan | None:
    """Load what a digest is written from. Returns None if that is too little to need one."""
    conversation = session.get_one(Conversation, period.conversation_id)
    reader = Reader.at(conversation.scope)
    if period.is_week:
        read = notes.days_of_week(session, reader, period)
        days = [Section.of_digest(day) for day in read]
        if sum(len(day.lines) for day in days) < FEWEST_LINES:
            return None
        sections.share(days, budget)
        turn = background.load(session, bot, job, read)
        texts = ["\n".join(day.render() for day in days)]
    else:
        if not (spans := _spans_of_day(session, bot, reader, period, budget)):
            return None
        turn = background.load(session, bot, job, [entry for span in spans for entry in span])
        texts = [Transcript(bot.name, turn.room_zone).render(span, budget // 2) for span in spans]
    turn.draft.blocks.clear()
    return _Plan(turn, period, texts)


def _spans_of_day(
    session: Session, bot: Bot, reader: Reader, day: Digest, budget: int
) -> list[list[Entry]]:
    """Return a day's messages in pieces for a call each, or none if it was a quiet day."""
    conversation = session.get_one(Conversation, day.conversation_id)
    said = history.in_room(session, conversation, reader, day.starts, day.ends, _MOST_MESSAGES)
    said = background.retellable(session, bot, said)
    if len(said) < FEWEST_MESSAGES:
        return []
    while len(spans := background.spans(said, budget)) > _MOST_CALLS:
        said = background.most_telling(said, len(said) * _MOST_CALLS // len(spans))
    return spans


async def _lines_for(plan: _Plan, read: str) -> list[str]:
    """Ask for the lines of a digest, and return those whose names and numbers were read."""
    turn, system = plan.turn, prompt_text("digest").format(most=_MOST_LINES)
    if plan.period.is_week:
        system = system.replace("one day", "one week", 1)
    prompt = Prompt(with_instructions(turn, system), f"{read}\n\nWrite the digest.")
    try:
        text = await converse(turn, turn.model, prompt, [], max_tokens=_ANSWER_TOKENS)
    except Refused as error:
        log.warning("%s: %s. What it read stands in for the digest.", turn.bot.name, error)
        return []
    said, written = Said([read]), map(one_line, summaries.parse(unescape(text or ""))["Facts"])
    kept = [line for line in written if said.has_names_of(line) and not line.endswith(":")]
    return kept[:_MOST_LINES]


def _commit(session: Session, plan: _Plan, lines: list[str]) -> None:
    turn, period = plan.turn, session.get_one(Digest, plan.period.id)
    if period.done or not may_commit(session, turn):
        return pacing.start_over(session, turn.job.id)
    conversation = session.get_one(Conversation, period.conversation_id)
    earlier, period.entry_id, period.done = period.entry_id, None, True
    row = record_turn(session, turn)
    if earlier:
        erasure.erase(session, [earlier])
    if lines:
        text = "\n".join([_title(plan, conversation), *(f"- {line}" for line in lines)])
        author = Author(
            conversation.scope,
            "learned",
            conversation_id=conversation.id,
            turn_id=row.id,
            shown=lambda _: turn.progress.read,
        )
        passage = Passage(text, frozenset([digests.TAG]), period.starts)
        period.entry_id = archive.insert(session, period.bot, passage, author).id
        reflection.schedule(session, turn, conversation, period.ends)
    job = queue.get(session, turn.job.id)
    paced = job.due  # an erasure meanwhile may have put the job off
    queue.release(job)
    job.due = max(job.due, paced)
    return None


def _title(plan: _Plan, conversation: Conversation) -> str:
    room = f" of #{one_line(conversation.room_name)[:80]}" if conversation.room_name else ""
    day = f"{plan.period.starts.astimezone(plan.turn.room_zone):%A %Y-%m-%d}"
    return f"Digest{room} for {'the week from ' * plan.period.is_week}{day}:"
