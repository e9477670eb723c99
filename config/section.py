"""The base of every part of the operator's YAML."""

from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic_core import PydanticCustomError


def nearest(word: str, known: list[str]) -> str:
    """The end of an error message: the likeliest spelling, or else all that there are."""
    matches = get_close_matches(word.lower(), known, n=1)
    if matches:
        return f"did you mean '{matches[0]}'?"
    return f"use one of: {', '.join(known)}" if known else "there are none"


def repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


class Section(BaseModel):
    """Refuses unknown keys. A field's docstring is its description in the schema and the docs."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,  # YAML reads an unquoted snowflake as a number
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,  # most are only ever parts of another
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                hint = nearest(str(key), list(cls.model_fields))
                raise PydanticCustomError(
                    "unknown_key", "unknown key '{key}'; {hint}", {"key": str(key), "hint": hint}
                )
        # A key with nothing after it, or whose entries are all commented out, is left unset.
        return {key: value for key, value in data.items() if value is not None}


def short_for(key: str, section: type[Section]) -> BeforeValidator:
    """Lets a bare string stand for a section that has only this key."""
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str) else value,
        json_schema_input_type=str | section,
    )
