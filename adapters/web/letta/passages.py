"""An agent's archive, as far as its caller may read it."""

from typing import Annotated, Literal

from fastapi import Query
from pydantic import BaseModel, Field

from denizen.adapters.web.letta.roster import Roster
from denizen.adapters.web.letta.wire import Json, Page, Routes, number_in
from denizen.core.admin import Session, passages, reading
from denizen.core.admin.transfer import caller
from denizen.core.admin.transfer.agent_file import Part, Time
from denizen.core.admin.transfer.letta_blocks import PRIVATE, Tags
from denizen.core.base.message import Text
from denizen.core.bot import Bot
from denizen.core.memory import archive
from denizen.core.memory.rewriting import Author
from denizen.core.search import hybrid
from denizen.core.store.tables import now

_ARCHIVE = "/agents/{agent_id}/archival-memory"


class NewPassage(Part):
    text: Text = Field(pattern=r"\S", max_length=100_000)
    tags: Tags = Field(default_factory=list)
    created_at: Time | None = None


class PassagePage(Page):
    ascending: bool = True
    search: Text = Field(default="", max_length=2000)


class Search(BaseModel):
    query: Text = Field(default="", max_length=10_000)
    tags: Tags = Field(default_factory=list)
    tag_match_mode: Literal["any", "all"] = "any"
    top_k: int = Field(default=10, ge=1, le=1000)
    start_datetime: Time | None = None
    end_datetime: Time | None = None


def add_routes(routes: Routes, roster: Roster) -> None:
    @routes.on("POST", _ARCHIVE)
    async def create_passage(agent_id: str, new: NewPassage) -> list[Json]:
        passage = archive.Passage(new.text, archive.clean_tags(new.tags), new.created_at or now())
        author = Author(PRIVATE, account=caller.CALLER)
        return [_shown(await roster.db.write(passages.add, roster.bot(agent_id), passage, author))]

    @routes.on("GET", _ARCHIVE)
    async def list_passages(agent_id: str, page: Annotated[PassagePage, Query()]) -> list[Json]:
        page.order = page.order if page.ascending else "desc"
        return await roster.db.read(_listed, roster.bot(agent_id), page)

    @routes.on("GET", _ARCHIVE + "/search")
    async def search_passages(agent_id: str, search: Annotated[Search, Query()]) -> Json:
        bot = roster.bot(agent_id)
        query = hybrid.Query(
            search.query,
            search.top_k,
            kind="passage",
            tags=archive.clean_tags(search.tags),
            all_tags=search.tag_match_mode == "all",
            start=search.start_datetime,
            end=search.end_datetime,
        )
        hits = await hybrid.search(
            bot.index, bot.name, await bot.db.read(caller.reader, bot), query
        )
        results = [
            {
                "id": f"passage-{hit.entry.id}",
                "content": hit.entry.text,
                "timestamp": hit.entry.time,
                "tags": hit.tags,
            }
            for hit in hits
        ]
        return {"count": len(results), "results": results}

    @routes.on("DELETE", _ARCHIVE + "/{passage_id}")
    async def delete_passage(agent_id: str, passage_id: str) -> Json:
        bot = roster.bot(agent_id)
        reader = await bot.db.read(caller.reader, bot)
        await bot.db.write(passages.erase, bot, reader, number_in(passage_id))
        return {"message": "the passage was deleted"}


def _listed(session: Session, bot: Bot, page: PassagePage) -> list[Json]:
    query = passages.query(bot, caller.reader(session, bot), words=page.search)
    found = page.in_order(reading.page_of(session, query, *page.bounds_of_entries()))
    return [_shown(hit) for hit in passages.with_tags(session, found)]


def _shown(hit: hybrid.Hit) -> Json:
    entry = hit.entry
    return {
        "id": f"passage-{entry.id}",
        "text": entry.text,
        "tags": hit.tags,
        "created_at": entry.time,
    }
