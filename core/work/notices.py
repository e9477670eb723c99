"""Tell a person about a limit or an outage, and alert the owners. Each is said once."""

from dataclasses import asdict, replace
from datetime import datetime, timedelta

from sqlmodel import Session

from denizen.core.base.message import Message
from denizen.core.base.via import Via
from denizen.core.bot import Bot
from denizen.core.store import backup, state
from denizen.core.store.tables import Job, now
from denizen.core.work import outbox
from denizen.core.work.outbox import Address

HOUR = timedelta(hours=1)


def tell(
    session: Session, bot: Bot, job: Job, message: Message, topic: str | None, text: str
) -> None:
    """Send a notice to a message's author.

    One with a topic is repeated only after an hour in which that topic did not come up.
    """
    mode = bot.surfaces[job.via].mode if job.via in bot.surfaces else None
    if message.author != "person" or not message.addressed:
        return
    if may_be_answered(session, bot, job.via, message):
        return
    if topic is None or mode == "chat" or is_news(session, bot, f"told:{topic}:{message.account}"):
        outbox.stage(session, bot, Address.of(job, message), text)


def may_be_answered(session: Session, bot: Bot, via: Via, message: Message) -> bool:
    """Tell whether a live message predates a restore, and so may have had its answer."""
    live = via in bot.surfaces and bot.surfaces[via].mode == "live"
    return live and backup.may_be_answered(session, message.time)


def alert(session: Session, bot: Bot, topic: str, text: str) -> bool:
    """Send an alert to the owners, unless they were just told of it, and tell whether it went.

    One that reached nobody stays news, so a lasting trouble is told once it can be.
    """
    news = bool(outbox.owners_rooms(session, bot)) and is_news(session, bot, f"alerted:{topic}")
    if news:
        outbox.write_to_owners(session, bot, text)
    return news


def reach_warning(session: Session, bot: Bot) -> str | None:
    """Return a warning if alerts cannot reach all of the bot's owners, or else None."""
    if not bot.settings.platforms:
        return None
    if not bot.settings.owners:
        return "it has no owners, so alerts go only to this log; add `owners` to its file"
    reached = outbox.owners_rooms(session, bot)
    if missed := [owner for owner in bot.settings.owners if owner not in reached]:
        return f"alerts cannot reach {', '.join(missed)} as it is not running on their platform"
    return None


def note_owners_room(session: Session, bot: Bot, job: Job, message: Message) -> None:
    """Save the room that an owner wrote from, as the address for alerts.

    The route leaves out the message, which may be deleted long before an alert is due.
    """
    if job.via == message.platform and job.via in bot.surfaces:
        route = bot.surfaces[job.via].platform.room_route(message.route)
        address = asdict(replace(Address.of(job, message), route=route))
        state.save(session, bot.name, f"owner-room:{message.account}", address)


def is_news(session: Session, bot: Bot, key: str) -> bool:
    """Note that something came up, and say whether it had not in the hour before."""
    last = state.load(session, bot.name, key)
    state.save(session, bot.name, key, now().isoformat())
    return last is None or now() - datetime.fromisoformat(last) > HOUR
