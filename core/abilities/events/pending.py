"""Store an event's text until its turn, with its envelope.

The text is an entry, so it has an audience, narrows with its room, and is erased with its sources.
An envelope is a `Message` with no text: whom the event is about, its readers, and the way back.
"""

import uuid
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from sqlmodel import Session

from denizen.core.agent.sources import quoted_in
from denizen.core.agent.state import TurnState
from denizen.core.audience import audience_of, community_in, scope_of, write_scope
from denizen.core.base.message import NOBODY, Message
from denizen.core.base.via import INTERNAL
from denizen.core.memory import history
from denizen.core.store.tables import Conversation, Entry, Source, now

KIND = "event"
ENVELOPE_KEY = "seat"
"""The key of an entry's details under which its envelope is stored."""
_ENVELOPE_FIELDS = {
    "platform",
    "user",
    "name",
    "community",
    "room",
    "thread",
    "audience",
    "timezone",
    "route",
}


@dataclass(frozen=True)
class Content:
    """What an event says, and where it came from."""

    text: str
    envelope: Message
    scope: str
    time: datetime = field(default_factory=now)
    conversation_id: int | None = None
    sources: Collection[int] = ()


def new_envelope(platform: str = INTERNAL, user: str = NOBODY, **fields: Any) -> Message:
    return Message(id="-", text="", author="event", platform=platform, user=user, **fields)


def envelope_for(account: str, **fields: Any) -> Message:
    platform, _, user = account.partition(":")
    return new_envelope(platform, user, **fields)


def from_operator(text: str, person: str | None, community: str | None) -> Content:
    """Make an operator's event, which is public unless it names a community or a person."""
    where = envelope_for(person) if person else new_envelope(audience="public")
    if community:
        platform, _, key = community.partition(":")
        where = new_envelope(platform, where.user, community=key, audience="community")
    return Content(text, where, scope_of(where))


def from_turn(session: Session, turn: TurnState, text: str) -> Content:
    """Make an event from a turn, storing its messages now so that forgetting finds them."""
    conversation = session.get_one(Conversation, turn.conversation.id)
    message, trigger = turn.message, turn.message.trigger
    messages = [] if trigger else [waiting.message for waiting in turn.batch]
    said = [history.record(session, conversation, one) for one in messages]
    sources = {
        *(entry.id for entry in said),
        *(trigger.entries if trigger else ()),
        *quoted_in(session, turn, text),
    }
    if turn.zone is not UTC:
        message = message.model_copy(update={"timezone": str(turn.zone)})
    scope = write_scope(conversation, message)
    return Content(text, message, scope, turn.time, conversation.id, sources)


def store(session: Session, bot: str, content: Content, **details: Any) -> Entry:
    entry = Entry(
        bot=bot,
        kind=KIND,
        ref=f"{KIND}:{uuid.uuid4().hex}",
        author="event",
        account=content.envelope.person,
        text=content.text,
        scope=content.scope,
        time=content.time,
        conversation_id=content.conversation_id,
        details={
            ENVELOPE_KEY: content.envelope.model_dump(mode="json", include=_ENVELOPE_FIELDS),
            **details,
        },
    )
    session.add(entry)
    session.flush()
    session.add_all(Source(message_id=key, passage_id=entry.id) for key in content.sources)
    return entry


def envelope_of(entry: Entry) -> Message:
    """Return an entry's envelope, narrowed if its room was narrowed while it waited."""
    found = new_envelope(**entry.details[ENVELOPE_KEY])
    if entry.scope == scope_of(found) or audience_of(found) == "private":
        return found
    audience = "community" if entry.scope.startswith("community:") else "restricted"
    return found.model_copy(update={"audience": audience, "community": community_in(entry.scope)})
