"""Check an event's data against a schema, in words that a model or a sender can act on."""

import json
from collections.abc import Iterable
from itertools import islice
from typing import Any

from denizen.core.base.message import storable

MOST_CHARACTERS = 16_000
_DEEPEST = 20


class Invalid(ValueError):
    """Data does not fit. The message may quote it, so it is for the sender and not a log."""


def parse(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Invalid('the data is not JSON; send an object, such as {"text": "hello"}') from None


def checked(data: Any, schemas: Iterable[dict[str, Any]]) -> str:
    """Return the data as it is stored, or raise `Invalid` if it does not fit every schema."""
    from jsonschema import Draft202012Validator as Validator  # slow to import
    from referencing import Registry

    if not isinstance(data, dict):
        raise Invalid("the data must be a JSON object")
    if _is_deeper(data, _DEEPEST):
        raise Invalid(f"the data is nested over {_DEEPEST} deep")
    try:
        text = storable(json.dumps(data, ensure_ascii=False, allow_nan=False))
    except ValueError:
        raise Invalid("the data holds a number that JSON lacks, such as NaN") from None
    if len(text) > MOST_CHARACTERS:
        raise Invalid(f"the data has {len(text):,} characters, and {MOST_CHARACTERS:,} is the most")
    for schema in schemas:
        # With a registry of its own, it fetches nothing.
        validator = Validator(schema, registry=Registry(), format_checker=Validator.FORMAT_CHECKER)
        try:
            errors = list(islice(validator.iter_errors(data), 5))
        except (OverflowError, RecursionError):
            raise Invalid(
                "a number is too large to check, or the schema refers to itself"
            ) from None
        if errors:
            raise Invalid("; ".join(f"{e.json_path[:80]}: {_short(e.message)}" for e in errors))
    return text


def _short(message: str) -> str:
    """Shorten an error in the middle, keeping the value at its start and the rule at its end."""
    return message if len(message) <= 240 else f"{message[:80]} … {message[-160:]}"


def _is_deeper(value: Any, levels: int) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels < 0 or any(_is_deeper(item, levels - 1) for item in items)
