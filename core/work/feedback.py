"""Record what talk shows as it happens: questions left open, and staff correcting the bot.

None of this starts a turn or calls a model.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from sqlmodel import Session, col, delete, select

from denizen.core.audience import audience_of
from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.memory import history
from denizen.core.search import asking
from denizen.core.store import prepared, signals
from denizen.core.store.prepared import Prepared, Rows, given
from denizen.core.store.signals import Signal
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Entry
from denizen.core.work import phrases

# How far a message may be from the one that it is taken to be about, when it does not say.
_NEARBY, _NEARBY_IN_A_THREAD, _SOON = 3, 20, timedelta(hours=6)
_IS_PASSED_OVER = col(Signal.kind) + "" == signals.PASSED_OVER
_OPEN_NEARBY = Prepared(
    select(Entry.id)
    .join(Signal, col(Signal.message_id) == Entry.id)
    .where(Entry.conversation_id == given("conversation"), _IS_PASSED_OVER)
    .where(col(Entry.place).between(given("first"), given("last")))
)
_OPEN = Rows(Signal, one_of(Signal.message_id, given("ids")), _IS_PASSED_OVER)


def reply_in(session: Session, bot: Bot, platform: str, post_id: str) -> Entry | None:
    """Return the reply that a post is part of, or None if the post is erased or not the bot's."""
    entry = history.find(session, bot.name, platform, post_id)
    return entry if entry and entry.author == "self" and entry.turn_id and entry.text else None


def note_turn(
    session: Session, bot: Bot, message: Message, said: Sequence[Entry], reply: Entry | None
) -> None:
    """Record what a turn shows: that it left a question open, or that its message corrects one."""
    if message.trigger or message.author != "person":
        return
    asked, kind = said[-1], None
    if reply is None and phrases.wants_answer(message.text):
        kind = signals.SILENT if message.addressed else signals.PASSED_OVER
    elif reply and phrases.does_not_know(reply.text or ""):
        is_a_question = asking.asks(message.text) or asking.subject_terms(message.text)
        kind = signals.UNANSWERED if is_a_question else None
    if kind:
        session.add(
            Signal(
                bot=bot.name, kind=kind, message_id=asked.id, reply_id=reply.id if reply else None
            )
        )
    _note_correction(session, bot, asked, message)
    if reply and audience_of(message) != "private":
        for signal, question in _passed_over(session, said[0], message):
            if question.account == message.account:  # they went on to ask the bot
                session.delete(signal)


def note_message(
    session: Session, bot: Bot, entry: Entry, message: Message, *, passed_over: bool
) -> None:
    """Record what a message that got no turn shows: a question, someone's answer, a correction."""
    if message.author != "person" or entry.text is None:
        return
    _note_correction(session, bot, entry, message)
    open_questions = _passed_over(session, entry, message)
    taken = [one for one, asked in open_questions if _takes_up(bot, entry, message, asked)]
    if taken:
        session.exec(delete(Signal).where(col(Signal.id).in_([one.id for one in taken])))
    is_for_a_person = taken or message.refers_to or message.mentions
    if passed_over and not is_for_a_person and phrases.wants_answer(message.text):
        session.add(Signal(bot=bot.name, kind=signals.PASSED_OVER, message_id=entry.id))


def _passed_over(session: Session, entry: Entry, message: Message) -> list[tuple[Signal, Entry]]:
    """Return the open questions that a message follows closely or points to."""
    reach = _NEARBY_IN_A_THREAD if message.thread or message.mentions else _NEARBY
    place = entry.place or 0
    span = {"conversation": entry.conversation_id, "first": place - reach, "last": place - 1}
    ids = _OPEN_NEARBY.column(session, **span)
    pointed = (history.find(session, entry.bot, entry.platform, ref) for ref in _points_to(message))
    ids += [one.id for one in pointed if one and one.id != entry.id and one.author != "self"]
    found = _OPEN.all(session, ids=ids) if ids else []
    return [(signal, prepared.get(session, Entry, signal.message_id)) for signal in found]


def _points_to(message: Message) -> list[str]:
    """Return the ids that a message replies to. A thread has the id of the message it began on."""
    return [*message.refers_to, *filter(None, [message.thread])]


def _takes_up(bot: Bot, entry: Entry, message: Message, question: Entry) -> bool:
    if question.account == message.account:
        return phrases.withdraws(message.text)
    named = {f"{message.platform}:{user}" for user in message.mentions}
    if question.ref in _points_to(message) or question.account in named or message.thread:
        return True
    if message.refers_to or named or entry.time - question.time > _SOON:
        return False
    is_next = entry.place == (question.place or 0) + 1
    by_staff = is_next and _is_staff(bot, message) and bool(asking.subject_terms(message.text))
    return by_staff or phrases.responds(message.text, question.text or "")


def _note_correction(session: Session, bot: Bot, entry: Entry, message: Message) -> None:
    if not _is_staff(bot, message):
        return
    pointed = [reply_in(session, bot, message.platform, ref) for ref in message.refers_to]
    reply = next(filter(None, pointed), None)
    if reply and reply.account != message.account:
        # Staff who answer the bot's post to someone else seldom do so for nothing.
        corrects = not (phrases.agrees(message.text) or asking.asks(message.text))
    else:
        corrects, reply = False, reply or _reply_before(session, bot, entry, message)
    if reply and (corrects or phrases.contradicts(message.text, reply.text or "")):
        add_to_reply(session, reply, signals.CORRECTED, account=message.account, source=entry.id)


def _reply_before(session: Session, bot: Bot, entry: Entry, message: Message) -> Entry | None:
    """Return the bot's reply that a message comes soon after, unless it answers someone else."""
    place = entry.place or 0
    query = select(Entry).where(Entry.conversation_id == entry.conversation_id)
    query = query.where(col(Entry.place).between(place - _NEARBY, place - 1))
    query = query.where(col(Entry.text).is_not(None))
    for earlier in session.exec(query.order_by(col(Entry.place).desc())):
        if earlier.author == "self":
            asked = said_in(session, earlier.turn_id, own=False) if earlier.turn_id else None
            is_meant = not message.refers_to or (asked and asked.ref in message.refers_to)
            return earlier if is_meant and entry.time - earlier.time <= _SOON else None
        if earlier.account != message.account and asking.asks(earlier.text or ""):
            return None  # "No, it is not" may well be the answer to that
    return reply_in(session, bot, message.platform, message.thread) if message.thread else None


def _is_staff(bot: Bot, message: Message) -> bool:
    return message.staff or bot.is_owner(message.account)


def said_in(session: Session, turn_id: int | None, *, own: bool) -> Entry | None:
    """Return a turn's reply, or else the last message that it answered."""
    whose = Entry.author == "self" if own else Entry.author != "self"
    query = select(Entry).where(Entry.turn_id == turn_id, col(Entry.kind) + "" == "message", whose)
    query = query.where(col(Entry.text).is_not(None)).order_by(col(Entry.id).desc())
    return session.exec(query).first()


def add_to_reply(
    session: Session,
    reply: Entry,
    kind: str,
    *,
    account: str,
    value: str = "",
    source: int | None = None,
) -> None:
    """Record a signal that someone gave to a reply."""
    if reply.turn_id and (asked := said_in(session, reply.turn_id, own=False)):
        ids: dict[str, Any] = {"message_id": asked.id, "reply_id": reply.id, "source_id": source}
        session.add(Signal(bot=reply.bot, kind=kind, account=account, value=value, **ids))
