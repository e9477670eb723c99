"""Held replies and tool calls, and work that is parked or waiting."""

from typing import Literal

from fastapi import APIRouter
from sqlmodel import Session, col, select

from denizen.adapters.web.console.shapes import PAGE, Cursor, Data, Number, page
from denizen.adapters.web.surface import running_bot
from denizen.core.admin import brakes
from denizen.core.app.service import Service
from denizen.core.store import tool_calls
from denizen.core.store.tables import Job
from denizen.core.work import outbox

_ACTS = {
    "approve": brakes.approve,
    "reject": brakes.reject,
    "retry": brakes.retry,
    "drop": brakes.drop,
}


def router(service: Service) -> APIRouter:
    routes, db = APIRouter(prefix="/bots/{bot}"), service.runtime.db

    @routes.get("/work")
    async def list_work(
        bot: str, state: Literal["held", "parked", "waiting"], cursor: Cursor = 0
    ) -> Data:
        return await db.read(_list, running_bot(service, bot).name, state, cursor)

    @routes.post("/work/{number}/{act}", status_code=204)
    async def decide(
        bot: str, number: Number, act: Literal["approve", "reject", "retry", "drop"]
    ) -> None:
        await db.write(_ACTS[act], number, running_bot(service, bot).name)
        service.runtime.worker.wake()

    return routes


def _list(session: Session, bot: str, state: str, after: int) -> Data:
    def show(job: Job) -> Data:
        fields = {"id", "kind", "via", "account", "attempts", "reason", "created"}
        asked = [call for call in tool_calls.of_job(session, job.id) if call.state == "asked"]
        return job.model_dump(include=fields) | {
            "message": job.payload.get("text", ""),
            "reply": "\n".join(part.text or "" for part in outbox.parts_of(session, job.id)),
            "call": asked[-1].model_dump(include={"tool", "arguments"}) if asked else None,
        }

    # The "+"s keep SQLite on the index of states, and off the finished jobs.
    query = select(Job).where(Job.state == state, col(Job.bot) + "" == bot, col(Job.id) + 0 > after)
    rows = session.exec(query.order_by(col(Job.id) + 0).limit(PAGE + 1)).all()
    return page(rows, show, lambda job: job.id)
