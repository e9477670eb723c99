"""Which conversation a message belongs to, and what happens when its room narrows."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import insert
from sqlmodel import Session, col, select, update

from denizen.core.audience import WIDEST_FIRST, audience_of, community_in, room_scope, scope_of
from denizen.core.base.message import Message
from denizen.core.memory import narrowing, rewriting, unlearned
from denizen.core.store import prepared
from denizen.core.store.prepared import Rows, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import UNLEARNED, Conversation, Entry, Line, Source

_SINGLE = "single"
_LONGEST_KEY = 1000  # Postgres indexes no more than 2,704 bytes
_OURS = col(Conversation.bot) == given("bot")
_BY_KEY = Rows(Conversation, _OURS, one_of(Conversation.key, given("keys")))
_WIDER = Rows(
    Conversation,
    Conversation.platform == given("platform"),
    Conversation.room == given("room"),
    one_of(Conversation.audience, given("audiences")),
)


def conversation_for(
    session: Session, bot: str, message: Message, *, single: bool = False, aside: bool = False
) -> Conversation:
    """Find or create a message's conversation, and record if its room has narrowed.

    `aside` is for events that post nothing. They bring no news of who can read the room.
    """
    key = _key(message, single and not aside, aside)
    found = _BY_KEY.first(session, bot=bot, keys=[key])
    found = found or prepared.add(session, Conversation(**_new(bot, key, message)))
    _describe(found, message)
    if not aside:
        _narrow_room(session, bot, message)
    return found


def conversations_for(
    session: Session, bot: str, messages: Sequence[Message], *, single: bool
) -> list[Conversation]:
    """Find or create the conversations of many messages, among which no room's readers change."""
    keys = [_key(message, single) for message in messages]
    first = dict(zip(reversed(keys), reversed(messages), strict=True))
    for message in {(m.platform, m.room): m for m in messages}.values():
        _narrow_room(session, bot, message)
    known = {one.key: one for one in _stored(session, bot, first)}
    if new := [key for key in dict.fromkeys(keys) if key not in known]:
        session.connection().execute(insert(Conversation), [_new(bot, k, first[k]) for k in new])
        known |= {one.key: one for one in _stored(session, bot, new)}
    for key, message in first.items():  # old messages may give a name that the room has lost
        _describe(known[key], message, renames=False)
    return [known[key] for key in keys]


def _describe(conversation: Conversation, message: Message, *, renames: bool = True) -> None:
    """Record what a message says of its room: its name, and the room that it was opened in."""
    for field in ("room_name", "parent_room") if conversation.room else ():
        known, said = getattr(conversation, field), getattr(message, field)
        if said and said != known and (renames or not known):
            setattr(conversation, field, said)


def _stored(session: Session, bot: str, keys: Iterable[str]) -> Iterable[Conversation]:
    return session.exec(
        select(Conversation).where(_OURS, one_of(Conversation.key, keys)), params={"bot": bot}
    )


def _key(message: Message, single: bool, aside: bool = False) -> str:
    place = [message.platform, message.room, message.thread, scope_of(message), *["aside"] * aside]
    key = _SINGLE if single else json.dumps(place)
    return key if len(key) <= _LONGEST_KEY else hashlib.sha256(key.encode()).hexdigest()


def _new(bot: str, key: str, message: Message) -> dict[str, Any]:
    return {
        "bot": bot,
        "key": key,
        "platform": message.platform,
        "room": None if key == _SINGLE else message.room,
        "room_name": None if key == _SINGLE else message.room_name,
        "parent_room": None if key == _SINGLE else message.parent_room,
        "thread": None if key == _SINGLE else message.thread,
        "audience": audience_of(message),
        "scope": scope_of(message),
    }


def _narrow_room(session: Session, bot: str, message: Message) -> None:
    audience = audience_of(message)
    if message.room is None or audience in ("public", "private"):  # no room turns into a DM
        return
    wider = _WIDER.all(
        session,
        platform=message.platform,
        room=message.room,
        audiences=WIDEST_FIRST[: WIDEST_FIRST.index(audience)],
    )
    if not any(conversation.bot == bot for conversation in wider):
        return
    settled = []
    for conversation in wider:  # other bots hold events from there
        community = community_in(conversation.scope)
        if message.community and community not in (None, message.community):
            continue  # another community's room of the same name
        said = derived = scope_of(message)
        if community and not message.community:
            # Outsiders have joined. They can read the room, but not what the bot wrote with
            # the whole community's knowledge in its prompt.
            derived = room_scope(message.platform, community, message.room)
        for line in session.exec(select(Line).where(Line.conversation_id == conversation.id)).all():
            if line.scope == conversation.scope:
                rewriting.keep_hiding(session, line)
        settled.append(conversation.id)
        for table, scope, only in (
            (Entry, said, [col(Entry.kind) == "message"]),
            (Entry, derived, [col(Entry.kind) != "message"]),
            (Line, derived, []),
        ):
            # What was given another audience on purpose keeps it.
            here = [
                col(table.conversation_id) == conversation.id,
                col(table.scope) == conversation.scope,
            ]
            session.exec(update(table).where(*here, *only).values(scope=scope))
        conversation.key = f"{conversation.key}#{conversation.id}"
        conversation.audience, conversation.scope, conversation.narrowed = audience, derived, True
    rewriting.review_buried(session)
    # Their job's key is that of the wider room, which takes it back if it ever opens again.
    waiting = select(Entry).where(UNLEARNED, one_of(Entry.conversation_id, settled))
    unlearned.add_now(session, session.exec(waiting).all())
    # Other rooms may hold notes and replies that came from this one's words.
    drawn_on = select(Source.message_id).join(Entry, col(Entry.id) == Source.message_id)
    ids = set(session.exec(drawn_on.where(one_of(Entry.conversation_id, settled))))
    narrowing.follow(session, bot, scope_of(message), ids, settled=settled)
