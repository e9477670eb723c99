"""Spans of time: given as a filter, or named in an English query."""

import calendar
import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from denizen.core.base.message import in_utc

Span = tuple[datetime, datetime]

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
_DATES = [  # most exact first
    re.compile(rf"\b{pattern}")
    for pattern in (
        rf"{_YEAR}-(?P<month>\d\d)(?:-{_DAY})?",
        rf"(?P<day>\d\d?)\.(?P<month>\d\d?)\.{_YEAR}",
        rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
        rf"{_MONTH},? (?:of )?{_YEAR}",
        rf"(?:in|during|of|last|this|since|early|late|mid)[ -]{_MONTH}",
        rf"(?:in|during|of|since) {_YEAR}",
    )
]
_DAYS_AGO = {
    r"\btoday\b|\bthis morning\b": (0, 0),
    r"\byesterday\b|\blast night\b": (1, 1),
    r"\bthis week\b": (7, 0),
    r"\blast week\b": (14, 3),
    r"\bthis month\b": (31, 0),
    r"\blast month\b": (62, 14),
}
_LATEST = re.compile(
    r"\b(?:current(?:ly)?|now|nowadays|latest|newest|still|final|these days|updated?|ahora|actual"
    r"|agora|atual|maintenant|actuel(?:le)?|jetzt|aktuell\w*|сейчас|теперь)\b|現在|现在|最新"
)
_TIME_WORDS = """
    yesterday today tonight tomorrow ago last next recently since weekend weekends week weeks month
    months year years monday tuesday wednesday thursday friday saturday sunday january february
    march april june july august september october november december
"""
_TELLS_WHEN = frozenset(_TIME_WORDS.split())
_NUMBERED_TIME = re.compile(r"[0-9](?:st|nd|rd|th|am|pm|(?<=1)9\d\d|(?<=2)0\d\d) ")


def asks_for_the_latest(query: str) -> bool:
    return _LATEST.search(query.casefold()) is not None


def tells_when(plain: str) -> bool:
    """Tell whether a text names a time. It must be in the form of `Overlap.plain`."""
    return not _TELLS_WHEN.isdisjoint(plain.split()) or _NUMBERED_TIME.search(plain) is not None


def range_bound(value: str | None, *, end: bool = False, zone: tzinfo = UTC) -> datetime | None:
    """Parse an ISO 8601 date or time, which is in `zone` unless it gives its own offset.

    A bare date at the end of a range includes its whole day.
    """
    if not value:
        return None
    try:
        if len(value) <= len("2026-01-05"):
            parsed = datetime.combine(date.fromisoformat(value), time.max if end else time.min)
        else:
            parsed = datetime.fromisoformat(value)
        return in_utc(parsed if parsed.tzinfo else parsed.replace(tzinfo=zone))
    except (ValueError, OverflowError):
        raise ValueError(
            f"'{value}' is not an ISO 8601 time; write it like 2026-01-05T10:00"
        ) from None


def named_span(query: str, now: datetime) -> Span | None:
    """Return the days that a query names, in the time zone of `now`.

    A date without a year is the last such date.
    """
    query = query.casefold()
    for pattern in _DATES:
        if match := pattern.search(query):
            try:
                parts = match.groupdict()
                span = _span(parts, now.year, now.tzinfo)
                return span if span[0] <= now else _span(parts, now.year - 1, now.tzinfo)
            except ValueError:  # such as 31 February
                return None
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    for phrase, (first, last) in _DAYS_AGO.items():
        if re.search(phrase, query):
            return today - timedelta(first), today - timedelta(last - 1)
    return None


def _span(parts: dict[str, str | None], usual_year: int, zone: tzinfo | None) -> Span:
    year, named = int(parts.get("year") or usual_year), parts.get("month")
    if named is None:
        return datetime(year, 1, 1, tzinfo=zone), datetime(year + 1, 1, 1, tzinfo=zone)
    month = int(named) if named.isdigit() else _MONTHS.split().index(named[:3]) + 1
    start = datetime(year, month, int(parts.get("day") or 1), tzinfo=zone)
    return start, start + timedelta(1 if parts.get("day") else calendar.monthrange(year, month)[1])
