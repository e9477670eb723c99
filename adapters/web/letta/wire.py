"""What all of Letta's routes have in common: paths and pages."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field

from denizen.core.admin.transfer.letta_blocks import Tags
from denizen.core.admin.transfer.letta_files import Unsupported
from denizen.core.base.message import Text
from denizen.core.store.tables import Entry

Json = dict[str, Any]
F = TypeVar("F", bound=Callable[..., Any])


class Routes:
    def __init__(self) -> None:
        self.router = APIRouter(prefix="/v1", tags=["letta"])

    def on(self, method: str, path: str) -> Callable[[F], F]:
        """Add a route with its last slash and without, as a client may follow no redirect."""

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


def no_route(what: str) -> HTTPException:
    return HTTPException(404, str(Unsupported(what)))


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


class TaggedPage(Page):
    tags: Tags = Field(default_factory=list)
    match_all_tags: bool = False

    def has_tags(self, item: Json) -> bool:
        wanted = all if self.match_all_tags else any
        return not self.tags or wanted(tag in item["tags"] for tag in self.tags)


Paged = Annotated[Page, Query()]


def number_in(key: str) -> int:
    digits = key.rpartition("-")[2]
    if not (digits.isascii() and digits.isdigit() and len(digits) < 18):
        raise HTTPException(404, f"there is no {key[:100]!r}")
    return int(digits)
