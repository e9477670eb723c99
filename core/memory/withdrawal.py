"""Keep erased words from being posted, and have whoever waited for them answered again, or told."""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, select

from denizen.core.memory import history
from denizen.core.memory.lineage import Note, rows
from denizen.core.memory.wording import Reply
from denizen.core.store import queue
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Conversation, Entry, Job, Line, Outgoing, Turn

ERASED = "erased"
"""The reason given for work that was dropped because of an erasure."""
ABOUT_HELD = "about_held"
"""The key, in the payload of a notice to the owners, of the held job whose words it quotes."""
QUOTES = "quotes"
"""The key, in the payload of a command's answer, of the rows that it shows, by `number_of`."""
_ASK_AGAIN = "I had to take back my answer, as it held words that were since erased. Ask me again."
_UNFINISHED = col(Job.state).in_(["waiting", "held", "parked"])


def number_of(row: Note) -> str:
    """Return the number by which a person refers to a line or an entry."""
    return f"{'L' if isinstance(row, Line) else 'P'}{row.id}"


def withdraw_posts(session: Session, gone: Sequence[Note]) -> None:
    """Take back every unsent post that may hold these rows, which are being erased or narrowed."""
    entries = [row for row in gone if isinstance(row, Entry)]
    turns = {entry.turn_id for entry in entries if entry.kind == "message" and entry.turn_id}
    parts: list[Outgoing] = rows(session, Outgoing, Outgoing.turn_id, turns)
    for turn_id in sorted({part.turn_id for part in parts if part.turn_id and part.text}):
        its = [part for part in parts if part.turn_id == turn_id]
        posts = [queue.get(session, key) for key in sorted({part.job_id for part in its})]
        reply = posts[-1]  # a turn stages its reply last
        is_begun = any(part.receipt_id for part in its if part.job_id == reply.id)
        is_awaited = reply.state != "done" and not is_begun
        if is_awaited and not _answer_again(session, turn_id, reply, {e.id for e in entries}):
            _take_back(session, posts.pop())
        for post in posts:
            if post.state != "done":
                queue.finish(session, post.id, ERASED)
    numbers = set(map(number_of, gone))
    for post in session.exec(
        select(Job).where(_UNFINISHED, col(Job.kind).in_(queue.OUTGOING))
    ).all():
        if numbers.intersection(post.payload.get(QUOTES, ())):
            _take_back(session, post)
    _take_back_unrecorded(session, gone)


def withdraw_notices(session: Session) -> None:
    """Drop the owners' unsent notices of work that is no longer held."""
    unsent = col(Job.state).in_(["waiting", "parked"]) & col(Job.lane).between("notice:", "notice;")
    for notice in session.exec(select(Job).where(unsent)).all():
        held = notice.payload.get(ABOUT_HELD)
        if held and queue.get(session, held).state != "held":
            queue.finish(session, notice.id, ERASED)


def withdraw_questions(session: Session, messages: Sequence[Entry]) -> list[tuple[Entry, Job]]:
    """Drop the jobs in which stored messages wait for an answer, and return them as they were."""
    asked = [e for e in messages if e.kind == "message" and e.author != "self"]
    by_key = {
        (e.bot, queue.message_key(e.platform, e.ref, addressed=flag)): e
        for e in asked
        for flag in (True, False)
    }
    waiting = select(Job).where(one_of(Job.key, {key for _, key in by_key}), _UNFINISHED)
    dropped = []
    for job in session.exec(waiting).all() if by_key else ():
        if entry := by_key.get((job.bot, job.key)):
            dropped.append((entry, Job(**job.model_dump())))
            queue.finish(session, job.id, ERASED)
    return dropped


def give_up_answering(session: Session, message: Entry, job: Job) -> None:
    """Tell the author of a message whose first answer was withdrawn that no second will come."""
    withdrawn = select(Job).join(Outgoing).where(Outgoing.turn_id == (message.turn_id or 0))
    post = session.exec(withdrawn.order_by(col(Job.id).desc())).first()
    if post and post.reason == ERASED:
        post.payload = {"route": job.payload["route"]}
        _take_back(session, post)


def withdraw_answers(session: Session, jobs: Collection[int]) -> None:
    """Drop the unsent posts that answer these jobs, where the message itself was never stored."""
    for part in _unrecorded(session, col(Turn.job_id).in_(jobs)):
        queue.finish(session, part.job_id, ERASED)
    withdraw_notices(session)


def _answer_again(session: Session, turn_id: int, reply: Job, gone: set[int]) -> bool:
    """Put a turn's messages that stay back in the queue. Returns False if one cannot go back."""
    turn = session.get_one(Turn, turn_id)
    said: list[Entry] = rows(session, Entry, Entry.turn_id, [turn.id])
    said = [entry for entry in said if entry.kind == "message"]
    # If the turn ended in silence, its last post went somewhere else than a reply would.
    has_replied = any(entry.author == "self" for entry in said)
    if turn.kind != "reply" or "route" not in reply.payload or not has_replied:
        return True
    conversation = session.get_one(Conversation, turn.conversation_id)
    asked = [e for e in said if e.author != "self" and e.id not in gone and e.text]
    # With another audience than its room's, it would be answered from what the room may not read.
    fitting = [e for e in asked if e.scope == conversation.scope or conversation.key == "single"]
    for entry in fitting:
        if jobs := queue.of_message(session, turn.bot, entry.platform, entry.ref):
            message = history.message_of(entry, conversation, route=reply.payload["route"])
            jobs[0].kind, jobs[0].payload = "reply", message.model_dump(mode="json")
            queue.release(jobs[0])
    return len(fitting) == len(asked)


def _take_back(session: Session, post: Job) -> None:
    """Put an apology in the place of what a post has yet to send. It needs no approval."""
    parts: list[Outgoing] = rows(session, Outgoing, Outgoing.job_id, [post.id])
    unsent = sorted((part for part in parts if part.receipt_id is None), key=lambda part: part.id)
    for part in unsent[:1]:
        part.text, part.turn_id = _ASK_AGAIN, None
    for part in unsent[1:]:
        session.delete(part)
    post.payload = {k: value for k, value in post.payload.items() if k not in (QUOTES, "files")}
    if post.state != "waiting":
        queue.release(post)


def _take_back_unrecorded(session: Session, gone: Sequence[Note]) -> None:
    """Take back replies to people who opted out: with no message kept, none can be redone."""
    quoting = set()
    for part in _unrecorded(session):
        reply = Reply(part.text or "", "", "")
        ours = (row for row in gone if isinstance(row, Line) or row.bot == part.bot)
        if any(reply.quotes(row.text or "", row.name) for row in ours):
            quoting.add(part.job_id)
    for key in quoting:
        _take_back(session, queue.get(session, key))


def _unrecorded(session: Session, *where: ColumnElement[bool]) -> Sequence[Outgoing]:
    """Return the unsent posts of the turns that stored no message."""
    recorded = select(Entry.id).where(Entry.turn_id == Turn.id).exists()
    unsent = select(Outgoing).join(Job).join(Turn, col(Turn.id) == Outgoing.turn_id)
    unsent = unsent.where(_UNFINISHED, ~recorded, col(Outgoing.receipt_id).is_(None))
    return session.exec(unsent.where(*where)).all()
