"""The one queue. It owns order, retries and parking, for replies, posts and background work."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlmodel import Session, col, func, select, update

from denizen.core.store import state
from denizen.core.store.tables import Conversation, Job, Outgoing, now

ANY_SURFACE = "*"
PAUSED = "paused"
EVENT, ASK = "event", "ask"
"""Turns that nobody typed for. Another turn is waiting for an `ask`."""
BACKGROUND = ("sleep", "fold")
OUTGOING = ("post", "action", "notice", "delete")
_RUNS_WHILE_PAUSED = ("control", "notice", "delete")


class Head(NamedTuple):
    """The first waiting job that came into a lane by one surface."""

    id: int
    bot: str
    kind: str
    via: str
    lane: str
    room: str
    due: datetime
    attempts: int
    paused: bool


def find(session: Session, bot: str, key: str) -> Job | None:
    return session.exec(select(Job).where(Job.bot == bot, Job.key == key)).first()


def add(session: Session, job: Job) -> Job:
    session.add(job)
    session.flush()
    return job


def recurring(kind: str, bot: str, conversation_id: int, via: str = ANY_SURFACE) -> Job:
    """Background work, of which a conversation has one job of each kind."""
    key = f"{kind}:{conversation_id}"
    return Job(bot=bot, kind=kind, key=key, lane=key, via=via, conversation_id=conversation_id)


def ensure(session: Session, job: Job) -> None:
    """For work that recurs under one key: have it waiting, with this due time and payload."""
    found = find(session, job.bot, job.key)
    if found is None:
        add(session, job)
    elif found.state != "waiting" or not found.attempts:  # a backoff is left to run its course
        found.via, found.payload, found.due = job.via, job.payload, job.due
        found.state, found.attempts, found.failures, found.reason = "waiting", 0, 0, None


def heads(session: Session, bots: Sequence[str]) -> list[Head]:
    """Oldest first. Parked and held jobs are not waiting, so they do not block their lanes."""
    first = select(func.min(Job.id)).where(Job.state == "waiting").group_by(Job.lane, Job.via)
    columns: list[Any] = [*(getattr(Job, name) for name in Head._fields[:-1]), Conversation.paused]
    query = select(*columns).outerjoin(Conversation).where(col(Job.id).in_(first))
    rows = session.exec(query.order_by(Job.id)).all()
    paused = {bot for bot in {row.bot for row in rows} if state.load(session, bot, PAUSED)}
    return [
        Head(*row)._replace(
            paused=bool(row.paused or row.bot in paused) and row.kind not in _RUNS_WHILE_PAUSED
        )
        for row in rows
        if row.bot in bots
    ]


def is_unchanged(session: Session, job: Job) -> bool:
    """Whether the job is still unfinished, and its message has not been edited meanwhile."""
    current = session.get_one(Job, job.id)
    return current.state == "waiting" and current.payload.get("text") == job.payload.get("text")


def finish(session: Session, job_id: int, reason: str | None = None) -> None:
    """Only the key stays, so that a second delivery is still recognized."""
    job = session.get_one(Job, job_id)
    job.state, job.payload, job.reason = "done", {}, reason
    if job.kind in OUTGOING:
        session.exec(update(Outgoing).where(col(Outgoing.job_id) == job_id).values(text=None))


def release(job: Job) -> None:
    job.state, job.due, job.attempts, job.failures, job.reason = "waiting", now(), 0, 0, None


def end_backoffs(session: Session, bot: str, via: str) -> None:
    """A new start may be the fix, so what was failing is tried at once."""
    for job in unfinished(session, bot):
        if job.state == "waiting" and job.attempts and job.via == via and job.kind not in OUTGOING:
            job.due = now()


def unfinished(session: Session, bot: str | None = None) -> list[Job]:
    query = select(Job).where(col(Job.state).in_(["waiting", "held", "parked"]))
    return [job for job in session.exec(query.order_by(col(Job.id))) if bot in (None, job.bot)]
