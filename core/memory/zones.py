"""Read and write the line of a person's block that records their time zone.

A zone says roughly where someone lives, so it is a line like any other fact: it has an audience,
they can see it, and it is erased with its source.
"""

import re
from collections.abc import Sequence
from datetime import tzinfo

from denizen.config.timing import time_zone
from denizen.core.memory.wording import clauses, statements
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
_OF_ONESELF = _LEADS_IN.difference(terms("she her he his they their user")).union(
    terms(
        "im we re ve have been just moved relocated to living working work staying from here "
        "currently actually btw fyi ok hi hey please set it remember note that me for by way "
        "yo vivo estoy mi es en eu moro estou meu e em no na je j suis vis habite mon est "
        "ich wohne lebe bin meine ist я живу мой у меня в по"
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


def is_told_in(message: str, zone: tzinfo) -> bool:
    """Tell whether a message gives a zone, or its city, as its author's own."""
    region, _, city = str(zone).replace("_", " ").rpartition("/")
    for clause in clauses(statements(message)):
        if found := _ZONE.search(clause):
            is_it = str(named(found[0])) == str(zone)
        else:
            found = re.search(rf"\b{re.escape(city)}\b", clause, re.I) if region else None
            is_it = found is not None
        if found and is_it and _OF_ONESELF.issuperset(terms(clause[: found.start()])):
            return True
    return False


def of_person(lines: Sequence[str], person: str, *fallbacks: str | None) -> tzinfo | None:
    """Return the zone of the last line that states one, or else the first usable fallback."""
    stated = (stated_in(line, person) for line in reversed(lines))
    return next(filter(None, [*stated, *map(named, fallbacks)]), None)
