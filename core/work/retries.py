"""What becomes of a job that failed: it waits and runs again, or it is parked."""

from datetime import timedelta

from sqlmodel import Session

from denizen.core.base.backoff import backoff
from denizen.core.base.errors import OperatorError, Refused, TryLater
from denizen.core.base.message import Message
from denizen.core.base.secrets import redact
from denizen.core.bot import Bot
from denizen.core.models.failures import PromptTooLong
from denizen.core.models.library import first_line
from denizen.core.store import queue
from denizen.core.store.tables import Job, now
from denizen.core.work import notices
from denizen.core.work.budget import OverBudget

MOST_FAILURES = 8
_POST_ATTEMPTS = 5
EXPECTED = (TryLater, OperatorError, Refused, PromptTooLong)


def reason_for(error: Exception) -> str:
    if isinstance(error, EXPECTED):
        return redact(str(error))
    return f"{type(error).__name__}: {first_line(error)}"


def is_unexplained(error: Exception) -> bool:
    """Tell whether a service failed without naming a wait, so the job may be the cause."""
    return isinstance(error, TryLater) and not error.after


def record_failure(
    session: Session, bot: Bot, job_id: int, error: Exception, others_work: bool
) -> Job:
    """Schedule a failed job's next attempt, or park it, and tell those who should know.

    An outage parks nothing. Failing while `others_work` shows that this job is the problem.
    """
    job = session.get_one(Job, job_id)
    if job.state != "waiting":
        return job
    asked_to_wait = getattr(error, "after", 0)
    outage = isinstance(error, TryLater | OperatorError) and (asked_to_wait or not others_work)
    job.attempts += 1
    # A post is the same each time, and holds up its room, so it gets fewer attempts than a turn.
    singled_out = job.kind in queue.OUTGOING and job.failures and is_unexplained(error)
    job.failures += not outage
    job.reason = reason_for(error)
    delay = 0 if isinstance(error, PromptTooLong) else max(asked_to_wait, backoff(job.attempts))
    job.due = now() + timedelta(seconds=delay)
    if isinstance(error, Refused) or job.failures >= MOST_FAILURES:
        job.state = "parked"
    if singled_out and job.attempts >= _POST_ATTEMPTS:
        job.state = "parked"
    surface = bot.surfaces.get(job.via)
    if surface and job.state == "parked" and job.kind == "reply":
        message = Message.model_validate(job.payload)
        told = ", and I have told my operator" if surface.mode == "live" else ""
        notices.tell(session, bot, job, message, None, f"I could not answer that{told}.")
    if surface and surface.mode == "live":
        _announce(session, bot, job, error)
    return job


def _announce(session: Session, bot: Bot, job: Job, error: Exception) -> None:
    waited = (now() - job.created).total_seconds() >= bot.settings.limits.outage_notice_seconds
    if job.state == "parked":
        topic, text = "parked", None
        to_owners = f"Work is parked: {job.reason}. See `denizen queue`."
    elif isinstance(error, OverBudget) and job.kind not in queue.BACKGROUND:
        topic, text = "budget", "I have used up today's budget. I will answer when it renews."
        to_owners = f"Replies are waiting: {job.reason}."
    elif waited and job.kind in ("reply", queue.EVENT):
        topic, text = "outage", "I can't think just now. I will answer as soon as I can."
        to_owners = f"Replies are waiting: {job.reason}."
    elif job.kind == "post" and job.attempts >= _POST_ATTEMPTS and is_unexplained(error):
        # If this alert goes out, that shows that the platform works and the post is at fault.
        topic, text = "post", None
        to_owners = f"A post keeps failing: {job.reason}. See `denizen queue`."
    else:
        return
    if job.kind == "reply" and text:
        notices.tell(session, bot, job, Message.model_validate(job.payload), topic, text)
    if job.kind != "notice":
        notices.alert(session, bot, topic, to_owners)
