"""Who feeds whom. It follows from the bot files alone."""

from collections.abc import Iterator, Mapping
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
    """Kept in the store, so that events wait for a bot whose file is broken, or not yet loaded."""
    accepts = {
        one.event: [one.json_schema, settings.collectors(one.event)] for one in settings.accepts
    }
    state.save(session, bot, _ACCEPTS, accepts or None)


def takers(session: Session, config: Config, event: str) -> list[Taker]:
    published = {bot: state.load(session, bot, _ACCEPTS) or {} for bot in config.bot_names()}
    return [Taker(bot, *accepts[event]) for bot, accepts in published.items() if event in accepts]


def accepting(bots: Mapping[str, BotSettings], event: str) -> list[str]:
    return [name for name, bot in bots.items() if any(one.event == event for one in bot.accepts)]


def fed_by(bots: Mapping[str, BotSettings], name: str) -> Iterator[str]:
    for one in bots[name].returns:
        yield from accepting(bots, one.event)
    yield from (mate.bot for mate in bots[name].team if mate.bot in bots)


def downstream(bots: Mapping[str, BotSettings], name: str) -> list[str]:
    """Every bot that this one feeds, at any remove. It includes itself if they feed it back."""
    found = list(dict.fromkeys(fed_by(bots, name)))
    for other in found:
        found += [one for one in dict.fromkeys(fed_by(bots, other)) if one not in found]
    return found
