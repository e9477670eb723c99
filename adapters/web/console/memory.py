"""Blocks and the archive, as the operator or any one room sees them."""

from dataclasses import replace
from urllib.parse import unquote

from fastapi import APIRouter, HTTPException
from pydantic import Field
from sqlmodel import Session, col, delete, exists, select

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
)
from denizen.adapters.web.surface import running_bot
from denizen.core.app.service import Service
from denizen.core.audience import EVERYTHING, PUBLIC, Reader, community_in, community_scope
from denizen.core.base.errors import OperatorError
from denizen.core.base.secrets import redact
from denizen.core.bot import Bot
from denizen.core.memory import archive, editing, emotion, erasure, people, rewriting
from denizen.core.memory.blocks import Block, load_blocks
from denizen.core.memory.rewriting import Author
from denizen.core.search.hybrid import Query, search
from denizen.core.search.tags import tags_of
from denizen.core.store.tables import Conversation, Entry, Line, Supersession, Tag, now

_MOST_ROOMS = 200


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
    return routes


def _block_routes(routes: APIRouter, service: Service) -> None:
    db = service.runtime.db

    @routes.get("/blocks")
    async def blocks(bot: str, person: Short = "", view: Scope | None = None) -> Data:
        return await db.read(_view, running_bot(service, bot), person, view)

    @routes.post("/blocks/{label}/lines", status_code=204)
    async def add_line(bot: str, label: str, body: NewLine, person: Short = "") -> None:
        await db.write(_add, running_bot(service, bot), label, person, body)

    @routes.put("/lines/{number}", status_code=204)
    async def edit_line(bot: str, number: Number, body: NewLine) -> None:
        """Empty text removes the line, and a rollback can bring it back."""
        await db.write(_edit, running_bot(service, bot), number, body)

    @routes.get("/lines/{number}/sources")
    async def sources(bot: str, number: Number) -> list[Data]:
        return await db.read(_sources, running_bot(service, bot), number)

    @routes.get("/blocks/{label}/history")
    async def history(bot: str, label: str, person: Short = "", cursor: Cursor = LAST) -> Data:
        return await db.read(_history, running_bot(service, bot), label, person, cursor)

    @routes.post("/blocks/{label}/rollback", status_code=204)
    async def roll_back(bot: str, label: str, body: Rollback, person: Short = "") -> None:
        await db.write(_roll_back, running_bot(service, bot), label, person, body.change)


def _archive_routes(routes: APIRouter, service: Service) -> None:
    db = service.runtime.db

    @routes.get("/passages")
    async def passages(
        bot: str, q: Short = "", tag: Short = "", view: Scope | None = None, cursor: Cursor = LAST
    ) -> Data:
        found, tags = running_bot(service, bot), archive.clean_tags([tag])
        reader = await db.read(_reader, found, view)
        if not q.strip():
            return await db.read(_newest, found, reader, tags, cursor)
        hits = await search(found.index, found.name, reader, Query(q, PAGE, "passage", tags))
        return {"items": [said(hit.entry) | {"tags": hit.tags} for hit in hits], "next": None}

    @routes.post("/passages", status_code=204)
    async def add_passage(bot: str, body: NewPassage) -> None:
        if not body.text.strip():
            raise OperatorError("a passage needs some text")
        passage = archive.Passage(body.text.strip(), archive.clean_tags(body.tags))
        await db.write(
            archive.insert, running_bot(service, bot).name, passage, Author(body.audience)
        )

    @routes.put("/passages/{number}/tags", status_code=204)
    async def retag(bot: str, number: Number, body: Tags) -> None:
        await db.write(_retag, running_bot(service, bot), number, body.tags)

    @routes.delete("/passages/{number}", status_code=204)
    async def erase(bot: str, number: Number) -> None:
        await db.write(_erase, running_bot(service, bot), number)


def blocks_for(session: Session, bot: Bot, person: str, reader: Reader | None = None) -> list[Data]:
    """With no reader, each line that some audience still sees."""
    blocks = _blocks(session, bot, person, reader)
    feeling = emotion.current(session, bot.name, bot.settings.emotion, now())
    blocks["emotion"] = emotion.with_current_reasons(blocks["emotion"], feeling)
    return [
        {
            "label": label,
            "description": block.spec.description,
            "limit": block.spec.limit,
            "size": len(block.text),
            "personal": block.spec.per_person,
            "mood": f"{feeling.mood} {feeling.intensity}" if label == "emotion" else None,
            "lines": [_line(x) for x in [*block.lines, *([] if reader else block.overflow)]],
        }
        for label, block in blocks.items()
        if person or not block.spec.per_person
    ]


def _line(line: Line) -> Data:
    shown = line.model_dump(mode="json", include={"id", "scope", "origin", "created", "turn_id"})
    return shown | {"text": redact(line.text or "")}


def _reader(session: Session, bot: Bot, view: str | None) -> Reader:
    if view is None or bot.settings.privacy == "open":
        return EVERYTHING
    whose = people.find(session, bot.name, view.removeprefix("private:"))
    reader = Reader.at(view, whose.accounts, whose.communities)
    kind, _, path = view.partition(":")
    if kind == "room" and community_in(view):
        platform, _, room = map(unquote, path.split("/"))
        staff = [one for one in bot.settings.staff_rooms if one.room == f"{platform}:{room}"]
        extra = {community_scope(*key.split(":", 1)) for one in staff for key in one.reads}
        return Reader(frozenset({*(reader.scopes or ()), *extra}))
    return reader


def _view(session: Session, bot: Bot, person: str, view: str | None) -> Data:
    rooms = select(Conversation.scope).where(Conversation.bot == bot.name).distinct()
    rooms = rooms.where(col(Conversation.audience).in_(["community", "restricted"]))
    return {
        "blocks": blocks_for(session, bot, person, _reader(session, bot, view) if view else None),
        "rooms": sorted(session.exec(rooms.limit(_MOST_ROOMS))),
    }


def _accounts(session: Session, bot: Bot, person: str) -> list[str]:
    return [account.key for account in people.linked(session, bot.name, person)]


def _blocks(session: Session, bot: Bot, person: str, reader: Reader | None) -> dict[str, Block]:
    linked = _accounts(session, bot, person)
    return load_blocks(
        session, bot.specs, reader or EVERYTHING, person, linked, operator=not reader
    )


def _block(session: Session, bot: Bot, label: str, person: str, view: str | None = None) -> Block:
    reader = _reader(session, bot, view) if view else None
    block = _blocks(session, bot, person, reader).get(label)
    if block is None:
        raise HTTPException(404, f"{bot.name} has no such block for that audience")
    if block.spec.per_person and not _accounts(session, bot, person):
        raise OperatorError(f"each person has their own '{label}'; choose someone the bot has met")
    return block


def _add(session: Session, bot: Bot, label: str, person: str, new: NewLine) -> None:
    block, text = _block(session, bot, label, person, new.audience), new.text.strip()
    if not text:
        raise OperatorError("there is no text to add")
    if label != "emotion":
        return editing.append(session, block, text, new.audience)
    feeling, author = emotion.named_in(text, bot.settings.emotion), Author(new.audience)
    if feeling is None:
        moods = ", ".join(bot.settings.emotion.moods)
        raise OperatorError(f'write it as "MOOD 0.7: reason", with one of: {moods}')
    emotion.explain(session, block, text.splitlines(), author)
    emotion.record(session, bot.name, feeling, None, author.time)


def _own_line(session: Session, bot: Bot, number: int) -> Line:
    line = session.get(Line, number)
    if line is None or line.text is None or line.home not in {spec.home for spec in bot.specs}:
        raise HTTPException(404, f"{bot.name} has no line {number}")
    return line


def _edit(session: Session, bot: Bot, number: int, new: NewLine) -> None:
    line, text = _own_line(session, bot, number), new.text.strip()
    if line.origin == "file":
        raise OperatorError("that line comes from a config file; change it there")
    block = _block(session, bot, line.label, line.subject)
    if line.id not in {one.id for one in [*block.lines, *block.overflow]}:
        raise HTTPException(409, "that line has been replaced meanwhile; reload the page")
    alone = replace(block, lines=[line])
    if not text:
        author = Author(line.scope, conversation_id=line.conversation_id)
        rewriting.retire(session, alone, [line], author)
        return
    if text != (line.text or "").strip():
        editing.replace_text(session, alone, line.text or "", text)
        session.flush()
        # Only the new wording gets the new audience: the old may hold what was just taken out.
        newer = select(Line).join(Supersession, col(Supersession.new_id) == Line.id)
        newer = newer.where(Supersession.old_id == line.id).order_by(col(Line.id).desc())
        line = session.exec(newer).first() or line
    if new.audience != line.scope:
        editing.set_audience(session, line, new.audience)


def _sources(session: Session, bot: Bot, number: int) -> list[Data]:
    ids = rewriting.sources_of(session, [_own_line(session, bot, number).id])
    query = select(Entry).where(col(Entry.id).in_(ids)).order_by(col(Entry.id).desc())
    return [said(entry) for entry in session.exec(query.limit(PAGE))]


def _history(session: Session, bot: Bot, label: str, person: str, before: int) -> Data:
    def show(change: editing.Change) -> Data:
        texts = {"added": change.added, "removed": change.removed}
        return vars(change) | {k: [redact(x.text or "") for x in v] for k, v in texts.items()}

    block = _block(session, bot, label, person)
    changes = editing.changes(session, block, _accounts(session, bot, person))
    return page([c for c in reversed(changes) if c.number < before], show, lambda c: c.number)


def _roll_back(session: Session, bot: Bot, label: str, person: str, change: int) -> None:
    block = _block(session, bot, label, person)
    editing.roll_back(session, block, _accounts(session, bot, person), change)


def _newest(session: Session, bot: Bot, reader: Reader, tags: frozenset[str], before: int) -> Data:
    # Passages' ids begin with "p-", so this range of an index holds them and hardly any message.
    archived = select(Entry.id).where(Entry.bot == bot.name, Entry.ref >= "p-", Entry.ref < "p.")
    query = select(Entry).where(col(Entry.id).in_(archived), Entry.id < before, reader.entries())
    query = query.where(Entry.kind == "passage", col(Entry.text).is_not(None))
    for tag in tags:
        query = query.where(exists().where(col(Tag.entry_id) == Entry.id, col(Tag.tag) == tag))
    rows = session.exec(query.order_by(col(Entry.id).desc()).limit(PAGE + 1)).all()
    tagged = tags_of(session, [row.id for row in rows])
    return page(rows, lambda row: said(row) | {"tags": tagged[row.id]}, lambda row: row.id)


def _passage(session: Session, bot: Bot, number: int) -> Entry:
    entry = session.get(Entry, number)
    if entry is None or (entry.bot, entry.kind) != (bot.name, "passage") or entry.text is None:
        raise HTTPException(404, f"{bot.name} has no passage {number}")
    return entry


def _retag(session: Session, bot: Bot, number: int, tags: list[str]) -> None:
    session.exec(delete(Tag).where(col(Tag.entry_id) == _passage(session, bot, number).id))
    session.add_all(Tag(entry_id=number, tag=tag) for tag in archive.clean_tags(tags))


def _erase(session: Session, bot: Bot, number: int) -> None:
    erasure.erase(session, [_passage(session, bot, number).id], [])
