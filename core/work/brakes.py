"""The operator's brakes. The command line and an owner's chat both come here."""

import re

from sqlmodel import Session, col, select

from denizen.core.bot import Bot
from denizen.core.errors import OperatorError
from denizen.core.memory import erasure
from denizen.core.store import state
from denizen.core.store.tables import Conversation, Entry, Job, Outgoing
from denizen.core.work import notices, outbox, queue


def set_paused(
    session: Session, bot: str, paused: bool, conversation_id: int | None = None
) -> None:
    """Messages are still taken in, and are answered on resuming."""
    if conversation_id is None:
        state.save(session, bot, queue.PAUSED, paused or None)
        return
    conversation = session.get(Conversation, conversation_id)
    if conversation is None or conversation.bot != bot:
        raise OperatorError(f"{bot} has no conversation {conversation_id}")
    conversation.paused = paused


def hold_for_approval(session: Session, bot: Bot, post: Job, text: str) -> None:
    if bot.settings.approval and bot.surfaces[post.via].mode != "chat":
        post.state, post.reason = "held", "waits for approval"
        ask = f"A reply to {post.account} waits for !approve {post.id} or !reject {post.id}:"
        notices.write_to_owners(session, bot, f"{ask}\n\n{text}", about=post.account)


def approve(session: Session, job_id: int, bot: str | None = None) -> None:
    queue.release(_job(session, job_id, bot, "held"))


def reject(session: Session, job_id: int, bot: str | None = None) -> None:
    """The reply is never posted, and its turn is undone."""
    _withdraw(session, _job(session, job_id, bot, "held"))


def retry(session: Session, job_id: int) -> None:
    queue.release(_job(session, job_id, None, "parked", "waiting"))


def drop(session: Session, job_id: int) -> None:
    queue.finish(session, _job(session, job_id, None, "parked", "waiting").id, "dropped")


def retract(session: Session, post: Outgoing) -> None:
    """Delete every part of a reply from its platform, and undo its turn."""
    job = session.get_one(Job, post.job_id)
    _withdraw(session, job)
    outbox.stage_deletion(session, job)


def find_post(session: Session, bot: str, reference: str) -> Outgoing:
    """By its id or link, or by the id of the message that it answered."""
    posted = select(Outgoing).where(Outgoing.bot == bot, col(Outgoing.receipt_id).is_not(None))
    answered = select(Entry.turn_id).where(Entry.bot == bot, Entry.ref == reference)
    tail = _comparable(reference.split("?")[0].rstrip("/>").rsplit("/", 1)[-1])
    by_link = select(Outgoing.id, Outgoing.receipt_id).where(posted.whereclause)  # type: ignore[arg-type]
    found = (
        session.exec(posted.where(Outgoing.receipt_id == reference)).first()
        or session.exec(posted.where(col(Outgoing.turn_id).in_(answered))).first()
    )
    if found is None and len(tail) >= 10:  # a link ends in the post's own id, lightly disguised
        for key, receipt_id in session.exec(by_link.order_by(col(Outgoing.id).desc())):
            if _comparable(receipt_id or "").endswith(tail):
                return session.get_one(Outgoing, key)
    if found is None:
        raise OperatorError(f"{bot} has no post '{reference}'; give the post's link or id")
    return found


def last_post(session: Session, bot: str, conversation_id: int | None) -> Outgoing:
    query = (
        select(Outgoing)
        .join(Job)
        .where(Outgoing.bot == bot, Job.conversation_id == conversation_id)
    )
    query = query.where(col(Outgoing.turn_id).is_not(None), col(Outgoing.receipt_id).is_not(None))
    query = query.where(col(Job.reason).is_distinct_from(outbox.RETRACTED))
    found = session.exec(query.order_by(col(Outgoing.id).desc()).limit(1)).first()
    if found is None:
        raise OperatorError("there is no reply here to retract; give the post's link")
    return found


def _comparable(reference: str) -> str:
    return re.sub(r"^[a-z](?=\d{12,}$)|\.", "", reference)


def _withdraw(session: Session, job: Job) -> None:
    queue.finish(session, job.id, outbox.RETRACTED)
    for turn_id in {part.turn_id for part in outbox.parts_of(session, job.id)}:
        if turn_id is not None:
            erasure.undo_turn(session, turn_id)


def _job(session: Session, job_id: int, bot: str | None, *states: str) -> Job:
    job = session.get(Job, job_id) if 0 < job_id < 2**63 else None
    if job is None or job.state not in states or bot not in (None, job.bot):
        raise OperatorError(f"no {states[0]} work has the number {job_id}; see `denizen queue`")
    return job
