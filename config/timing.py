"""Cron lines, intervals and time zones, as a bot file or a reminder gives them."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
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
_UTC_OFFSET = re.compile(
    r"(?:UTC|GMT)(?:\s*([-+\u2212\u2013])\s*(\d\d??)(?::?([0-5]\d))?)?", re.IGNORECASE
)
_LARGEST_OFFSET = timedelta(hours=14)
_FORM = "give minute, hour, day, month and weekday, such as '30 7 * * mon-fri'"


def next_cron(line: str, zone: tzinfo, after: datetime) -> datetime:
    """Return the line's first time after `after`, in UTC. Raises ValueError if it names none."""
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


def time_zone(name: str) -> tzinfo:
    """Return the zone with an IANA name, or at an offset such as UTC+7, which is east of UTC.

    This function reads the result's `str()` back as the same zone.
    """
    if found := _UTC_OFFSET.fullmatch(name.strip()):
        sign, hours, minutes = found.groups()
        offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
        if offset > _LARGEST_OFFSET:
            raise ValueError("no time zone is over 14 hours from UTC; check the offset")
        return timezone(offset if sign == "+" else -offset) if offset else UTC
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError, TypeError, RecursionError):
        raise ValueError(
            "unknown time zone; give an IANA name, such as Europe/Lisbon, or an offset like UTC+7"
        ) from None
