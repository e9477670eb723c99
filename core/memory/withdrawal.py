"""Keep erased words from being posted, and have whoever waited for them answered again."""

from collections.abc import Sequence

from sqlmodel import Session, col, select

from denizen.core.memory import history, lineage
from denizen.core.memory.wording import Reply
from denizen.core.store import queue
from denizen.core.store.tables import Conversation, Entry, Job, Outgoing, Turn

ABOUT_HELD = "about_held"
"""The key, in the payload of a notice to the owners, of the held job whose words it quotes."""
_ASK_AGAIN = "I had to take back my answer, as it held words that were since erased. Ask me again."


def withdraw_posts(session: Session, erased: Sequence[Entry]) -> None:
    """Drop the unsent posts of the turns that these messages and replies belong to."""
    gone = {entry.id for entry in erased}
    turns = {entry.turn_id for entry in erased if entry.kind == "message" and entry.turn_id}
    parts: list[Outgoing] = lineage.rows(session, Outgoing, Outgoing.turn_id, turns)
    for turn_id in {part.turn_id for part in parts if part.text is not None}:
        posts = sorted({part.job_id for part in parts if part.turn_id == turn_id})
        reply = queue.get(session, posts[-1])  # a turn stages its reply last
        begun = any(part.receipt_id for part in parts if part.job_id == reply.id)
        if reply.state != "done" and not begun:
            _answer_again(session, session.get_one(Turn, turn_id), reply, gone)
        for post in posts:
            if queue.get(session, post).state != "done":
                queue.finish(session, post, "erased")
    _mend_unrecorded(session, erased)


def withdraw_notices(session: Session) -> None:
    """Drop the owners' unsent notices of work that is no longer held."""
    unsent = col(Job.state).in_(["waiting", "parked"]) & col(Job.lane).startswith("notice:")
    for notice in session.exec(select(Job).where(unsent)).all():
        held = notice.payload.get(ABOUT_HELD)
        if held and queue.get(session, held).state != "held":
            queue.finish(session, notice.id, "erased")


def _answer_again(session: Session, turn: Turn, reply: Job, gone: set[int]) -> None:
    """Put the messages of a turn that are not erased back in the queue."""
    if turn.kind != "reply" or "route" not in reply.payload:
        return
    conversation = session.get_one(Conversation, turn.conversation_id)
    for entry in lineage.rows(session, Entry, Entry.turn_id, [turn.id]):
        if entry.kind != "message" or entry.author == "self" or entry.id in gone or not entry.text:
            continue
        if jobs := queue.of_message(session, turn.bot, entry.platform, entry.ref):
            message = history.message_of(entry, conversation, route=reply.payload["route"])
            jobs[0].kind, jobs[0].payload = "reply", message.model_dump(mode="json")
            queue.release(jobs[0])


def _mend_unrecorded(session: Session, erased: Sequence[Entry]) -> None:
    """Replace unsent replies to people who opted out: with no message kept, none can be redone."""
    recorded = select(Entry.id).where(Entry.turn_id == Turn.id).exists()
    unsent = select(Outgoing).join(Job).join(Turn, col(Turn.id) == Outgoing.turn_id)
    unsent = unsent.where(col(Job.state).in_(["waiting", "held", "parked"]), ~recorded)
    for part in session.exec(unsent.where(col(Outgoing.receipt_id).is_(None))).all():
        reply = Reply(part.text or "", "", "")
        if any(e.bot == part.bot and reply.quotes(e.text or "", e.name) for e in erased):
            part.text = _ASK_AGAIN
