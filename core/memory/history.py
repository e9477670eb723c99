"""Every message, in the order of its conversation."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, insert, update
from sqlalchemy.orm.attributes import set_committed_value
from sqlmodel import Session, col, func, select

from denizen.core.audience import EVERYTHING, Reader
from denizen.core.memory.conversations import write_scope
from denizen.core.message import Message
from denizen.core.search import fulltext
from denizen.core.store.tables import Conversation, Entry, Outgoing, Source

_SET_LENGTH = update(Conversation).where(col(Conversation.id) == bindparam("which"))


def own_post(session: Session, bot: str, platform: str, ref: str) -> Outgoing | None:
    query = select(Outgoing).where(Outgoing.bot == bot, Outgoing.receipt_id == ref)
    return session.exec(query.where(Outgoing.platform == platform)).first()


def find(session: Session, bot: str, platform: str, ref: str) -> Entry | None:
    """A message by the platform's id. Any post of one of the bot's replies finds that reply."""
    query = select(Entry).where(Entry.bot == bot, Entry.ref == ref, Entry.platform == platform)
    entry = session.exec(query).first()
    post = None if entry else own_post(session, bot, platform, ref)
    if post is None or post.turn_id is None:
        return entry
    query = select(Entry).where(Entry.turn_id == post.turn_id, Entry.author == "self")
    return session.exec(query.where(Entry.kind == "message")).first()


def known_ids(session: Session, bot: str, messages: Sequence[Message]) -> set[tuple[str, str]]:
    """The platform and id of each that is stored."""
    refs = col(Entry.ref).in_([message.id for message in messages])
    return set(session.exec(select(Entry.platform, Entry.ref).where(Entry.bot == bot, refs)))


def as_entry(conversation: Conversation, message: Message) -> Entry:
    return Entry(**_columns(conversation, message))


def _columns(conversation: Conversation, message: Message) -> dict[str, Any]:
    return {
        "bot": conversation.bot,
        "kind": "message",
        "platform": message.platform,
        "ref": message.id,
        "author": message.author,
        "account": None if message.author == "self" else message.person,
        "name": message.name,
        "text": message.full_text,
        "details": details_of(message),
        "scope": write_scope(conversation, message),
        "time": message.time,
        "conversation_id": conversation.id,
    }


def details_of(message: Message) -> dict[str, Any]:
    """`attached` is how many characters, at the end of the text, stand for its files."""
    attached = len("\n".join(file.as_text for file in message.attachments))
    details = {"staff": message.staff, "link": message.link, "attached": attached}
    details["trigger"] = message.trigger.label if message.trigger else None
    return {key: value for key, value in details.items() if value}


def next_entry(conversation: Conversation, message: Message) -> Entry:
    entry = as_entry(conversation, message)
    entry.place = conversation.length = conversation.length + 1
    return entry


def append(session: Session, entries: Sequence[Entry]) -> None:
    session.add_all(entries)
    session.flush()
    fulltext.add(session, entries)


def append_many(session: Session, said: Sequence[tuple[Conversation, Message]]) -> None:
    """Several times as quick as making an `Entry` of each."""
    if not said:
        return
    rows, lengths = [], {conversation.id: conversation.length for conversation, _ in said}
    for conversation, message in said:
        row = _columns(conversation, message)
        row["place"] = lengths[conversation.id] = lengths[conversation.id] + 1
        rows.append(row)
    connection, before = session.connection(), session.exec(select(func.max(Entry.id))).one()
    connection.execute(insert(Entry), rows)
    connection.execute(_SET_LENGTH, [{"which": key, "length": n} for key, n in lengths.items()])
    for conversation in {conversation.id: conversation for conversation, _ in said}.values():
        set_committed_value(conversation, "length", lengths[conversation.id])
    ids = session.exec(select(Entry.id).where(Entry.id > (before or 0)).order_by(col(Entry.id)))
    texts = [(key, row["bot"], row["text"]) for key, row in zip(ids, rows, strict=True)]
    fulltext.add_texts(session, texts)


def record(session: Session, conversation: Conversation, message: Message) -> Entry:
    """Store a message, unless it is there already."""
    entry = find(session, conversation.bot, message.platform, message.id)
    if entry is None:
        entry = next_entry(conversation, message)
        append(session, [entry])
    return entry


def record_reply(
    session: Session,
    conversation: Conversation,
    to: Message,
    text: str,
    turn_id: int,
    time: datetime,
) -> Entry:
    reply = next_entry(conversation, to)
    reply.ref, reply.author, reply.name = f"reply-{turn_id}", "self", conversation.bot
    reply.details = {}
    reply.text, reply.time, reply.turn_id = text, time, turn_id
    append(session, [reply])
    return reply


def between(
    session: Session,
    conversation_id: int,
    reader: Reader,
    after: int,
    through: int | None = None,
    *,
    newest: int | None = None,
) -> list[Entry]:
    """The messages in a range of places, oldest first."""
    query = select(Entry).where(
        Entry.conversation_id == conversation_id,
        col(Entry.place) > after,
        col(Entry.text).is_not(None),
        reader.entries(),
    )
    if through is not None:
        query = query.where(col(Entry.place) <= through)
    return list(session.exec(query.order_by(col(Entry.place).desc()).limit(newest)))[::-1]


def behind(session: Session, replies: Sequence[Entry], known: set[int]) -> list[Entry]:
    """The messages that these replies answered or repeated, but for those known already."""
    repeated = select(Source.message_id).where(col(Source.passage_id).in_(r.id for r in replies))
    answered = select(Entry.id).where(col(Entry.turn_id).in_(r.turn_id for r in replies))
    ids = {*session.exec(repeated), *session.exec(answered)} - known - {r.id for r in replies}
    return [entry for entry in readable(session, EVERYTHING, list(ids)) if entry.author != "self"]


def readable(session: Session, reader: Reader, ids: Sequence[int]) -> list[Entry]:
    query = select(Entry).where(col(Entry.id).in_(ids), col(Entry.text).is_not(None))
    return list(session.exec(query.where(reader.entries()).order_by(col(Entry.id))))
