"""Keep the list of each room's days and weeks, and of which ones wait for their digest."""

from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any

from sqlmodel import Session, col, delete, func, select

from denizen.core.base.via import ANY_SURFACE, Via
from denizen.core.memory import lineage, pacing, unlearned
from denizen.core.memory.lineage import Lineage
from denizen.core.store import queue
from denizen.core.store.tables import Conversation, Digest, Entry, Job, State

TAG = "digest"
REFLECTED = "reflected:"
"""With a scope, the state that says up to which day its digests have been reflected on."""
# More of a day that has ended may be on its way, as when an old chat is played to the bot.
_WAIT_FOR_MORE = timedelta(minutes=10)


def note_days(
    session: Session, conversation: Conversation, messages: Iterable[Entry], zone: tzinfo
) -> None:
    """Note that these messages' days and weeks need a digest, unless theirs is newer than they."""
    bot, room = conversation.bot, unlearned.room_key(conversation)
    newest: dict[tuple[date, date], int] = {}
    for entry in sorted(messages, key=lambda entry: entry.id):
        day = entry.time.astimezone(zone).date()
        monday = day - timedelta(day.weekday())
        newest[day, day + timedelta(1)] = newest[monday, monday + timedelta(7)] = entry.id
    for days, entry_id in newest.items():
        starts, ends = (datetime.combine(day, time.min, zone).astimezone(UTC) for day in days)
        period: dict[str, Any] = {"bot": bot, "room": room, "starts": starts, "ends": ends}
        if found := session.exec(select(Digest).filter_by(**period)).first():
            found.done = found.done and entry_id < (found.entry_id or 0)
        else:
            session.add(Digest(**period, conversation_id=conversation.id))


def next_due(session: Session, job: Job, at: datetime) -> Digest | None:
    """Return the first period of a job's room that has ended and has no digest yet.

    A week comes after its last day.
    """
    query = select(Digest).where(Digest.bot == job.bot, Digest.room == job.key.partition(":")[2])
    query = query.where(col(Digest.done).is_(False), Digest.ends <= at)
    return session.exec(
        query.order_by(col(Digest.ends), col(Digest.starts).desc()).limit(1)
    ).first()


def without_job(session: Session, bot: str, at: datetime, via: Via = ANY_SURFACE) -> list[Job]:
    """Return a new job for each room that has a digest due, and no job to write it."""
    rooms = select(Digest.room, func.max(Digest.conversation_id), func.max(Digest.ends))
    rooms = rooms.where(Digest.bot == bot, col(Digest.done).is_(False), Digest.ends <= at)
    due = session.exec(rooms.group_by(col(Digest.room)).order_by(func.min(Digest.id))).all()
    jobs = [_job(bot, room, conversation_id, ends, via) for room, conversation_id, ends in due]
    return [job for job in jobs if _is_over(queue.find(session, bot, job.key))]


def queue_due(session: Session, bot: str, at: datetime, via: Via = ANY_SURFACE) -> None:
    for job in without_job(session, bot, at, via):
        job.due += _WAIT_FOR_MORE
        queue.ensure(session, job)


def outdate(session: Session, erased: Lineage) -> None:
    """Have the digests that go for their sources' sake made again, and reflected on again.

    One that the operator picked to erase stays gone.
    """
    passages = [row.id for row in erased.derived if lineage.is_digest(row) and row.text]
    periods: Sequence[Digest] = lineage.rows(session, Digest, Digest.entry_id, passages)
    for period in sorted(periods, key=lambda period: period.ends):
        period.done, period.entry_id = False, None
        job = _job(period.bot, period.room, period.conversation_id, period.ends, ANY_SURFACE)
        job.payload["again"] = True
        pacing.redo(session, job)
    for scope in {line.scope for line in erased.lines.values() if line.role == "bot" and line.text}:
        session.exec(delete(State).where(col(State.key) == REFLECTED + scope))


def _is_over(job: Job | None) -> bool:
    return job is None or job.state == "done"


def _job(bot: str, room: str, conversation_id: int, through: datetime, via: Via) -> Job:
    job = queue.recurring("digest", bot, conversation_id, via, room)
    job.payload = {"through": through.isoformat()}  # a story's clock may be ahead of the real one
    return job
