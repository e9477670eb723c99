"""What `denizen check` says of the bots together: who feeds whom, and what is left hanging."""

import logging
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from denizen.adapters.terminal.printing import say
from denizen.config import timing, wiring
from denizen.config.bot import BotSettings
from denizen.config.events import Accepted, Schedule
from denizen.config.loader import BotFile, Config
from denizen.config.places import Destination
from denizen.config.section import nearest
from denizen.core.base.errors import OperatorError

log = logging.getLogger(__name__)


def problems(config: Config, file: BotFile) -> list[str]:
    settings, names, found = file.settings, config.bot_names(), []
    for index, mate in enumerate(settings.team):
        if mate.bot not in names:
            problem = f"no bot is named '{mate.bot}'; {nearest(mate.bot, names)}"
            found.append(file.document.error(["team", index], problem))
    posting: dict[str, list[Schedule] | list[Accepted]]
    posting = {"schedules": settings.schedules, "accepts": settings.accepts}
    for key, items in posting.items():
        for index, to in enumerate(one.to for one in items):
            platform = to.platform if isinstance(to, Destination) else None
            if to and (not settings.platforms or platform not in (None, *settings.platforms)):
                problem = f"{file.name} is not on {platform or 'any platform'}; add it to platforms"
                found.append(file.document.error([key, index, "to"], problem))
    return list(map(str, found))


def draw(files: Mapping[str, BotFile]) -> None:
    bots = {name: file.settings for name, file in files.items()}
    if lines := [line for name in bots for line in _lines(bots, name)]:
        say("\n".join(["", "Who feeds whom:", *(f"  {line}" for line in lines)]))
    for file in files.values():
        for warning in _warnings(bots, file):
            log.warning("%s", warning)


def _lines(bots: Mapping[str, BotSettings], name: str) -> Iterator[str]:
    bot = bots[name]
    returned = {one.event for other in bots.values() for one in other.returns}
    if bot.platforms and (bot.returns or bot.team):
        yield f"({', '.join(bot.platforms)}) --message--> {name}"
    for one in bot.accepts:
        if one.event not in returned:
            yield f"(webhook, emit) --{one.event}--> {_taker(bots, name, one.event)}"
    for schedule in bot.schedules:
        yield f"({_when(schedule)}) --{schedule.name}--> {name}{_posts(schedule)}"
    for event in (one.event for one in bot.returns):
        takers = [_taker(bots, other, event) for other in wiring.accepting(bots, event)]
        yield from (f"{name} --{event}--> {taker}" for taker in takers or ["nobody"])
    yield from (f"{name} <--asks--> {mate.bot}" for mate in bot.team)


def _taker(bots: Mapping[str, BotSettings], name: str, event: str) -> str:
    if collectors := bots[name].collectors(event):
        return f"{name}, kept for {' and '.join(collectors)}"
    return name + _posts(next(one for one in bots[name].accepts if one.event == event))


def _posts(one: Schedule | Accepted) -> str:
    if isinstance(one.to, Destination):
        return f", which posts to {one.to.room or one.to.person}"
    return ", which posts to its source" if one.to else ""


def _when(schedule: Schedule) -> str:
    if not schedule.cron:
        return f"every {schedule.every}"
    zone = timing.time_zone(schedule.timezone)
    due = timing.next_cron(schedule.cron, zone, datetime.now(UTC)).astimezone(zone)
    return f"{schedule.cron} {schedule.timezone}, next {due:%a %Y-%m-%d %H:%M}"


def _warnings(bots: Mapping[str, BotSettings], file: BotFile) -> Iterator[OperatorError]:
    bot, error = file.settings, file.document.error
    accepted = sorted({one.event for other in bots.values() for one in other.accepts})
    for index, one in enumerate(bot.returns):
        if not wiring.accepting(bots, one.event):
            hint = f"; {nearest(one.event, accepted)}" if accepted else ""
            yield error(["returns", index], f"no bot accepts '{one.event}', so it is dropped{hint}")
    for other in dict.fromkeys(wiring.fed_by(bots, file.name)):
        if bot.privacy != "open" and bots[other].privacy == "open":
            problem = f"{other} has privacy: open, so it may tell anyone what {file.name} sends it"
            yield error(["returns" if bot.returns else "team"], problem)
