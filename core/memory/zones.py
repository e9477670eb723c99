"""Read and write the line of a person's block that records their time zone.

A zone says roughly where someone lives, so it is a line like any other fact: it has an audience,
they can see it, and it is erased with its source.
"""

import re
from collections.abc import Sequence
from datetime import tzinfo

from denizen.config.timing import time_zone
from denizen.core.search.words import terms

_ZONE = re.compile(
    r"\b(?:[A-Z][A-Za-z]+/[A-Z][\w/+-]*\w|(?i:UTC|GMT)(?: ?[+−-] ?\d{1,2}(?::?\d\d)?)?)(?!\w)"
)
# The words that may stand before a person's own zone. "Her brother is in" may not.
_LEADS_IN = frozenset(
    terms(
        "time zone timezone tz local is am are m s in on at the a uses use lives live based now "
        "i my she her he his they their user zona horaria fuseau horaire zeitzone fuso horário "
        "orario часовой пояс"
    )
)


def line_for(name: str) -> str:
    return f"Time zone: {name}"


def named(name: str | None) -> tzinfo | None:
    """Return the zone of an IANA name or a UTC offset, or None if it is neither."""
    try:
        return time_zone(name) if name else None
    except ValueError:
        return None


def stated_in(line: str, person: str = "") -> tzinfo | None:
    """Return the zone that a line gives as the person's own."""
    found = _ZONE.search(line)
    if found is None or not _LEADS_IN.union(terms(person)).issuperset(terms(line[: found.start()])):
        return None
    return named(found[0])


def of_person(lines: Sequence[str], person: str, *fallbacks: str | None) -> tzinfo | None:
    """Return the zone of the last line that states one, or else the first usable fallback."""
    stated = (stated_in(line, person) for line in reversed(lines))
    return next(filter(None, [*stated, *map(named, fallbacks)]), None)
