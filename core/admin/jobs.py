"""Describe unfinished work, and act on it. `brakes` has each single action."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import case
from sqlmodel import Session, col, func, select

from denizen.core.admin import Conflict, brakes
from denizen.core.audience import EVERYTHING
from denizen.core.memory import history
from denizen.core.store import tool_calls
from denizen.core.store.queue import BACKGROUND
from denizen.core.store.tables import Conversation, Entry, Job
from denizen.core.store.tool_tables import ToolCall
from denizen.core.work import budget, outbox

STATES = ("waiting", "held", "parked")
_ACTIONS = {one.__name__: one for one in (brakes.approve, brakes.reject, brakes.retry, brakes.drop)}


class Count(NamedTuple):
    """The unfinished jobs of one bot, kind and state."""

    bot: str
    kind: str
    state: str
    size: int
    retried: int
    oldest: datetime


def counts(session: Session) -> list[Count]:
    """Count the queue in SQL, because anyone may ask for health, and a flood makes it long."""
    keys: list[Any] = [Job.bot, Job.kind, Job.state]
    retried = budget.total(case((col(Job.attempts) > 1, 1), else_=0))
    columns: list[Any] = [*keys, func.count(), retried, func.min(Job.created)]
    query = select(*columns).where(col(Job.state).in_(STATES)).group_by(*keys)
    return [Count(*row) for row in session.exec(query)]


def sizes(counts: Sequence[Count], bot: str) -> dict[str, int]:
    """Count a bot's jobs by state. Background work that waits for its time is `scheduled`."""
    found = dict.fromkeys([*STATES, "scheduled"], 0)
    for count in (count for count in counts if count.bot == bot):
        is_scheduled = count.state == "waiting" and count.kind in BACKGROUND
        found["scheduled" if is_scheduled else count.state] += count.size
    return found


def in_state(session: Session, bot: str, state: str, after: int, limit: int) -> Sequence[Job]:
    """Return a page of a bot's jobs in one state, oldest first, without scheduled learning."""
    # The "+"s keep SQLite on the index of states, and off the finished jobs.
    query = select(Job).where(Job.state == state, col(Job.bot) + "" == bot, col(Job.id) + 0 > after)
    if state == "waiting":
        query = query.where(col(Job.kind).not_in(BACKGROUND))
    return session.exec(query.order_by(col(Job.id) + 0).limit(limit)).all()


def unfinished_among(session: Session, ids: Collection[int]) -> Sequence[Job]:
    """Return those of these jobs that are not done, oldest first."""
    query = select(Job).where(col(Job.id).in_(ids), Job.state != "done")
    return session.exec(query.order_by(col(Job.id))).all()


def describe(session: Session, job: Job) -> dict[str, Any]:
    """Describe a job for the operator. A reply is given whole, since it may await approval."""
    parts, call = outbox.parts_of(session, job.id), _asked_call(session, job.id)
    turns = [part.turn_id for part in parts if part.turn_id]
    said = select(Entry.id).where(col(Entry.turn_id).in_(turns), Entry.kind == "message")
    asked = history.readable(session, EVERYTHING, session.exec(said).all())
    asked = sorted((one for one in asked if one.author != "self"), key=lambda one: one.id)
    conversation = session.get(Conversation, job.conversation_id or 0)
    paused = brakes.is_paused(session, job.bot) or (conversation and conversation.paused)
    stopped = paused and job.state == "waiting" and job.kind not in ("control", "notice", "delete")
    fields = {"id", "bot", "kind", "via", "account", "attempts", "reason", "created", "due"}
    return job.model_dump(mode="json", include=fields) | {
        "state": "paused" if stopped else job.state,
        "name": asked[-1].name if asked else job.payload.get("name", ""),
        "scope": conversation and conversation.scope,
        "room": conversation and (conversation.room_name or conversation.room),
        "message": job.payload.get("text", ""),
        "question": "\n".join(one.text or "" for one in asked) or job.payload.get("text", ""),
        "reply": "\n".join(part.text or "" for part in parts),
        "call": call and call.model_dump(include={"tool", "arguments"}),
        "call_id": call and call.id,
    }


def act(
    session: Session, action: str, ids: Collection[int], bot: str | None, call_id: int | None = None
) -> None:
    """Approve, reject, retry or drop jobs, each once.

    A turn may be held for one tool call after another, so `call_id` says which was shown.
    """
    for job_id in dict.fromkeys(ids):
        if call_id is not None and call_id != getattr(_asked_call(session, job_id), "id", None):
            raise Conflict("that tool call has been decided already")
        _ACTIONS[action](session, job_id, bot)


def paused_references(session: Session, bot: str) -> list[str]:
    """Return the id of a message in each paused conversation, by which it can be resumed."""
    found = []
    for conversation in brakes.paused_conversations(session, bot):
        said = select(Entry.ref).where(Entry.conversation_id == conversation.id)
        sent = select(Job.key).where(Job.conversation_id == conversation.id)
        key = session.exec(sent.where(col(Job.kind).in_(["reply", "control", "context"]))).first()
        found.append(key.split(":", 2)[2] if key else session.exec(said).first() or "")
    return found


def _asked_call(session: Session, job_id: int) -> ToolCall | None:
    asked = [call for call in tool_calls.of_job(session, job_id) if call.state == "asked"]
    return asked[-1] if asked else None
