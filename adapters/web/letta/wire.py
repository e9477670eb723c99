"""What all of Letta's routes have in common: paths, bodies and pages."""

import json
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, HTTPException, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue

from denizen.core.admin.transfer.agent_file import Part
from denizen.core.base.message import Text, storable
from denizen.core.store.tables import Entry

Json = dict[str, Any]
F = TypeVar("F", bound=Callable[..., Any])


def _storable(value: dict[str, JsonValue]) -> Any:
    return json.loads(storable(json.dumps(value, ensure_ascii=False, allow_nan=False)))


Metadata = Annotated[dict[str, JsonValue], AfterValidator(_storable)]
Tags = Annotated[list[Text], Field(max_length=100)]


class Routes:
    def __init__(self) -> None:
        self.router = APIRouter(prefix="/v1", tags=["letta"])

    def on(self, method: str, path: str) -> Callable[[F], F]:
        """With the last slash and without: a client may not follow a redirect."""

        def add(endpoint: F) -> F:
            for end in ("", "/"):
                self.router.add_api_route(
                    path + end,
                    endpoint,
                    methods=[method],
                    response_model=None,
                    include_in_schema=not end,
                )
            return endpoint

        return add


def not_supported(what: str, status: int = 404) -> HTTPException:
    return HTTPException(status, f"{what} is not supported by Denizen; see docs/letta.md")


class Body(Part):
    """Letta has many settings that mean nothing here. Those that would mislead are refused."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    def refuse(self, *fields: str) -> None:
        for field in fields:
            if (self.model_extra or {}).get(field):
                raise not_supported(f"`{field}`", 400)


class Page(BaseModel):
    """A cursor is a place in an order, so it still works once its item is deleted."""

    after: Text | None = None
    before: Text | None = None
    limit: int = Field(default=100, ge=1, le=10_000)
    order: Literal["asc", "desc"] = "asc"

    def _bounds(self) -> tuple[str | None, str | None]:
        return (self.after, self.before) if self.order == "asc" else (self.before, self.after)

    def of(self, items: Sequence[Json]) -> list[Json]:
        low, high = self._bounds()
        kept = [x for x in items if (not low or x["id"] > low) and (not high or x["id"] < high)]
        kept.sort(key=lambda item: item["id"], reverse=self.order == "desc")
        return kept[-self.limit :] if self.before else kept[: self.limit]

    def bounds_of_entries(self) -> tuple[int, range, bool]:
        """Return the limit, the range of ids, and whether the newest in it are wanted."""
        low, high = self._bounds()
        ids = range(number_in(low) + 1 if low else 0, number_in(high) if high else 2**62)
        return self.limit, ids, (self.order == "asc") == bool(self.before)

    def in_order(self, entries: Sequence[Entry]) -> list[Entry]:
        return sorted(entries, key=lambda entry: entry.id, reverse=self.order == "desc")


Paged = Annotated[Page, Query()]


def number_in(key: str) -> int:
    digits = key.rpartition("-")[2]
    if not (digits.isascii() and digits.isdigit() and len(digits) < 18):
        raise HTTPException(404, f"there is no {key[:100]!r}")
    return int(digits)


def has_tags(item: Json, wanted: Sequence[str], every: bool) -> bool:
    return not wanted or (all if every else any)(tag in item["tags"] for tag in wanted)
