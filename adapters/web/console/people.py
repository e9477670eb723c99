"""Find people, export what is held on them, forget them, undo their teaching, or block them."""

import asyncio
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import AfterValidator

from denizen.adapters.web.console.shapes import PAGE, Body, Data, Short, page, said, tagged
from denizen.adapters.web.surface import running_bot
from denizen.core.admin import Session, bot_editing, passages, people, reading, undoing
from denizen.core.app.service import Service
from denizen.core.audience import EVERYTHING, private_scope
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import in_utc
from denizen.core.bot import Bot
from denizen.core.memory import notes
from denizen.core.store.tables import Account

_MOST_NOTES = 100
Since = Annotated[datetime, AfterValidator(in_utc)] | None


class Blocking(Body):
    blocked: bool


def router(service: Service) -> APIRouter:
    routes, db = APIRouter(prefix="/bots/{bot}"), service.runtime.db

    @routes.get("/people")
    async def list_people(bot: str, q: Short = "", cursor: Short = "") -> Data:
        return await db.read(_list, running_bot(service, bot), q, cursor)

    @routes.get("/person")
    async def person(bot: str, account: Short) -> Data:
        return await db.read(_person, running_bot(service, bot), account)

    @routes.get("/person/export")
    async def export(bot: str, account: Short, response: Response) -> Data:
        response.headers["Content-Disposition"] = 'attachment; filename="person.json"'
        return await db.read(_export, running_bot(service, bot), account)

    @routes.delete("/person")
    async def forget(bot: str, account: Short) -> Data:
        return {"erased": await people.forget(running_bot(service, bot), account)}

    @routes.get("/person/undo")
    async def preview_undo(bot: str, account: Short, since: Since = None) -> undoing.Undone:
        return await db.read(undoing.preview, running_bot(service, bot), account, since)

    @routes.post("/person/undo")
    async def undo(bot: str, account: Short, since: Since = None) -> undoing.Undone:
        return await db.write(undoing.undo, running_bot(service, bot), account, since)

    @routes.put("/person/blocked", status_code=204)
    async def block(bot: str, account: Short, body: Blocking) -> None:
        found = running_bot(service, bot)
        keys = [one.key for one in await db.read(people.accounts_of, found, account)]
        await asyncio.to_thread(
            bot_editing.set_blocked, found.config, found.name, keys, body.blocked
        )
        await service.runtime.open_bot(found.name)
        if not body.blocked and any(people.is_blocked(found, key) for key in keys):
            raise OperatorError("a pattern in limits.block still matches them; edit the bot's file")

    return routes


def _theirs(bot: Bot, account: Account) -> Data:
    return account.model_dump(exclude={"bot"}) | {"blocked": people.is_blocked(bot, account.key)}


def _list(session: Session, bot: Bot, words: str, after: str) -> Data:
    rows = []
    for account in people.search(session, bot, words, after, PAGE + 1):
        last, entries = people.activity(session, bot, account.key)
        rows.append(_theirs(bot, account) | {"last": last, "entries": entries})
    return page(rows, "key")


def _person(session: Session, bot: Bot, key: str) -> Data:
    linked = people.accounts_of(session, bot, key)
    keys = [account.key for account in linked]
    latest = people.entries_of(session, bot, EVERYTHING, keys, PAGE)
    return {
        "accounts": [_theirs(bot, one) for one in linked],
        "notes": [*map(said, notes.about(session, bot.name, EVERYTHING, keys, _MOST_NOTES)[::-1])],
        "latest": [said(entry) for entry in latest if entry.subject not in keys],
    }


def _export(session: Session, bot: Bot, key: str) -> Data:
    linked = people.accounts_of(session, bot, key)
    keys = [account.key for account in linked]
    # The export is for them, so it leaves out what others said of them out of their hearing.
    hearing = reading.reader_for(session, bot, private_scope(key))
    entries = people.entries_of(session, bot, EVERYTHING, keys)
    entries = [one for one in entries if one.account in keys or hearing.may_read(one.scope)]
    held = passages.with_tags(session, entries)
    fields = {"label", "subject", "text", "scope", "origin", "created"}
    return {
        "bot": bot.name,
        "accounts": [_theirs(bot, account) for account in linked],
        "messages": [said(one.entry) for one in reversed(held) if one.entry.kind != "passage"],
        "passages": [tagged(one) for one in held if one.entry.kind == "passage"],
        "lines": [
            x.model_dump(include=fields) for x in people.lines_of(session, bot, EVERYTHING, keys)
        ],
    }
