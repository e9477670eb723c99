"""The operator's brakes. The command line and an owner's chat both come here."""

import re
from typing import Any

from sqlalchemy import ColumnElement, String, false
from sqlmodel import Session, col, func, or_, select

from denizen.core.audience import ASIDE
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import storable
from denizen.core.memory import erasure
from denizen.core.store import queue, state, tool_calls
from denizen.core.store.tables import Conversation, Entry, Job, Outgoing
from denizen.core.work import outbox

# By job, since a post to a destination gets new rows when it is located.
_LAST_FIRST = (col(Outgoing.job_id).desc(), col(Outgoing.id).desc())


def set_paused(
    session: Session, bot: str, paused: bool, conversation_id: int | None = None
) -> None:
    """Pause or resume a bot or one conversation. Messages are still taken in meanwhile."""
    if conversation_id is None:
        state.save(session, bot, queue.PAUSED, paused or None)
        return
    conversation = session.get(Conversation, conversation_id)
    if conversation is None or conversation.bot != bot:
        raise OperatorError(f"{bot} has no conversation {conversation_id}")
    conversation.paused = paused


def is_paused(session: Session, bot: str) -> bool:
    return bool(state.load(session, bot, queue.PAUSED))


def paused_conversations(session: Session, bot: str) -> list[Conversation]:
    query = select(Conversation).where(Conversation.bot == bot, col(Conversation.paused))
    return list(session.exec(query))


def approve(session: Session, job_id: int, bot: str | None = None) -> None:
    job = _job(session, job_id, bot, "held")
    if not tool_calls.decide(session, job, approved=True):
        queue.release(job)


def reject(session: Session, job_id: int, bot: str | None = None) -> None:
    """Reject held work. A reply's turn is undone, and a turn held for a tool goes on without it."""
    job = _job(session, job_id, bot, "held")
    if not tool_calls.decide(session, job, approved=False):
        _withdraw(session, job)


def retry(session: Session, job_id: int, bot: str | None = None) -> None:
    queue.release(_job(session, job_id, bot, "parked", "waiting"))


def drop(session: Session, job_id: int, bot: str | None = None) -> None:
    """Give up on parked or waiting work. A reply that was never posted leaves the history."""
    erasure.drop_work(session, _job(session, job_id, bot, "parked", "waiting").id, "dropped")


def retract(session: Session, post: Outgoing) -> bool:
    """Delete every part of a reply from its platform, or keep it from going, and undo its turn.

    False if a part was sent without an answer, so that it may be there under an unknown id.
    """
    job = session.get_one(Job, post.job_id)
    parts = outbox.parts_of(session, job.id)
    _withdraw(session, job)
    if any(part.receipt_id for part in parts):
        outbox.stage_deletion(session, job)
    return not any(part.maybe_sent and not part.receipt_id for part in parts)


def find_post(session: Session, bot: str, reference: str) -> Outgoing:
    """Find a post by its id or link, or by the id of the message that it answers."""
    if found := _post(session, bot, storable(reference)):
        return found
    raise OperatorError(f"{bot} has no such post; give the post's link or id")


def find_conversation(session: Session, bot: str, reference: str) -> int:
    """Find a conversation by the id or link of any message or post in it."""
    reference = storable(reference)
    if post := _post(session, bot, reference):
        found = session.get_one(Job, post.job_id).conversation_id
    else:
        said = select(Entry.conversation_id).where(Entry.bot == bot, Entry.kind == "message")
        sent = select(Job.conversation_id).where(Job.bot == bot)
        ends = col(Job.key).endswith(f":{reference}", autoescape=True)
        found = (
            session.exec(said.where(Entry.ref == reference)).first()
            or session.exec(sent.where(or_(ends, _linked(Job.key, reference)))).first()
        )
    if found is None:
        raise OperatorError(f"{bot} has no such message or post; give the link or id of one")
    return found


def last_post(session: Session, bot: str, conversation_id: int | None) -> Outgoing:
    query = (
        select(Outgoing)
        .join(Job)
        .where(Outgoing.bot == bot, Job.conversation_id == conversation_id)
    )
    query = query.where(col(Outgoing.turn_id).is_not(None), col(Outgoing.receipt_id).is_not(None))
    query = query.where(col(Job.reason).is_distinct_from(outbox.RETRACTED))
    found = session.exec(query.order_by(*_LAST_FIRST).limit(1)).first()
    if found is None:
        raise OperatorError("there is no reply here to retract; give the post's link")
    return found


def _post(session: Session, bot: str, reference: str) -> Outgoing | None:
    every = select(Outgoing).order_by(*_LAST_FIRST)
    posts = every.where(Outgoing.bot == bot)
    answered = select(Entry.turn_id).where(Entry.bot == bot, Entry.ref == reference)
    return (
        session.exec(posts.where(Outgoing.receipt_id == reference)).first()
        or session.exec(every.where(col(Outgoing.turn_id).in_(answered))).first()
        or session.exec(posts.where(_linked(Outgoing.receipt_id, reference))).first()
    )


def _linked(column: Any, link: str) -> ColumnElement[bool]:
    """Return the condition that a column holds the id which a link points to.

    A link ends as the id does, give or take a dot inside it and a letter before it.
    """
    found = re.search(r"https?://[^\s?#|>)\]]+", link)
    if found is None:
        return false()
    end = re.sub(r"^[a-z](?=\d{12,}$)|\.", "", found[0].rstrip("/").rsplit("/", 1)[-1])
    parts = "/" + func.replace(func.replace(column, ".", ""), ":", "/", type_=String)
    return parts.endswith(f"/{end}", autoescape=True)


def _withdraw(session: Session, job: Job) -> None:
    aside = job.key.endswith(ASIDE)
    queue.finish(session, job.id, outbox.RETRACTED)
    for turn_id in {part.turn_id for part in outbox.parts_of(session, job.id)}:
        if turn_id is not None and not aside:
            erasure.undo_turn(session, turn_id)


def _job(session: Session, job_id: int, bot: str | None, *states: str) -> Job:
    job = session.get(Job, job_id) if 0 < job_id < 2**63 else None
    if job is None or job.state not in states or bot not in (None, job.bot):
        raise OperatorError(f"no {states[0]} work has the number {job_id}; see `denizen queue`")
    return job
