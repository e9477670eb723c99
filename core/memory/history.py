"""Every message, in the order of its conversation."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, cast

from sqlalchemy import and_, union, update
from sqlalchemy.orm.attributes import set_committed_value
from sqlmodel import Session, col, func, select

from denizen.core.audience import Reader, community_in, room_in, write_scope
from denizen.core.base.message import NOBODY, Audience, Message
from denizen.core.memory import unlearned
from denizen.core.search import fulltext
from denizen.core.store import prepared
from denizen.core.store.prepared import Prepared, Rows, given
from denizen.core.store.sql import ALL, one_of
from denizen.core.store.tables import Conversation, Entry, Outgoing, Source

_HAS_TEXT = col(Entry.text).is_not(None)
_OWN_POST = Rows(
    Outgoing,
    Outgoing.bot == given("bot"),
    Outgoing.receipt_id == given("ref"),
    Outgoing.platform == given("platform"),
)
_BY_REF = Rows(
    Entry, Entry.bot == given("bot"), Entry.ref == given("ref"), Entry.platform == given("platform")
)
_BY_ID = Rows(Entry, one_of(Entry.id, given("ids")), _HAS_TEXT, order=Entry.id)
_BETWEEN = Rows(
    Entry,
    Entry.conversation_id == given("conversation"),
    col(Entry.place) > given("after"),
    col(Entry.place) <= given("through"),
    _HAS_TEXT,
    order=col(Entry.place).desc(),
    most=given("most"),
)
_BEHIND = Prepared(
    union(
        select(Source.message_id).where(one_of(Source.passage_id, given("replies"))),
        select(Entry.id).where(one_of(Entry.turn_id, given("turns")), Entry.author != "self"),
    )
)
_SET_LENGTH = update(Conversation).where(col(Conversation.id) == given("which"))


def own_post(session: Session, bot: str, platform: str, ref: str) -> Outgoing | None:
    return _OWN_POST.first(session, bot=bot, platform=platform, ref=ref)


def find(session: Session, bot: str, platform: str, ref: str) -> Entry | None:
    """Find a message by the platform's id. Any post of a reply finds that reply."""
    entry = _BY_REF.first(session, bot=bot, platform=platform, ref=ref)
    post = None if entry else own_post(session, bot, platform, ref)
    if post is None or post.turn_id is None:
        return entry
    query = select(Entry).where(Entry.turn_id == post.turn_id, Entry.author == "self")
    return session.exec(query.where(Entry.kind == "message")).first()


def known_ids(session: Session, bot: str, messages: Sequence[Message]) -> set[tuple[str, str]]:
    """Return the platform and id of each of these messages that is stored."""
    refs = one_of(Entry.ref, [message.id for message in messages])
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
        "turn_id": None,
        "subject": None,
        "replaces": None,
        "unlearned": False,
    }


def details_of(message: Message) -> dict[str, Any]:
    """Return the details that are stored with a message.

    `attached` is how many characters, at the end of the text, stand for its files.
    """
    attached = len("\n".join(filter(None, (file.as_text for file in message.attachments))))
    details: dict[str, Any] = {"staff": message.staff, "link": message.link, "attached": attached}
    details["mentions"] = list(message.mentions)
    details["trigger"] = message.trigger.label if message.trigger else None
    return {key: value for key, value in details.items() if value}


def message_of(entry: Entry, conversation: Conversation, **fields: Any) -> Message:
    """Rebuild a stored message, as it would arrive in its room today."""
    kind = entry.scope.partition(":")[0]
    return Message(
        id=entry.ref,
        platform=entry.platform or conversation.platform,
        user=(entry.account or "").partition(":")[2] or NOBODY,
        name=entry.name,
        text=entry.text or "",
        time=entry.time,
        author="bot" if entry.author == "bot" else "person",
        staff=bool(entry.details.get("staff")),
        mentions=entry.details.get("mentions", ()),
        audience=cast(Audience, "restricted" if kind == "room" else kind),
        community=community_in(entry.scope),
        room=room_in(entry.scope) or conversation.room,
        room_name=conversation.room_name,
        parent_room=conversation.parent_room,
        thread=conversation.thread,
        **fields,
    )


def next_entry(conversation: Conversation, message: Message) -> Entry:
    entry = as_entry(conversation, message)
    entry.place = conversation.length = conversation.length + 1
    return entry


def append(session: Session, entries: Sequence[Entry]) -> None:
    fulltext.add(session, [prepared.add(session, entry) for entry in entries])


def append_many(session: Session, said: Sequence[tuple[Conversation, Message]]) -> None:
    """Store many messages, several times as quickly as making an `Entry` of each."""
    if not said:
        return
    rows, lengths = [], {conversation.id: conversation.length for conversation, _ in said}
    for conversation, message in said:
        row = _columns(conversation, message)
        row["place"] = lengths[conversation.id] = lengths[conversation.id] + 1
        rows.append(row)
    connection, before = session.connection(), session.exec(select(func.max(Entry.id))).one()
    prepared.add_plain(session, Entry, rows)
    connection.execute(_SET_LENGTH, [{"which": key, "length": n} for key, n in lengths.items()])
    for conversation in {conversation.id: conversation for conversation, _ in said}.values():
        set_committed_value(conversation, "length", lengths[conversation.id])
    added = select(*fulltext.COLUMNS).where(Entry.id > (before or 0)).order_by(Entry.id)
    fulltext.add(session, connection.execute(added).all())


def record(
    session: Session, conversation: Conversation, message: Message, turn_id: int | None = None
) -> Entry:
    """Store a message, unless it is there already."""
    entry = find(session, conversation.bot, message.platform, message.id)
    if entry is None:
        entry = next_entry(conversation, message)
        entry.turn_id = turn_id
        append(session, [entry])
    elif turn_id:
        entry.turn_id = turn_id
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
    """Return the messages in a range of places, oldest first."""
    places = {"after": after, "through": ALL if through is None else through, "most": newest or ALL}
    return _BETWEEN.all(session, reader.on_entries, conversation=conversation_id, **places)[::-1]


def behind(session: Session, replies: Sequence[Entry]) -> list[int]:
    """Return the ids of the messages and notes that these replies answered or quoted."""
    turns = [reply.turn_id for reply in replies if reply.turn_id]
    ids = [reply.id for reply in replies]
    return _BEHIND.column(session, replies=ids, turns=turns) if replies else []


def in_room(
    session: Session,
    conversation: Conversation,
    reader: Reader,
    start: datetime,
    end: datetime,
    most: int,
) -> list[Entry]:
    """Return the newest messages of a span of time in a conversation's room, oldest first."""
    query = select(Entry).join(Conversation).where(*unlearned.in_room(conversation))
    query = query.where(Entry.bot == conversation.bot, Entry.time >= start, Entry.time < end)
    query = query.where(Entry.kind == "message", _HAS_TEXT, reader.entries())
    newest = query.order_by(col(Entry.time).desc(), col(Entry.id).desc()).limit(most)
    return list(session.exec(newest))[::-1]


def outside_dms(
    session: Session,
    bot: str,
    reader: Reader,
    start: datetime,
    end: datetime,
    most: int,
    *,
    but: Sequence[Conversation] = (),
) -> list[tuple[Conversation, Entry]]:
    """Return the newest of what people said outside DMs in a span, oldest first.

    The rooms of the conversations in `but` are left out.
    """
    query = select(Conversation, Entry).join(Entry).where(Conversation.audience != "private")
    query = query.where(Entry.bot == bot, Entry.time >= start, Entry.time < end, _HAS_TEXT)
    query = query.where(Entry.kind == "message", Entry.author == "person", reader.entries())
    query = query.where(*(and_(*unlearned.in_room(one)).is_not(True) for one in but))
    newest = session.exec(query.order_by(col(Entry.time).desc(), col(Entry.id).desc()).limit(most))
    return list(newest)[::-1]


def readable(session: Session, reader: Reader, ids: Collection[int]) -> list[Entry]:
    return _BY_ID.all(session, reader.on_entries, ids=ids) if ids else []
