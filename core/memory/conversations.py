"""Which conversation a message belongs to, and what happens when its room narrows."""

import json

from sqlmodel import Session, col, select, update

from denizen.core.audience import WIDEST_FIRST, audience_of, community_in, room_scope, scope_of
from denizen.core.message import Message
from denizen.core.store.tables import Conversation, Entry, Line


def conversation_for(
    session: Session, bot: str, message: Message, *, single: bool = False, aside: bool = False
) -> Conversation:
    """`aside` is for events that post nothing. They bring no news of who can read the room."""
    scope, single = scope_of(message), single and not aside
    place = [message.platform, message.room, message.thread, scope, *["aside"] * aside]
    key = "single" if single else json.dumps(place)
    found = session.exec(
        select(Conversation).where(Conversation.bot == bot, Conversation.key == key)
    ).first()
    if found is None:
        found = Conversation(
            bot=bot,
            key=key,
            platform=message.platform,
            room=None if single else message.room,
            thread=None if single else message.thread,
            audience=audience_of(message),
            scope=scope,
        )
        session.add(found)
        session.flush()
    if not aside:
        _narrow_room(session, bot, message)
    return found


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
