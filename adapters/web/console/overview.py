"""Each bot's health, and the figures for its charts."""

from dataclasses import asdict

from fastapi import APIRouter

from denizen.adapters.web.console.shapes import Body, Data
from denizen.adapters.web.surface import running_bot
from denizen.core.admin import Session, activity, brakes, health, jobs
from denizen.core.app.service import Service
from denizen.core.base.secrets import redact


class Pause(Body):
    paused: bool


def router(service: Service) -> APIRouter:
    routes, db = APIRouter(), service.runtime.db

    @routes.get("/bots")
    async def list_bots() -> list[Data]:
        return await db.read(_states, service)

    @routes.get("/bots/{bot}/figures")
    async def figures(bot: str) -> Data:
        return await db.read(activity.figures, running_bot(service, bot))

    @routes.put("/bots/{bot}/paused")
    async def pause(bot: str, body: Pause) -> Pause:
        await db.write(brakes.set_paused, running_bot(service, bot).name, body.paused)
        service.runtime.worker.wake()
        return body

    return routes


def _states(session: Session, service: Service) -> list[Data]:
    counts = jobs.counts(session)
    return [_state(session, service, name, counts) for name in service.runtime.config.bot_names()]


def _state(session: Session, service: Service, name: str, counts: list[jobs.Count]) -> Data:
    bot = service.runtime.bots.get(name)
    connected = {via.source for via, s in bot.platforms.items() if s.adapter} if bot else set()
    return {
        "name": name,
        "running": bot is not None,
        "paused": brakes.is_paused(session, name),
        "health": bot and asdict(health.of(session, bot)),
        "queue": jobs.sizes(counts, name),
        "model": redact(bot.file.model.name) if bot else None,
        "platforms": {key: key in connected for key in bot.settings.platforms} if bot else {},
        "problems": [redact(problem) for problem in service.problems.get(name, [])],
    }
