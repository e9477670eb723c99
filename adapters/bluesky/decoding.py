"""Read JSON that holds strangers' records.

A post may carry extra fields nested to any depth. Parsers have a limit, so one such post would
make its whole page of notifications unreadable, poll after poll.
"""

import json
import re
from datetime import datetime
from typing import Any

from denizen.core.base.message import in_utc

DID = re.compile(r"did:[a-z]+:[A-Za-z0-9._:%-]{1,300}")
_MAX_DEPTH = 100
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')


def decode(body: bytes) -> Any:
    try:
        return json.loads(body)
    except RecursionError:
        return json.loads(_shallow(body))


def dig(value: Any, *path: str) -> Any:
    """Return the value at a path of keys in JSON of any shape, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def string(value: Any, *path: str) -> str:
    found = dig(value, *path)
    return found if isinstance(found, str) else ""


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def time_of(text: str) -> datetime | None:
    try:
        return in_utc(datetime.fromisoformat(text))
    except ValueError:
        return None


def stamp(time: datetime) -> str:
    return in_utc(time).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _shallow(body: bytes) -> bytes:
    """Return the same JSON, with null in place of whatever lies too deep."""
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(body):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == _MAX_DEPTH:
                kept.append(body[start : token.start()])
        elif token[0] in (b"]", b"}"):
            if depth == _MAX_DEPTH:
                start = token.end()
            depth -= 1
    return b"null".join([*kept, body[start:]])
