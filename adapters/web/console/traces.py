"""Past turns: what was in the window, why, how two differ, and how one goes when played again."""

import asyncio

from fastapi import APIRouter

from denizen.adapters.web.console.shapes import (
    LAST,
    PAGE,
    Body,
    Cursor,
    Data,
    Number,
    Short,
    page,
)
from denizen.adapters.web.surface import running_bot
from denizen.core.admin import Session, activity
from denizen.core.admin.explain import diff, replay, turns
from denizen.core.admin.explain.why import why
from denizen.core.app.service import Service
from denizen.core.audience import EVERYTHING
from denizen.core.base.errors import OperatorError, Refused, TryLater
from denizen.core.base.secrets import redact
from denizen.core.bot import Bot
from denizen.core.models import tokens

_NOT_IN_WINDOW = ("model", "bot file", "options", *diff.OUTPUT)


class Replay(Body):
    model: Short = ""


def router(service: Service) -> APIRouter:
    routes, db = APIRouter(prefix="/bots/{bot}"), service.runtime.db

    @routes.get("/turns")
    async def list_turns(bot: str, cursor: Cursor = LAST) -> Data:
        found = await db.read(
            activity.turns, running_bot(service, bot), EVERYTHING, cursor, PAGE + 1
        )
        return page(found, "id")

    @routes.get("/context")
    async def context(bot: str, turn: Short = "") -> Data | None:
        """The first request of a turn, by part; by default of the last reply that has a trace."""
        return await db.read(_context, running_bot(service, bot), turn)

    @routes.get("/why")
    async def explain(bot: str, turn: Short) -> Data:
        return await db.read(_why, running_bot(service, bot).name, turn)

    @routes.get("/diff")
    async def compare(bot: str, first: Short, second: Short) -> Data:
        return await db.read(diff.diff, running_bot(service, bot).name, first, second)

    @routes.post("/turns/{number}/replay")
    async def play_again(bot: str, number: Number, body: Replay) -> Data:
        found, model = running_bot(service, bot), body.model.strip() or None
        file = await asyncio.to_thread(replay.bot_file, found.config, found.name, None, model)
        try:
            (result,) = [x async for x in replay.replay(found.config, found.index, file, [number])]
            return result
        except (Refused, TryLater) as error:
            raise OperatorError(redact(str(error))) from None

    return routes


def _why(session: Session, bot: str, typed: str) -> Data:
    found = why(session, bot, activity.reference_for(session, bot, typed))
    if turn := found["turn"]:
        turn["state"] = activity.reply_state(session, turn["id"])
    return found


def _context(session: Session, bot: Bot, reference: str) -> Data | None:
    ids = (
        [turns.find(session, bot.name, activity.reference_for(session, bot.name, reference)).id]
        if reference
        else turns.latest(session, bot.name, 1)
    )
    if not ids:
        return None
    requests = turns.requests(session, ids[0])
    return {
        "turn": ids[0],
        "window": activity.window_of(session, bot, ids[0]),
        "billed": requests[0]["prompt_tokens"] if requests else 0,
        "parts": [
            {"name": name, "tokens": tokens.count(text), "text": redact(text)}
            for name, text in diff.parts_of(requests).items()
            if name not in _NOT_IN_WINDOW
        ],
    }
