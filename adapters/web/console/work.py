"""Held replies and tool calls, and work that is parked or waiting."""

from typing import Literal

from fastapi import APIRouter

from denizen.adapters.web.console.shapes import PAGE, Cursor, Data, Number, page
from denizen.adapters.web.surface import running_bot
from denizen.core.admin import Session, jobs
from denizen.core.app.service import Service


def router(service: Service) -> APIRouter:
    routes, db = APIRouter(prefix="/bots/{bot}"), service.runtime.db

    @routes.get("/work")
    async def list_work(
        bot: str, state: Literal["held", "parked", "waiting"], cursor: Cursor = 0
    ) -> Data:
        return await db.read(_list, running_bot(service, bot).name, state, cursor)

    @routes.post("/work/{number}/{act}", status_code=204)
    async def decide(
        bot: str,
        number: Number,
        act: Literal["approve", "reject", "retry", "drop"],
        call: Cursor | None = None,
    ) -> None:
        await db.write(jobs.act, act, [number], running_bot(service, bot).name, call)
        service.runtime.worker.wake()

    return routes


def _list(session: Session, bot: str, state: str, after: int) -> Data:
    found = jobs.in_state(session, bot, state, after, PAGE + 1)
    return page([jobs.describe(session, job) for job in found], "id")
