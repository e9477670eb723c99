"""Find people, export what is held on them, forget them, or block them."""

import asyncio
from fnmatch import fnmatchcase

from fastapi import APIRouter, HTTPException, Response
from sqlmodel import Session, col, func, or_, select

from denizen.adapters.web.console import bot_files
from denizen.adapters.web.console.shapes import PAGE, Body, Data, Short, page, said
from denizen.adapters.web.surface import running_bot
from denizen.core.app.service import Service
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot
from denizen.core.memory import erasure, people
from denizen.core.search.tags import tags_of
from denizen.core.store.tables import Account, Entry, Line, Source


class Blocking(Body):
    blocked: bool


def router(service: Service) -> APIRouter:
    routes, db = APIRouter(prefix="/bots/{bot}"), service.runtime.db

    @routes.get("/people")
    async def list_people(bot: str, q: Short = "", cursor: Short = "") -> Data:
        return await db.read(_list, running_bot(service, bot), q.strip(), cursor)

    @routes.get("/person")
    async def person(bot: str, account: Short) -> Data:
        return await db.read(_person, running_bot(service, bot), account)

    @routes.get("/person/export")
    async def export(bot: str, account: Short, response: Response) -> Data:
        response.headers["Content-Disposition"] = 'attachment; filename="person.json"'
        return await db.read(_export, running_bot(service, bot), account)

    @routes.delete("/person")
    async def forget(bot: str, account: Short) -> Data:
        found = running_bot(service, bot)
        await db.read(_linked, found, account)
        return {"erased": await db.write(erasure.forget_person, found.name, account, found.specs)}

    @routes.put("/person/blocked", status_code=204)
    async def block(bot: str, account: Short, body: Blocking) -> None:
        found = running_bot(service, bot)
        keys = [one.key for one in await db.read(_linked, found, account)]
        await asyncio.to_thread(bot_files.set_blocked, found.config, found.name, keys, body.blocked)
        await service.runtime.open_bot(found.name)
        if not body.blocked and any(_is_blocked(found, key) for key in keys):
            raise OperatorError("a pattern in limits.block still matches them; edit the bot's file")

    return routes


def _is_blocked(bot: Bot, key: str) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in bot.settings.limits.block)


def _theirs(bot: Bot, account: Account) -> Data:
    return account.model_dump(exclude={"bot"}) | {"blocked": _is_blocked(bot, account.key)}


def _list(session: Session, bot: Bot, words: str, after: str) -> Data:
    def show(account: Account) -> Data:
        its = [Entry.bot == bot.name, Entry.account == account.key]
        last = select(Entry.time).where(*its).order_by(col(Entry.id).desc()).limit(1)
        kept = select(func.count()).where(*its, col(Entry.text).is_not(None))
        figures = {"last": session.exec(last).first(), "entries": session.exec(kept).one()}
        return _theirs(bot, account) | figures

    query = select(Account).where(Account.bot == bot.name, Account.key > after)
    if words:
        columns = (col(Account.key), col(Account.name))
        query = query.where(or_(*(c.icontains(words, autoescape=True) for c in columns)))
    rows = session.exec(query.order_by(Account.key).limit(PAGE + 1)).all()
    return page(rows, show, lambda account: account.key)


def _linked(session: Session, bot: Bot, key: str) -> list[Account]:
    if linked := people.linked(session, bot.name, key):
        return linked
    raise HTTPException(404, f"{bot.name} has not met that person")


def _entries(session: Session, bot: Bot, linked: list[Account], most: int | None) -> list[Entry]:
    query = select(Entry).where(Entry.bot == bot.name, col(Entry.text).is_not(None))
    query = query.order_by(col(Entry.id).desc()).limit(most)
    rows = [row for one in linked for row in session.exec(query.where(Entry.account == one.key))]
    return sorted(rows, key=lambda row: -row.id)[:most]


def _person(session: Session, bot: Bot, key: str) -> Data:
    linked = _linked(session, bot, key)
    return {
        "accounts": [_theirs(bot, account) for account in linked],
        "latest": [said(entry) for entry in _entries(session, bot, linked, PAGE)],
    }


def _export(session: Session, bot: Bot, key: str) -> Data:
    """Their messages, the replies to them, their blocks, and lines that came from their words."""
    linked = _linked(session, bot, key)
    keys, entries = [account.key for account in linked], _entries(session, bot, linked, None)
    derived = select(Source.line_id).join(Entry, col(Entry.id) == Source.message_id)
    derived = derived.where(Entry.bot == bot.name, col(Entry.account).in_(keys))
    lines = select(Line).where(
        col(Line.home).in_({spec.home for spec in bot.specs}),
        col(Line.text).is_not(None),
        or_(col(Line.subject).in_(keys), col(Line.id).in_(derived)),
    )
    lines = lines.order_by(col(Line.id))
    passages = [entry for entry in entries if entry.kind == "passage"]
    tags = tags_of(session, [entry.id for entry in passages])
    fields = {"label", "subject", "text", "scope", "origin", "created"}
    return {
        "bot": bot.name,
        "accounts": [_theirs(bot, account) for account in linked],
        "messages": [said(entry) for entry in reversed(entries) if entry.kind != "passage"],
        "passages": [said(entry) | {"tags": tags[entry.id]} for entry in passages],
        "lines": [line.model_dump(include=fields) for line in session.exec(lines)],
    }
