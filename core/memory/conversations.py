"""Which conversation a message belongs to, and what happens when its room narrows."""

import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, insert
from sqlmodel import Session, col, select, update

from denizen.core.audience import WIDEST_FIRST, audience_of, community_in, room_scope, scope_of
from denizen.core.message import Message
from denizen.core.store.tables import Conversation, Entry, Line

_SINGLE = "single"
_BY_KEY = select(Conversation).where(
    Conversation.bot == bindparam("bot"), col(Conversation.key).in_(bindparam("keys"))
)


def conversation_for(
    session: Session, bot: str, message: Message, *, single: bool = False, aside: bool = False
) -> Conversation:
    """`aside` is for events that post nothing. They bring no news of who can read the room."""
    key = _key(message, single and not aside, aside)
    found = session.exec(_BY_KEY, params={"bot": bot, "keys": [key]}).first()
    if found is None:
        found = Conversation(**_new(bot, key, message))
        session.add(found)
        session.flush()
    if not aside:
        _narrow_room(session, bot, message)
    return found


def conversations_for(
    session: Session, bot: str, messages: Sequence[Message], *, single: bool
) -> list[Conversation]:
    """One for each of many messages, among which no room's readers change."""
    keys = [_key(message, single) for message in messages]
    first = dict(zip(reversed(keys), reversed(messages), strict=True))
    for message in {(m.platform, m.room): m for m in messages}.values():
        _narrow_room(session, bot, message)
    known = {one.key: one for one in session.exec(_BY_KEY, params={"bot": bot, "keys": [*first]})}
    if new := [key for key in dict.fromkeys(keys) if key not in known]:
        session.connection().execute(insert(Conversation), [_new(bot, k, first[k]) for k in new])
        known |= {one.key: one for one in session.exec(_BY_KEY, params={"bot": bot, "keys": new})}
    return [known[key] for key in keys]


def _key(message: Message, single: bool, aside: bool = False) -> str:
    place = [message.platform, message.room, message.thread, scope_of(message), *["aside"] * aside]
    return _SINGLE if single else json.dumps(place)


def _new(bot: str, key: str, message: Message) -> dict[str, Any]:
    return {
        "bot": bot,
        "key": key,
        "platform": message.platform,
        "room": None if key == _SINGLE else message.room,
        "thread": None if key == _SINGLE else message.thread,
        "audience": audience_of(message),
        "scope": scope_of(message),
    }


def write_scope(conversation: Conversation, message: Message) -> str:
    """The scope of what a turn writes, even if its room narrowed while it ran."""
    return conversation.scope if conversation.narrowed else scope_of(message)


def _narrow_room(session: Session, bot: str, message: Message) -> None:
    audience = audience_of(message)
    if message.room is None or audience in ("public", "private"):  # no room turns into a DM
        return
    wider = select(Conversation).where(
        Conversation.platform == message.platform,
        Conversation.room == message.room,
        col(Conversation.audience).in_(WIDEST_FIRST[: WIDEST_FIRST.index(audience)]),
    )
    if not session.exec(wider.where(Conversation.bot == bot)).first():
        return
    for conversation in session.exec(wider).all():  # other bots hold events from there
        community = community_in(conversation.scope)
        if message.community and community not in (None, message.community):
            continue  # another community's room of the same name
        said = derived = scope_of(message)
        if community and not message.community:
            # Outsiders have joined. They can read the room, but not what the bot wrote with
            # the whole community's knowledge in its prompt.
            derived = room_scope(message.platform, community, message.room)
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
