"""Cron lines, intervals and time zones, as a bot file or a reminder gives them."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_FORM = "give minute, hour, day, month and weekday, such as '30 7 * * mon-fri'"


def next_cron(line: str, zone: tzinfo, after: datetime) -> datetime:
    """The first time after another, in UTC. Raises ValueError if the line names none."""
    line = _SHORTHANDS.get(line.strip().lower(), line)
    if len(line.split()) != 5:
        raise ValueError(f"a cron line has five fields; {_FORM}")
    try:
        # In the hour that autumn repeats, the first time offered may have passed already.
        for local in CronSim(line, after.astimezone(zone)):
            if (time := local.astimezone(UTC)) > after:
                return time
    except CronSimError as error:
        raise ValueError(f"{str(error).lower()}; {_FORM}") from None
    raise ValueError("this cron line names a day that never comes")


def interval(text: str) -> timedelta:
    if not re.fullmatch(r"(\d{1,5} ?[smhd] ?){1,4}", text):
        raise ValueError("write an interval in s, m, h or d, such as 15m or 1h30m")
    seconds = sum(int(n) * _SECONDS[unit] for n, unit in re.findall(r"(\d+) ?([smhd])", text))
    if seconds < 10:
        raise ValueError("the shortest interval is 10s")
    return timedelta(seconds=seconds)


def time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError, TypeError, RecursionError):
        raise ValueError("unknown time zone; give an IANA name, such as Europe/Lisbon") from None
