"""Let the operator speak to a bot as any person in any audience, and read that conversation."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from sqlmodel import Session, col, select

from denizen.core.admin import activity, blocks, people
from denizen.core.audience import Reader, community_in, room_in, scope_of
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Audience, Message
from denizen.core.bot import Bot
from denizen.core.memory import history
from denizen.core.store.tables import Account, Conversation, Job, Trace, Turn

OWN = "console"
"""The platform, community and room of a speaker for whom none is named."""


@dataclass(frozen=True)
class Speaker:
    person: str
    audience: Audience
    community: str
    room: str


@dataclass(frozen=True)
class Said:
    """A message or a reply. One with no text stands for a reply that was never posted."""

    key: str
    author: str
    text: str | None
    time: datetime
    state: str | None = None
    """For a reply, as `activity.reply_states` has it. For a message, its job's."""
    reason: str | None = None


def message_as(session: Session, bot: Bot, speaker: Speaker, text: str) -> Message:
    """Build a message. It names a thread and no room, so that it can never narrow a real room."""
    key = _account_key(session, bot, speaker.person)
    platform, _, user = key.partition(":")
    account, scopes = session.get(Account, (bot.name, key)), blocks.rooms(session, bot)
    community = _as_known(speaker.community, map(community_in, scopes))
    room = _as_known(speaker.room, map(room_in, scopes))
    # Speaking for a real person must not make them a member of anything.
    theirs = tuple(filter(None, map(community_in, account.communities))) if account else ()
    return Message(
        id=f"{OWN}-{uuid.uuid4().hex[:16]}",
        platform=platform,
        user=user,
        name=(account.name if account else "") or user,
        text=text,
        audience=speaker.audience,
        community=community if speaker.audience in ("community", "restricted") else None,
        thread=room if speaker.audience == "restricted" else OWN,
        member_of=None if platform == OWN else theirs,
    )


def conversation_of(session: Session, bot: Bot, message: Message) -> int:
    """Return the id of the conversation that a message would join, or 0 if it would begin one."""
    here = select(Conversation.id).where(Conversation.bot == bot.name)
    if bot.settings.thread == "single":
        here = here.where(Conversation.key == "single")
    else:
        here = here.where(
            Conversation.platform == message.platform,
            Conversation.room == message.room,
            Conversation.thread == message.thread,
            Conversation.scope == scope_of(message),
        )
    return session.exec(here).first() or 0


def transcript(session: Session, reader: Reader, conversation_id: int, limit: int) -> list[Said]:
    """Return a conversation's latest messages, oldest first, and then those that still wait."""
    reader = replace(reader, reads_unposted=True)
    entries = history.between(session, conversation_id, reader, 0, newest=limit)
    latest = select(Turn).where(Turn.conversation_id == conversation_id, Turn.kind == "reply")
    turns = session.exec(latest.order_by(col(Turn.id).desc()).limit(limit)).all()
    states, said = activity.reply_states(session, turns), []
    for entry in entries:
        state = states.pop(entry.turn_id or 0, None) if entry.author == "self" else None
        said.append(Said(entry.ref, entry.author, entry.text, entry.time, state))
    start = entries[0].time if len(entries) == limit else None
    for turn in turns:
        if states.get(turn.id, "sent") == "sent" or (start and turn.time < start):
            continue
        at = next((n for n, one in enumerate(said) if one.time > turn.time), len(said))
        said.insert(at, Said(f"turn:{turn.id}", "self", None, turn.time, states[turn.id]))
    waiting = select(Job).where(col(Job.state).in_(["waiting", "held", "parked"]))
    waiting = waiting.where(Job.conversation_id == conversation_id, Job.kind == "reply")
    known = {one.key for one in said}
    for job in session.exec(waiting.order_by(col(Job.id) + 0).limit(limit)):
        message = Message.model_validate(job.payload)
        if message.id not in known and reader.may_read(scope_of(message)):
            said.append(
                Said(message.id, "person", message.text, job.created, job.state, job.reason)
            )
    return said


def last_traced_turn(session: Session, conversation_id: int) -> int | None:
    """Return the latest reply in a conversation whose prompt is on record."""
    query = select(Turn.id).join(Trace, col(Trace.turn_id) == Turn.id)
    query = query.where(Turn.conversation_id == conversation_id, Turn.kind == "reply")
    return session.exec(query.order_by(col(Turn.id).desc()).limit(1)).first()


def _account_key(session: Session, bot: Bot, typed: str) -> str:
    """Return the account that is meant. Stray spaces and capitals make no new one."""
    platform, colon, user = (" ".join(part.split()) for part in typed.partition(":"))
    platform, user = (platform.lower(), user) if colon else (OWN, platform)
    if not platform or not user:
        raise OperatorError("write a name, or an account such as slack:U024BE7LH")
    key = f"{platform}:{user}"
    if session.get(Account, (bot.name, key)):
        return key
    return _as_known(key, (account.key for account in people.search(session, bot, key)))


def _as_known(typed: str, known: Iterable[str | None]) -> str:
    """Return the known spelling of an id, if it differs only in its case."""
    wanted = typed.strip() or OWN
    alike = [one for one in known if one and one.casefold() == wanted.casefold()]
    return wanted if wanted in alike or not alike else alike[0]
