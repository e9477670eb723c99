"""Rebuild a past turn, on the memory of then or of today, with the bot file as it is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import and_, or_
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from denizen.core.agent.draft import Draft
from denizen.core.agent.recording import Start
from denizen.core.agent.state import MOST_RECENT, TurnState, load_turn
from denizen.core.audience import EVERYTHING, PUBLIC, Reader
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.memory import history, trace_chunks
from denizen.core.memory.blocks import Block, load_blocks
from denizen.core.memory.people import Person
from denizen.core.memory.rewriting import FILE_POSITION
from denizen.core.search.hybrid import as_hits
from denizen.core.store.log_tables import Moment
from denizen.core.store.prepared import Filter
from denizen.core.store.sql import one_of
from denizen.core.store.tables import (
    Conversation,
    Entry,
    Job,
    Line,
    Summary,
    Supersession,
    Trace,
    Turn,
    now,
)
from denizen.core.work import waiting
from denizen.core.work.waiting import Waiting


@dataclass(frozen=True)
class _Then(Reader):
    """A reader that shows memory as it was at a past turn."""

    last_entry: int = 0
    last_turn: int = 0
    shown_entries: Sequence[int] = ()
    shown_lines: Sequence[int] = ()
    reads_buried = True

    @property
    def on_entries(self) -> Filter:
        usual = super().on_entries
        committed = or_(col(Entry.turn_id).is_(None), col(Entry.turn_id) <= self.last_turn)
        existed = and_(col(Entry.id) <= self.last_entry, committed, *usual.clauses)
        return Filter(or_(existed, one_of(Entry.id, self.shown_entries)), **usual.values)

    def on_lines(self, line: type[Line] = Line) -> Filter:
        return Filter(one_of(line.id, self.shown_lines))


@dataclass(frozen=True)
class _Without(Reader):
    """Reads today's memory, but for one exchange, which would otherwise answer itself."""

    hidden: Sequence[int] = ()

    @property
    def on_entries(self) -> Filter:
        return super().on_entries & Filter(~one_of(Entry.id, self.hidden))


@dataclass(frozen=True)
class Asked:
    """A message to answer again, with the turn that it had, if any."""

    job: Job
    message: Message
    turn_id: int | None


def state_today(session: Session, bot: Bot, asked: Asked, start: Start | None) -> TurnState:
    """Load a turn for a past message: its conversation as it stood then, and all else as it is."""
    job, message = asked.job, asked.message
    batch = [Waiting(job, one) for one in (start.messages if start else [message])]
    turn = load_turn(session, bot, job, waiting.as_one(batch), sleeping=False)
    entry = history.find(session, bot.name, message.platform, message.id)
    hidden = [entry.id] if entry else []
    if asked.turn_id:
        hidden += session.exec(select(Entry.id).where(Entry.turn_id == asked.turn_id))
    conversation = Conversation(**turn.conversation.model_dump())
    conversation.length = start.length if start else (entry and entry.place) or conversation.length
    roles = turn.draft.roles | {"owners"} if _is_owners(start, turn) else turn.draft.roles
    blocks = {
        label: block if block.spec.per_person else _with_file_lines(session, block, now())
        for label, block in turn.draft.blocks.items()
    }
    turn = replace(
        turn,
        conversation=conversation,
        surface=bot.surfaces[(start and start.via) or job.via],
        batch=batch,
        images=start.images if start else [],
        reader=_Without(**vars(turn.reader), hidden=hidden),
        draft=Draft(bot, blocks, frozenset(roles)),  # type: ignore[arg-type]
    )
    return _with_conversation(session, turn, asked.turn_id, start)


def _is_owners(start: Start | None, turn: TurnState) -> bool:
    """Tell whether the operator typed the message, in `denizen chat`."""
    return start is not None and start.mode == "chat" and not turn.message.trigger


def start_of(session: Session, turn_id: int) -> Start:
    moment = session.get(Moment, turn_id)
    if moment is None or moment.piece_id is None:
        why = "has no trace" if moment is None else "is background work"
        raise OperatorError(f"turn:{turn_id} {why}, so it cannot be replayed; choose a reply")
    return Start.model_validate_json(trace_chunks.get(session, moment.piece_id))


def state_of(session: Session, bot: Bot, turn_id: int) -> TurnState:
    """Rebuild the state that a past turn began with.

    The bot must have a surface by the name of the one that the turn had.
    """
    start, row = start_of(session, turn_id), session.get_one(Turn, turn_id)
    job = session.get_one(Job, row.job_id)
    batch = [Waiting(job, message) for message in start.messages]
    turn = load_turn(session, bot, job, waiting.as_one(batch), sleeping=False)
    conversation = Conversation(**turn.conversation.model_dump())
    conversation.length = start.length
    accounts = tuple(sorted([turn.message.account, *start.accounts]))
    turn = replace(
        turn,
        conversation=conversation,
        surface=bot.surfaces[start.via or job.via],
        batch=batch,
        images=start.images,
        time=start.time,
        feeling=start.feeling,
        person=Person(accounts, frozenset(start.communities), timezone=start.timezone),
    )
    turn = replace(turn, reader=_reader(session, turn, row, start))
    roles = turn.draft.roles | {"owners"} if _is_owners(start, turn) else turn.draft.roles
    blocks = _blocks(session, turn, row, turn.message.account, accounts)
    if turn.message.person is None:  # an event about nobody has such blocks closed
        blocks |= {key: one for key, one in turn.draft.blocks.items() if one.spec.per_person}
    draft = Draft(bot, blocks, frozenset(roles))  # type: ignore[arg-type]
    turn = _with_conversation(session, replace(turn, draft=draft), row.id, start)
    if start.recall == bot.settings.recall:
        still = {e.id: e for e in history.readable(session, turn.reader, start.recalled) if e.text}
        turn.progress.recalled = as_hits(
            session, [(still[k], 0.0) for k in start.recalled if k in still]
        )
    return turn


def _reader(session: Session, turn: TurnState, row: Turn, start: Start) -> Reader:
    trace = session.get_one(Trace, row.id)
    # What other turns committed while this one was waiting for the model, it never saw.
    began = row.time - timedelta(seconds=sum(request["seconds"] for request in trace.requests))
    earlier = select(Turn.id).where(Turn.id < row.id, Turn.time <= began)
    last_turn = session.exec(earlier.order_by(col(Turn.id).desc()).limit(1)).first() or 0
    usual = turn.bot.reader(turn.message, turn.person)
    return _Then(
        **vars(usual),
        last_entry=start.last_entry,
        last_turn=last_turn,
        shown_entries=trace.entries,
        shown_lines=trace.lines,
    )


def _blocks(
    session: Session, turn: TurnState, row: Turn, account: str, linked: Sequence[str]
) -> dict[str, Block]:
    blocks = load_blocks(session, turn.bot.specs, turn.reader, account, linked)
    return {label: _with_file_lines(session, block, row.time) for label, block in blocks.items()}


def _with_file_lines(session: Session, block: Block, time: datetime) -> Block:
    """Return what loading the file would make of a block at that time, without storing it."""
    spec, newer = block.spec, aliased(Line)
    its = [Line.home == spec.home, Line.subject == "", Line.label == spec.label]
    overruled = select(Line.text).where(
        *its,
        Line.origin == "file",
        Supersession.old_id == Line.id,
        Supersession.new_id == newer.id,
        newer.origin != "file",
        newer.created < time,
    )
    gone = set(session.exec(overruled)) - {line.text for line in block.lines}
    fields: dict[str, Any] = {"home": spec.home, "label": spec.label, "scope": PUBLIC}
    given = [
        Line(id=-1 - at, text=text, position=FILE_POSITION + at, origin="file", **fields)
        for at, text in enumerate(spec.value.strip().splitlines())
        if text not in gone
    ]
    others = [line for line in [*block.lines, *block.overflow] if line.origin != "file"]
    lines = sorted([*given, *others], key=lambda line: (line.position, line.id))
    return replace(block, lines=lines, overflow=[]).within(spec.limit)


def _with_conversation(
    session: Session, turn: TurnState, turn_id: int | None, start: Start | None
) -> TurnState:
    """Add the conversation as it stood. With no trace, that is its last messages alone."""
    spans = [
        span for key in (start.summaries if start else ()) if (span := session.get(Summary, key))
    ]
    summarized, conversation = spans[0].last if spans else 0, turn.conversation
    recent = history.between(
        session, conversation.id, turn.reader, summarized, conversation.length, newest=MOST_RECENT
    )
    if trigger := turn.message.trigger:
        turn.mark_read(history.readable(session, EVERYTHING, trigger.entries))
    return replace(
        turn,
        summaries=spans,
        recent=[entry for entry in recent if turn_id is None or entry.turn_id != turn_id],
        referred=history.readable(session, EVERYTHING, start.referred if start else ()),
    )
