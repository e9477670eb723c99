"""Which bots take an event, as each has published it in the store."""

from dataclasses import dataclass
from typing import Any

from sqlmodel import Session

from denizen.config.bot import BotSettings
from denizen.config.loader import Config
from denizen.core.store import state

_ACCEPTS = "accepts"


@dataclass(frozen=True)
class Taker:
    bot: str
    json_schema: dict[str, Any]
    collectors: list[str]


def publish(session: Session, bot: str, settings: BotSettings) -> None:
    """Store what a bot accepts, so that events wait for it while its file is not loaded."""
    accepts = {
        one.event: [one.json_schema, settings.collectors(one.event)] for one in settings.accepts
    }
    state.save(session, bot, _ACCEPTS, accepts or None)


def takers(session: Session, config: Config, event: str) -> list[Taker]:
    published = {bot: state.load(session, bot, _ACCEPTS) or {} for bot in config.bot_names()}
    return [Taker(bot, *accepts[event]) for bot, accepts in published.items() if event in accepts]
