"""Where an event's text waits, and the seat that goes with it.

The text is an entry, so it has an audience, narrows with its room, and is erased with its sources.
A seat is a `Message` with no words: whom the event is about, who may read it, and the way back.
"""

import uuid
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from sqlmodel import Session

from denizen.core.agent.commit import author_of
from denizen.core.agent.state import TurnState
from denizen.core.audience import audience_of, community_in, scope_of
from denizen.core.base.message import NOBODY, Message
from denizen.core.base.via import INTERNAL
from denizen.core.memory import history
from denizen.core.memory.conversations import write_scope
from denizen.core.store.tables import Conversation, Entry, Source, Turn, now

KIND = "event"
_SEAT = {"platform", "user", "name", "community", "room", "thread", "audience", "timezone", "route"}


@dataclass(frozen=True)
class Words:
    """What an event says, and where it came from."""

    text: str
    seat: Message
    scope: str
    time: datetime = field(default_factory=now)
    conversation_id: int | None = None
    sources: Collection[int] = ()


def seat(platform: str = INTERNAL, user: str = NOBODY, **fields: Any) -> Message:
    return Message(id="-", text="", author="event", platform=platform, user=user, **fields)


def seat_of_person(account: str, **fields: Any) -> Message:
    platform, _, user = account.partition(":")
    return seat(platform, user, **fields)


def from_operator(text: str, person: str | None, community: str | None) -> Words:
    """Public, unless it names the community or the person that it is for."""
    where = seat_of_person(person) if person else seat(audience="public")
    if community:
        platform, _, key = community.partition(":")
        where = seat(platform, where.user, community=key, audience="community")
    return Words(text, where, scope_of(where))


def from_turn(session: Session, turn: TurnState, text: str) -> Words:
    """A turn that is still running has its messages stored now, so that forgetting finds them."""
    conversation = session.get_one(Conversation, turn.conversation.id)
    message, trigger = turn.message, turn.message.trigger
    messages = [] if trigger else [waiting.message for waiting in turn.batch]
    said = [history.record(session, conversation, one) for one in messages]
    unsaved = Turn(bot=turn.bot.name, kind=turn.job.kind, job_id=turn.job.id)
    sources = {
        *(entry.id for entry in said),
        *(trigger.entries if trigger else ()),
        *author_of(session, turn, unsaved, said).sources(text),
    }
    if turn.zone is not UTC:
        message = message.model_copy(update={"timezone": str(turn.zone)})
    scope = write_scope(conversation, message)
    return Words(text, message, scope, turn.time, conversation.id, sources)


def hold(session: Session, bot: str, words: Words, **details: Any) -> Entry:
    entry = Entry(
        bot=bot,
        kind=KIND,
        ref=f"{KIND}:{uuid.uuid4().hex}",
        author="event",
        account=words.seat.person,
        text=words.text,
        scope=words.scope,
        time=words.time,
        conversation_id=words.conversation_id,
        details={"seat": words.seat.model_dump(mode="json", include=_SEAT), **details},
    )
    session.add(entry)
    session.flush()
    session.add_all(Source(message_id=key, passage_id=entry.id) for key in words.sources)
    return entry


def seat_in(entry: Entry) -> Message:
    """As it is now: its room may have narrowed while it waited."""
    found = seat(**entry.details["seat"])
    if entry.scope == scope_of(found) or audience_of(found) == "private":
        return found
    audience = "community" if entry.scope.startswith("community:") else "restricted"
    return found.model_copy(update={"audience": audience, "community": community_in(entry.scope)})
