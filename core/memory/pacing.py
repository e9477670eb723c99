"""Space out the model work that edits and deletions cause, since they cost their author nothing."""

from datetime import datetime, timedelta

from sqlmodel import Session

from denizen.core.store import queue, state
from denizen.core.store.tables import Job, now

AT_ONCE = 5
"""How many times in an hour one room's work is done again without delay."""
SPACING = timedelta(minutes=10)
_HOUR, _SAME_ERASURE = timedelta(hours=1), timedelta(seconds=1)


def redo(session: Session, job: Job) -> None:
    """Queue a job of background work again, as soon as its pace allows."""
    job.due = next_start(session, job)
    queue.ensure(session, job)


def start_over(session: Session, job_id: int) -> None:
    """Pace a job whose run was wasted, because something that it read has changed meanwhile."""
    job = queue.get(session, job_id)
    job.due = next_start(session, job)


def next_start(session: Session, job: Job) -> datetime:
    """Return when a job may next be done again, and count that run."""
    key, time = f"redone:{job.key}", now()
    stored = map(datetime.fromisoformat, state.load(session, job.bot, key) or [])
    starts = [start for start in stored if time - _HOUR < start <= time + SPACING]
    if starts and starts[-1] > time - _SAME_ERASURE:
        return starts[-1]
    starts.append(time if len(starts) < AT_ONCE else max(time, starts[-1] + SPACING))
    state.save(session, job.bot, key, [start.isoformat() for start in starts])
    return starts[-1]
