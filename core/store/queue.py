"""The one queue. It owns order, retries and parking, for replies, posts and background work."""

from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from sqlmodel import Session, col, exists, func, or_, select, update

from denizen.core.base.via import ANY_SURFACE, Via
from denizen.core.store import prepared
from denizen.core.store.prepared import Filter, Prepared, Rows, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import UNFINISHED, Conversation, Job, Outgoing, State, now

PAUSED = "paused"
EVENT, ASK = "event", "ask"
"""Turns that nobody typed for. Another turn is waiting for an `ask`."""
BACKGROUND = ("sleep", "fold", "digest", "reflect")
"""Learning, summaries, digests and reflection, by the names under which their jobs are stored."""
OUTGOING = ("post", "action", "notice", "delete")
_RUNS_WHILE_PAUSED = ("control", "notice", "delete")


class Head(NamedTuple):
    """The first waiting job that came into a lane by one surface."""

    id: int
    bot: str
    kind: str
    via: Via
    lane: str
    room: str
    due: datetime
    attempts: int
    paused: bool


_BY_KEY = Rows(Job, Job.key == given("key"), Job.bot == given("bot"))
_CLEAR_TEXT = Prepared(
    update(Outgoing).where(col(Outgoing.job_id) == given("job")).values(text=None)
)
_IS_PAUSED = or_(
    func.coalesce(Conversation.paused, False),
    exists().where(col(State.bot) == Job.bot, col(State.key) == PAUSED),
) & col(Job.kind).not_in(_RUNS_WHILE_PAUSED)
_COLUMNS: list[Any] = [*(getattr(Job, name) for name in Head._fields[:-1]), _IS_PAUSED]
_HEADS = select(*_COLUMNS).select_from(Job).outerjoin(Conversation).order_by(Job.id)
_FIRST = select(func.min(Job.id)).where(Job.state == "waiting").group_by(Job.lane, Job.via)
_IS_DUE = (UNFINISHED, Job.state == "waiting", Job.due < given("before"))
_NEAR = or_(Job.due < given("soon"), col(Job.kind).not_in(BACKGROUND))
_FAR_AHEAD = datetime(9999, 1, 1, tzinfo=UTC)


def _heads_where(*conditions: Any) -> Prepared:
    return Prepared(_HEADS.where(col(Job.id).in_(_FIRST.where(*conditions).correlate(None))))


_EVERY_HEAD = _heads_where()
_LANES_HEADS = _heads_where(one_of(Job.lane, given("lanes")))
_DUE_HEADS = _heads_where(col(Job.lane).in_(select(Job.lane).where(*_IS_DUE).correlate(None)))
_NEWEST = select(func.max(Job.id)).correlate(None).scalar_subquery()
_DUE_COUNT = Prepared(select(_NEWEST, func.count(col(Job.id))).where(*_IS_DUE))
_ADDED = Prepared(select(Job.id, Job.lane).where(Job.id > given("after")))


def find(session: Session, bot: str, key: str) -> Job | None:
    return _BY_KEY.first(session, bot=bot, key=key)


def add(session: Session, job: Job) -> Job:
    session.add(job)
    session.flush()
    return job


def message_key(platform: str, message_id: str, *, addressed: bool = True) -> str:
    return f"{'message' if addressed else 'context'}:{platform}:{message_id}"


def of_message(session: Session, bot: str, platform: str, message_id: str) -> list[Job]:
    """Return the jobs that a message came in as: addressed to the bot, overheard, or both."""
    keys = [message_key(platform, message_id, addressed=flag) for flag in (True, False)]
    return [job for key in keys if (job := find(session, bot, key))]


def recurring(
    kind: str, bot: str, conversation_id: int, via: Via = ANY_SURFACE, place: str = ""
) -> Job:
    """Return a job of background work. There is one for each `place`, or else each conversation."""
    key = f"{kind}:{place or conversation_id}"
    lane = f"{key}:{bot}" if place else key
    return Job(bot=bot, kind=kind, key=key, lane=lane, via=via, conversation_id=conversation_id)


def ensure(session: Session, job: Job) -> None:
    """Make sure that a recurring job is waiting under its key, with this due time and payload."""
    found = find(session, job.bot, job.key)
    if found is None:
        session.add(job)
    elif found.state != "waiting" or not found.attempts:  # a backoff is left to run its course
        found.via, found.payload, found.due = job.via, job.payload, job.due
        found.conversation_id = job.conversation_id  # the earlier one may have narrowed since
        found.state, found.attempts, found.failures, found.reason = "waiting", 0, 0, None


def heads(session: Session, with_distant: bool = True) -> list[Head]:
    """Return the first waiting job of each lane and surface, oldest first.

    Parked and held jobs do not block their lanes. Without `with_distant`, this leaves out the
    background work that is not due soon, which every recent room has.
    """
    near = None if with_distant else Filter(_NEAR, soon=now() + timedelta(seconds=2))
    return list(map(Head._make, _EVERY_HEAD.all(session, near)))


def due_heads(session: Session, before: datetime | None) -> tuple[list[Head], int, int]:
    """Return the first jobs of the lanes in which a job is due before a time, or at any time.

    With them come the newest job's id, and the number of jobs that are due.
    """
    ((newest, size),) = _DUE_COUNT.all(session, before=before or _FAR_AHEAD)
    found = _DUE_HEADS.all(session, before=before or _FAR_AHEAD) if size else []
    return list(map(Head._make, found)), newest or 0, size


def heads_of(session: Session, *lanes: str) -> list[Head]:
    return list(map(Head._make, _LANES_HEADS.all(session, lanes=lanes))) if lanes else []


def added_since(session: Session, job_id: int) -> dict[int, str]:
    """Return the lane of each job that is newer than this one, by id."""
    return dict(_ADDED.all(session, after=job_id))


def get(session: Session, job_id: int) -> Job:
    return prepared.get(session, Job, job_id)


def is_unchanged(session: Session, job: Job) -> bool:
    """Tell whether the job is still waiting, and its message has not been edited meanwhile."""
    current = get(session, job.id)
    return current.state == "waiting" and current.payload.get("text") == job.payload.get("text")


def finish(session: Session, job_id: int, reason: str | None = None) -> None:
    """Mark a job as done and empty it. Its key stays, so a second delivery is recognized."""
    job = get(session, job_id)
    job.state, job.payload, job.reason = "done", {}, reason
    if job.kind in OUTGOING:
        _CLEAR_TEXT.all(session, job=job_id)


def release(job: Job) -> None:
    job.state, job.due, job.attempts, job.failures, job.reason = "waiting", now(), 0, 0, None


def end_backoffs(session: Session, bot: str, via: Via) -> None:
    """Make a surface's failing jobs due at once, since a new start may have fixed them."""
    for job in unfinished(session, bot):
        if job.state == "waiting" and job.attempts and job.via == via and job.kind not in OUTGOING:
            job.due = now()


def unfinished(session: Session, bot: str | None = None) -> list[Job]:
    query = select(Job).where(col(Job.state).in_(["waiting", "held", "parked"]))
    return [job for job in session.exec(query.order_by(col(Job.id))) if bot in (None, job.bot)]
