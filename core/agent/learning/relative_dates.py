"""Turn English words such as "tomorrow" into the date that they meant when they were said."""

import calendar
import re
from datetime import date, timedelta
from functools import partial

_DAYS_AWAY = {
    "the day after tomorrow": 2,
    "the day before yesterday": -2,
    "tomorrow": 1,
    "yesterday": -1,
    "last night": -1,
    "today": 0,
    "tonight": 0,
}
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_RELATIVE = re.compile(
    rf"\b(?:(?P<day>(?a:{'|'.join(_DAYS_AWAY)}))"
    rf"|(?a:(?P<way>next|last|this) (?P<unit>week|month|year|{'|'.join(_WEEKDAYS)})))"
    r"\b(?!['’]| of\b)",
    re.IGNORECASE,
)
_HAS_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def with_real_dates(text: str, said_on: date) -> str:
    """Put a date in place of each such word, unless the text has a date already."""
    return text if _HAS_DATE.search(text) else _RELATIVE.sub(partial(_real, said_on), text)


def gloss(text: str, said_on: date) -> str:
    """Explain the first such word of a text that means another day, or return "" if none does."""
    for match in _RELATIVE.finditer(text):
        meant = _real(said_on, match)
        if meant not in (match[0], f"on {said_on}"):
            return f'"{match[0].lower()}" = {meant.partition(" ")[2]}'
    return ""


def _real(said_on: date, match: re.Match[str]) -> str:
    if match[0].istitle() and match.start():  # part of a name, as in "USA Today"
        return match[0]
    if match["day"]:
        return f"on {said_on + timedelta(_DAYS_AWAY[match['day'].lower()])}"
    step = {"last": -1, "this": 0, "next": 1}[match["way"].lower()]
    unit = match["unit"].lower()
    if unit == "year":
        return f"in {said_on.year + step}"
    if unit == "month":
        year, month = divmod(said_on.year * 12 + said_on.month - 1 + step, 12)
        return f"in {calendar.month_name[month + 1]} {year}"
    if unit == "week":
        return f"in the week of {said_on + timedelta(7 * step - said_on.weekday())}"
    ahead = (_WEEKDAYS.index(unit) - said_on.weekday()) % 7
    days = {-1: ahead - 7, 0: ahead, 1: ahead or 7}[step]
    return f"on {match['unit']} {said_on + timedelta(days)}"
