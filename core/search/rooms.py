"""Look up rooms by what people call them. A reader learns only of rooms that it may read."""

from collections.abc import Sequence

from sqlmodel import Session, col, or_, select

from denizen.core.audience import Reader
from denizen.core.store.prepared import Prepared, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Conversation, Entry

_NAMES = Prepared(
    select(Conversation.id, Conversation.scope, Conversation.room_name).where(
        one_of(Conversation.id, given("ids")), col(Conversation.room_name).is_not(None)
    )
)


def room_names(session: Session, entries: Sequence[Entry]) -> dict[int, str]:
    """Return the name of each entry's room, by entry id, unless the room has other readers."""
    ids = {entry.conversation_id for entry in entries if entry.conversation_id}
    rows = _NAMES.all(session, ids=ids) if ids else []
    names = {(key, scope): name for key, scope, name in rows}
    return {e.id: name for e in entries if (name := names.get((e.conversation_id, e.scope)))}


def find_rooms(session: Session, bot: str, reader: Reader, name: str) -> tuple[set[str], set[str]]:
    """Return the ids of the rooms that have this name or id, and the names of all rooms."""
    wanted = name.strip().removeprefix("#")
    query = select(Conversation.room, Conversation.room_name).where(
        Conversation.bot == bot,
        or_(col(Conversation.room_name).is_not(None), Conversation.room == wanted),
    )
    if reader.scopes is not None:
        query = query.where(one_of(Conversation.scope, reader.scopes))
    rooms = [(room, called or room) for room, called in session.exec(query.distinct()) if room]
    found = {
        room
        for room, called in rooms
        if room == wanted or called.removeprefix("#").casefold() == wanted.casefold()
    }
    return found, {called for _, called in rooms}
