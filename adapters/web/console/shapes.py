"""What the console's routes take and give in common."""

import re
from typing import Annotated, Any

from fastapi import Path, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from denizen.core.admin.reading import SCOPE
from denizen.core.base.message import storable
from denizen.core.search.hybrid import Hit
from denizen.core.store.tables import Entry

Data = dict[str, Any]
PAGE = 30
LAST = 2**53 - 1
"""The greatest whole number that a browser holds exactly."""

Number = Annotated[int, Path(ge=0, le=LAST)]
Cursor = Annotated[int, Query(ge=0, le=LAST)]
Short = Annotated[str, Field(max_length=500), AfterValidator(storable)]
Long = Annotated[str, Field(max_length=100_000), AfterValidator(storable)]


def _scope(typed: str) -> str:
    kind, colon, rest = (part.strip() for part in storable(typed).partition(":"))
    if not re.fullmatch(SCOPE, scope := f"{kind.lower()}{colon}{rest}"):
        raise ValueError(
            "that is not an audience; write public, community:PLATFORM/ID, "
            "room:PLATFORM/COMMUNITY/ID or private:PLATFORM:USER"
        )
    return scope


Scope = Annotated[
    str,
    Field(max_length=500, json_schema_extra={"pattern": f"^({SCOPE})$"}),
    AfterValidator(_scope),
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


def page(rows: list[Data], cursor: str) -> Data:
    """Make a page of up to `PAGE + 1` rows. The last only tells that another page follows."""
    return {"items": rows[:PAGE], "next": rows[PAGE - 1][cursor] if len(rows) > PAGE else None}


def tagged(hit: Hit) -> Data:
    """Describe a passage, with its tags."""
    return said(hit.entry) | {"tags": hit.tags}


def said(entry: Entry) -> Data:
    """Describe a message or passage."""
    fields = {"id", "ref", "author", "account", "name", "text", "scope", "time", "turn_id"}
    return entry.model_dump(mode="json", include={*fields, "subject"})
