"""What the console's routes take and give in common."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

from fastapi import Path, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from denizen.core.base.message import storable
from denizen.core.store.tables import Entry

T = TypeVar("T")
Data = dict[str, Any]
PAGE = 30
LAST = 2**53 - 1
"""The greatest whole number that a browser holds exactly."""
SCOPE = r"public|community:[^/]+/[^/]+|room:[^/]+/[^/]*/[^/]+|private:[^:]+:.+"

Number = Annotated[int, Path(ge=0, le=LAST)]
Cursor = Annotated[int, Query(ge=0, le=LAST)]
Short = Annotated[str, Field(max_length=500), AfterValidator(storable)]
Long = Annotated[str, Field(max_length=100_000), AfterValidator(storable)]
Scope = Annotated[str, Field(max_length=500, pattern=f"^({SCOPE})$"), AfterValidator(storable)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


def page(rows: Sequence[T], show: Callable[[T], Data], cursor: Callable[[T], object]) -> Data:
    """Ask for one row more than `PAGE`, which tells whether another page follows."""
    more = len(rows) > PAGE
    return {
        "items": [show(row) for row in rows[:PAGE]],
        "next": cursor(rows[PAGE - 1]) if more else None,
    }


def said(entry: Entry) -> Data:
    fields = {"id", "ref", "author", "account", "name", "text", "scope", "time", "turn_id"}
    return entry.model_dump(mode="json", include=fields)
