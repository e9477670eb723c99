"""Tell a person about a limit or an outage, and alert the owners. Each is said once."""

from dataclasses import asdict, replace
from datetime import datetime, timedelta

from sqlmodel import Session

from denizen.core.bot import Bot
from denizen.core.message import Message
from denizen.core.store import state
from denizen.core.store.tables import Job, now
from denizen.core.work import outbox
from denizen.core.work.outbox import Address

HOUR = timedelta(hours=1)


def tell(session: Session, bot: Bot, job: Job, message: Message, topic: str, text: str) -> None:
    """Said again only after an hour in which the topic did not come up."""
    if message.author == "person" and _is_news(session, bot, f"told:{topic}:{message.account}"):
        outbox.stage(session, bot, Address.of(job, message), text)


def alert(session: Session, bot: Bot, topic: str, text: str) -> bool:
    """False if the owners have been told already."""
    news = _is_news(session, bot, f"alerted:{topic}")
    if news:
        write_to_owners(session, bot, text)
    return news


def write_to_owners(session: Session, bot: Bot, text: str, about: str | None = None) -> None:
    """Reaches each owner in the DM where they last wrote to the bot."""
    for owner in bot.settings.owners:
        saved = state.load(session, bot.name, f"owner-room:{owner}")
        if saved and saved["via"] in bot.surfaces:
            outbox.stage(session, bot, replace(Address(**saved), account=about), text, "notice")


def note_owners_room(session: Session, bot: Bot, job: Job, message: Message) -> None:
    if job.via == message.platform:
        address = asdict(Address.of(job, message))
        state.save(session, bot.name, f"owner-room:{message.account}", address)


def _is_news(session: Session, bot: Bot, key: str) -> bool:
    last = state.load(session, bot.name, key)
    state.save(session, bot.name, key, now().isoformat())
    return last is None or now() - datetime.fromisoformat(last) > HOUR
