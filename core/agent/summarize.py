"""Summarize old messages, one bounded span of raw messages at a time."""

import logging

from sqlmodel import Session, col, select

from denizen.core.agent import background
from denizen.core.agent.commit import may_commit, record_turn
from denizen.core.agent.loop import converse
from denizen.core.agent.markup import one_line, prompt_text, speaker, unescape
from denizen.core.agent.prompt import Prompt
from denizen.core.agent.state import TurnState, load_turn
from denizen.core.agent.transcript import Transcript
from denizen.core.audience import Reader
from denizen.core.base.errors import Refused, TryLater
from denizen.core.base.message import NOBODY, Message
from denizen.core.bot import Bot
from denizen.core.memory import history, summaries
from denizen.core.memory.people import Person
from denizen.core.store import queue
from denizen.core.store.tables import Conversation, Entry, Job, Summary
from denizen.core.work.budget import OverBudget

log = logging.getLogger(__name__)

SPAN = 0.55
"""The share of the summarizing model's window that one span may take."""
MOST_SPANS_AT_ONCE = 8  # more would not be shown; an imported past is left to search
_MOST_MESSAGES = 2000
_TRIES = 3
_EXCERPTS = 20


async def summarize(bot: Bot, job: Job) -> None:
    """Make one summary. The job stays in the queue until none is left to make."""
    model = await bot.ready_model(job)
    budget = int(model.window * SPAN)
    planned = await bot.db.write(_plan, bot, job, budget)
    if planned is None:
        return
    turn, summary, entries = planned
    texts = [await _summarize(turn, span, budget) for span in background.spans(entries, budget)]
    await bot.db.write(_commit, turn, summary, "\n".join(texts))


def _plan(
    session: Session, bot: Bot, job: Job, budget: int
) -> tuple[TurnState, Summary, list[Entry]] | None:
    conversation = job.conversation_id or 0
    reader = _reader_of(session, bot, conversation)
    made = summaries.newest(session, conversation)
    summary = next((summary for summary in made if summary.text is None), None)
    if summary is None:
        through = session.get_one(Job, job.id).payload.get("through", 0)
        after = made[0].last if made else 0
        entries = history.between(
            session, conversation, reader, after, through, newest=_MOST_MESSAGES
        )
        spans = background.spans(entries, budget)[-MOST_SPANS_AT_ONCE:]
        if not spans:
            queue.finish(session, job.id)
            return None
        entries = spans[0]
        first, last = entries[0].place or 0, entries[-1].place or 0
        summary = Summary(conversation_id=conversation, first=first, last=last)
    else:
        entries = history.between(session, conversation, reader, summary.first - 1, summary.last)
    nobody = Message(id=job.key, platform="none", user="none", text="")
    turn = load_turn(session, bot, job, nobody, sleeping=True)
    turn.draft.blocks.clear()
    turn.mark_read(entries)
    background.charge_to_speakers(turn, entries)
    return turn, summary, entries


def _reader_of(session: Session, bot: Bot, conversation_id: int) -> Reader:
    """Return what every reader of a conversation may read, which is all that its summary holds."""
    conversation = session.get_one(Conversation, conversation_id)
    nobody = Message(id="-", platform=conversation.platform, user=NOBODY, text="")
    everyones = Reader.at(conversation.scope)
    return bot.reader(nobody, Person(())) if bot.settings.privacy == "open" else everyones


async def _summarize(turn: TurnState, span: list[Entry], budget: int) -> str:
    """Return the summary of one span.

    When the model will not summarize, excerpts stand in. The messages stay searchable.
    """
    model = turn.model
    if model.is_small:  # it retells badly, and quoting cannot invent
        return _excerpts(span)
    transcript = Transcript(turn.bot.name, turn.room_zone).render(span, budget // 2)
    prompt = Prompt(prompt_text("summarize"), f"{transcript}\n\nSummarize these messages.")
    try:
        text = await converse(turn, model, prompt, [])
    except (TryLater, Refused) as error:
        last_try = isinstance(error, Refused) or turn.job.attempts + 1 >= _TRIES
        if isinstance(error, OverBudget) or not last_try:
            raise
        log.warning("%s: %s. Excerpts stand in for a summary.", turn.bot.name, error)
        text = None
    return summaries.render(summaries.parse(unescape(text or ""))) or _excerpts(span)


def _excerpts(span: list[Entry]) -> str:
    """Build a stand-in summary from the most telling things that people said."""
    said = [entry for entry in span if entry.author != "self"]
    sections = summaries.parse("")
    sections["People"] = list(dict.fromkeys(map(speaker, said)))
    sections["Facts"] = [
        f'{speaker(entry)} said on {entry.time:%Y-%m-%d}: "{one_line(entry.text or "")[:200]}"'
        for entry in background.most_telling(said, _EXCERPTS)
    ]
    return summaries.render(sections)


def _commit(session: Session, turn: TurnState, summary: Summary, text: str) -> None:
    same_span = [Summary.conversation_id == summary.conversation_id, Summary.last >= summary.first]
    stored = session.exec(select(Summary).where(*same_span).order_by(col(Summary.last))).first()
    if may_commit(session, turn) and (stored is None or stored.id == summary.id):
        record_turn(session, turn)
        summary.text = text
        session.merge(summary)
        queue.release(session.get_one(Job, turn.job.id))
