"""Blocks, the archive, digests and reflection, as the operator or any one room sees them."""

from fastapi import APIRouter
from pydantic import Field

from denizen.adapters.web.console.shapes import (
    LAST,
    PAGE,
    Body,
    Cursor,
    Data,
    Long,
    Number,
    Scope,
    Short,
    page,
    said,
    tagged,
)
from denizen.adapters.web.surface import running_bot
from denizen.core.admin import Session, blocks, items, learned, passages, reading
from denizen.core.app.service import Service
from denizen.core.audience import EVERYTHING, PUBLIC, Reader
from denizen.core.base.secrets import redact
from denizen.core.bot import Bot
from denizen.core.memory.archive import Passage, clean_tags
from denizen.core.memory.blocks import Block
from denizen.core.memory.rewriting import Author
from denizen.core.search.hybrid import Query, search
from denizen.core.store.tables import Line

_MOST_PEOPLE = 100


class NewLine(Body):
    text: Long
    audience: Scope = PUBLIC


class Rollback(Body):
    change: int = Field(ge=0, le=LAST)


class Tags(Body):
    tags: list[Short] = Field(default_factory=list, max_length=50)


class NewPassage(NewLine, Tags):
    pass


def router(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/bots/{bot}")
    _block_routes(routes, service)
    _archive_routes(routes, service)
    _learned_routes(routes, service)
    return routes


def _block_routes(routes: APIRouter, service: Service) -> None:
    db = service.runtime.db

    @routes.get("/blocks")
    async def list_blocks(
        bot: str, person: Short = "", view: Scope | None = None, cursor: Short = ""
    ) -> Data:
        """With a view and no person, the people whose lines it can read follow, in pages."""
        return await db.read(_view, running_bot(service, bot), person, view, cursor)

    @routes.post("/blocks/{label:path}/lines", status_code=204)
    async def add_line(bot: str, label: str, body: NewLine, person: Short = "") -> None:
        found = running_bot(service, bot)
        await db.write(blocks.write, found, label, person, body.text, body.audience, append=True)

    @routes.put("/lines/{number}", status_code=204)
    async def edit_line(bot: str, number: Number, body: NewLine) -> None:
        """Empty text removes the line, and a rollback can bring it back."""
        await db.write(_edit, running_bot(service, bot), number, body)

    @routes.get("/lines/{number}/sources")
    async def sources(bot: str, number: Number) -> list[Data]:
        return await db.read(_sources, running_bot(service, bot), number)

    @routes.get("/blocks/{label:path}/history")
    async def history(bot: str, label: str, person: Short = "", cursor: Cursor = LAST) -> Data:
        return await db.read(_history, running_bot(service, bot), label, person, cursor)

    @routes.post("/blocks/{label:path}/rollback", status_code=204)
    async def roll_back(bot: str, label: str, body: Rollback, person: Short = "") -> None:
        await db.write(blocks.roll_back, running_bot(service, bot), label, person, body.change)


def _archive_routes(routes: APIRouter, service: Service) -> None:
    db = service.runtime.db

    @routes.get("/passages")
    async def list_passages(
        bot: str, q: Short = "", tag: Short = "", view: Scope | None = None, cursor: Cursor = LAST
    ) -> Data:
        found, tags = running_bot(service, bot), clean_tags([tag])
        reader = await db.read(reading.reader_for, found, view)
        if not q.strip():
            return await db.read(_newest, found, reader, tag, cursor)
        hits = await search(found.index, found.name, reader, Query(q, PAGE, "passage", tags))
        return {"items": [tagged(hit) for hit in hits], "next": None}

    @routes.post("/passages", status_code=204)
    async def add_passage(bot: str, body: NewPassage) -> None:
        passage = Passage(body.text.strip(), clean_tags(body.tags))
        await db.write(passages.add, running_bot(service, bot), passage, Author(body.audience))

    @routes.put("/passages/{number}/tags", status_code=204)
    async def retag(bot: str, number: Number, body: Tags) -> None:
        await db.write(passages.retag, running_bot(service, bot), EVERYTHING, number, body.tags)

    @routes.delete("/passages/{number}", status_code=204)
    async def erase(bot: str, number: Number) -> None:
        await db.write(passages.erase, running_bot(service, bot), EVERYTHING, number)


def _learned_routes(routes: APIRouter, service: Service) -> None:
    db = service.runtime.db

    @routes.get("/digests")
    async def list_digests(bot: str, view: Scope | None = None, cursor: Cursor = 0) -> Data:
        return await db.read(_digests, running_bot(service, bot), view, cursor)

    @routes.get("/reflection")
    async def list_reflected(bot: str, view: Scope | None = None, cursor: Cursor = LAST) -> Data:
        return await db.read(_reflected, running_bot(service, bot), view, cursor)

    @routes.delete("/reflection/{number}", status_code=204)
    async def undo_reflected(bot: str, number: Number) -> None:
        await db.write(learned.undo, running_bot(service, bot), EVERYTHING, number)


def shown_blocks(session: Session, bot: Bot, person: str, view: str | Reader | None) -> list[Data]:
    """Describe the blocks as one audience sees them, or else as the operator does."""
    feeling = blocks.mood(session, bot)
    return [
        _block(block, with_overflow=view is None)
        | {"mood": f"{feeling.mood} {feeling.intensity}" if label == "emotion" else None}
        for label, block in blocks.load(session, bot, person, view).items()
    ]


def _block(block: Block, with_overflow: bool = False) -> Data:
    return {
        "label": block.spec.label,
        "description": block.spec.description,
        "limit": block.spec.limit,
        "size": len(block.text),
        "personal": block.spec.per_person,
        "person": block.subject,
        "mood": None,
        "lines": [_line(line) for line in block.lines + block.overflow * with_overflow],
    }


def _line(line: Line) -> Data:
    fields = {"id", "label", "scope", "origin", "role", "account", "name", "created", "turn_id"}
    shown = line.model_dump(mode="json", include=fields)
    return shown | {"text": redact(line.text or ""), "said": line.told_at}


def _digests(session: Session, bot: Bot, view: str | None, skip: int) -> Data:
    found = learned.digests(session, bot, reading.reader_for(session, bot, view), skip, PAGE + 1)
    return {"items": [*map(said, found[:PAGE])], "next": skip + PAGE if found[PAGE:] else None}


def _reflected(session: Session, bot: Bot, view: str | None, before: int) -> Data:
    reader = reading.reader_for(session, bot, view)
    rows = [
        _line(one.line) | {"replaced": [*map(_line, one.replaced)], "current": one.is_current}
        for one in learned.reflected(session, bot, reader, before, PAGE + 1)
    ]
    return page(rows, "id")


def _view(session: Session, bot: Bot, person: str, view: str | None, after: str) -> Data:
    shown = [] if after else shown_blocks(session, bot, person, view)
    others = (
        blocks.of_people(session, bot, view, after, _MOST_PEOPLE) if view and not person else {}
    )
    return {
        "blocks": shown + [_block(block) for theirs in others.values() for block in theirs],
        "view": view,
        "rooms": blocks.rooms(session, bot),
        "next": [*others][-1] if len(others) == _MOST_PEOPLE else None,
    }


def _edit(session: Session, bot: Bot, number: int, new: NewLine) -> None:
    line = items.line(session, bot, EVERYTHING, number)
    blocks.edit_line(session, bot, line, new.text, new.audience)


def _sources(session: Session, bot: Bot, number: int) -> list[Data]:
    found = items.sources(session, EVERYTHING, items.line(session, bot, EVERYTHING, number))
    return [said(entry) for entry in found[::-1][:PAGE]]


def _history(session: Session, bot: Bot, label: str, person: str, cursor: int) -> Data:
    """Each change has `before`, the number to roll back to in order to undo it."""
    changes = [one for one in blocks.history(session, bot, label, person) if one.number < cursor]
    rows = []
    for index in reversed(range(len(changes))[-PAGE - 1 :]):
        change, before = changes[index], changes[index - 1].number if index else 0
        lines = {"added": change.added, "removed": change.removed}
        texts = {key: [redact(line.text or "") for line in some] for key, some in lines.items()}
        rows.append(vars(change) | texts | {"before": before})
    return page(rows, "number")


def _newest(session: Session, bot: Bot, reader: Reader, tag: str, before: int) -> Data:
    found = reading.page_of(session, passages.query(bot, reader, tag), PAGE + 1, range(before))
    return page([tagged(hit) for hit in passages.with_tags(session, found)], "id")
