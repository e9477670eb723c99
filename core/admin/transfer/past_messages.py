"""Store many messages as history, with no turn for any."""

from collections.abc import Iterator, Sequence

from sqlmodel import Session, func, select

from denizen.core.admin.transfer import past_learning
from denizen.core.audience import EVERYTHING, audience_of
from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.memory import history, people
from denizen.core.memory.conversations import conversation_for, conversations_for
from denizen.core.store import queue
from denizen.core.store.tables import Entry
from denizen.core.work import guards, inbox
from denizen.core.work.command_syntax import parse_command


def store(session: Session, bot: Bot, messages: Sequence[Message]) -> int:
    """Store messages as history, and return how many were new."""
    known, new, stored = history.known_ids(session, bot.name, messages), [], 0
    for message in messages:
        if (message.platform, message.id) not in known:
            known.add((message.platform, message.id))
            new.append(message)
    opted_out = people.meet_all(session, bot.name, [m for m in new if m.author != "self"])
    before = _last_id(session)
    for run in _steady_runs(new):
        places = conversations_for(session, bot.name, run, single=bot.settings.thread == "single")
        kept = [pair for pair in zip(places, run, strict=True) if pair[1].account not in opted_out]
        history.append_many(session, kept)
        stored += len(kept)
    if stored:
        past_learning.note_stored(session, bot.name, before + 1, _last_id(session))
    return stored


def store_overheard(session: Session, bot: Bot, messages: Sequence[Message]) -> int:
    """Store what would have been kept, had the bot been listening. Returns how many were new."""
    most, kept = bot.settings.limits.message_characters, []
    for message in messages:
        came = inbox.knows(session, bot.name, message.platform, message.id) or queue.find(
            session, bot.name, queue.message_key(message.platform, message.id, addressed=False)
        )
        if (
            came
            or not guards.is_heard(bot, message)
            or parse_command(message.text, addressed=False)
        ):
            continue
        changes = {"text": message.text[:most]}
        single = bot.settings.thread == "single"
        conversation = conversation_for(session, bot.name, message, single=single)
        last = history.between(session, conversation.id, EVERYTHING, 0, newest=1)
        if last and last[0].time > message.time:
            # A history only grows at its end, where these would pass for the latest news.
            changes["thread"] = f"{message.thread or ''} (earlier)"
        kept.append(message.model_copy(update=changes))
    return store(session, bot, kept)


def _last_id(session: Session) -> int:
    return session.exec(select(func.max(Entry.id))).one() or 0


def _steady_runs(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    """Cut wherever a room's readers change, since a narrowing must reach all that came before."""
    start = 0
    readers: dict[object, object] = {}
    for at, message in enumerate(messages):
        room, now = (message.platform, message.room), (audience_of(message), message.community)
        if message.room is not None and readers.setdefault(room, now) != now:
            yield messages[start:at]
            start, readers = at, {room: now}
    yield messages[start:]
