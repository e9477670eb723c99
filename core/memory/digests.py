"""Keep the list of each room's days, and of which ones wait for their digest."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, time, timedelta, tzinfo

from sqlmodel import Session, col, delete, select

from denizen.core.base.via import ANY_SURFACE, Via
from denizen.core.memory import lineage, pacing, unlearned
from denizen.core.store import queue
from denizen.core.store.tables import Conversation, Digest, Entry, Job, Line, State

TAG = "digest"
REFLECTED = "reflected:"
"""With a scope, the state that says up to which day its digests have been reflected on."""


def note_days(
    session: Session, conversation: Conversation, messages: Sequence[Entry], zone: tzinfo
) -> None:
    """Note that the days of these messages need a digest, unless theirs is newer than they are."""
    room = unlearned.room_key(conversation)
    newest = {entry.time.astimezone(zone).date(): entry.id for entry in messages}
    for day, entry_id in newest.items():
        starts, ends = (
            datetime.combine(day + timedelta(days), time.min, zone).astimezone(UTC)
            for days in (0, 1)
        )
        same = [Digest.bot == conversation.bot, Digest.room == room, Digest.starts == starts]
        if found := session.exec(select(Digest).where(*same)).first():
            found.done = found.done and entry_id < (found.entry_id or 0)
        else:
            session.add(
                Digest(
                    bot=conversation.bot,
                    room=room,
                    conversation_id=conversation.id,
                    starts=starts,
                    ends=ends,
                )
            )


def due(session: Session, bot: str, at: datetime) -> list[Digest]:
    """Return the days that have ended and have no digest yet, oldest first."""
    query = select(Digest).where(Digest.bot == bot, col(Digest.done).is_(False), Digest.ends <= at)
    return list(session.exec(query.order_by(col(Digest.ends), col(Digest.id))))


def without_job(session: Session, bot: str, at: datetime) -> list[Digest]:
    """Return one due day of each room that has no job for it."""
    rooms = {day.room: day for day in due(session, bot, at)}
    jobs = {room: queue.find(session, bot, f"digest:{room}") for room in rooms}
    return [rooms[room] for room, job in jobs.items() if job is None or job.state == "done"]


def queue_due(session: Session, bot: str, at: datetime, via: Via = ANY_SURFACE) -> None:
    for day in without_job(session, bot, at):
        queue.ensure(session, _job(day, via))


def outdate(session: Session, entries: Sequence[Entry], lines: Iterable[Line]) -> None:
    """Have the digests among these erased entries made again, and reflected on again."""
    passages = [entry.id for entry in entries if entry.kind == "passage"]
    for day in lineage.rows(session, Digest, Digest.entry_id, passages):
        day.done, day.entry_id = False, None
        pacing.redo(session, _job(day, ANY_SURFACE))
    for scope in {line.scope for line in lines if line.role == "bot" and line.text}:
        session.exec(delete(State).where(col(State.key) == REFLECTED + scope))


def _job(day: Digest, via: Via) -> Job:
    job = queue.recurring("digest", day.bot, day.conversation_id, via, day.room)
    job.payload = {"through": day.ends.isoformat()}  # a story's clock may be ahead of the real one
    return job
