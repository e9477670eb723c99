"""Who feeds whom. It follows from the bot files alone."""

from collections.abc import Iterator, Mapping

from denizen.config.bot import BotSettings


def accepting(bots: Mapping[str, BotSettings], event: str) -> list[str]:
    return [name for name, bot in bots.items() if any(one.event == event for one in bot.accepts)]


def fed_by(bots: Mapping[str, BotSettings], name: str) -> Iterator[str]:
    for one in bots[name].returns:
        yield from accepting(bots, one.event)
    yield from (mate.bot for mate in bots[name].team if mate.bot in bots)


def downstream(bots: Mapping[str, BotSettings], name: str) -> list[str]:
    """Return every bot that this one feeds, directly or not, with itself if they feed it back."""
    found = list(dict.fromkeys(fed_by(bots, name)))
    for other in found:
        found += [one for one in dict.fromkeys(fed_by(bots, other)) if one not in found]
    return found
