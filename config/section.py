"""The base of every part of the operator's YAML."""

import re
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

# 1.500 is fifteen hundred in much of the world. A price such as 1.875 has no zero at its end.
GROUPED_NUMBER = r"[+-]?[1-9]\d{0,2}\.\d\d0"
NUMBER_ADVICE = "write a plain number, such as 200000 or 2.5, with no thousands separator or unit"


def nearest(word: str, known: list[str]) -> str:
    """Return the end of an error message: the likeliest spelling, or else all known words."""
    matches = get_close_matches(word.lower(), known, n=1)
    if matches:
        return f"did you mean '{matches[0]}'?"
    return f"use one of: {', '.join(known)}" if known else "there are none"


def repeated(names: Iterable[str]) -> str | None:
    """Return the first name that occurs more than once."""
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

    @field_validator("*", mode="before")
    @classmethod
    def _check_number(cls, value: Any, info: ValidationInfo) -> Any:
        """Refuse what pydantic would turn into a number that the operator may not have meant."""
        annotation = cls.model_fields[info.field_name or ""].annotation
        if all(kind in (int, float, type(None)) for kind in get_args(annotation) or [annotation]):
            if isinstance(value, bool):
                raise ValueError("should be a number, and not true or false")
            if re.fullmatch(GROUPED_NUMBER, str(value).strip()):
                raise ValueError(f"the dot could mark thousands or decimals; {NUMBER_ADVICE}")
        return value


def short_for(key: str, section: type[Section]) -> BeforeValidator:
    """Return a validator that lets a bare string stand for a section with only this key."""
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str) else value,
        json_schema_input_type=str | section,
    )
