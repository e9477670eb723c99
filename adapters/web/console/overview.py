"""Each bot's state, and the figures for its charts."""

from fastapi import APIRouter

from denizen.adapters.web.console.shapes import Body, Data
from denizen.adapters.web.surface import running_bot
from denizen.core.admin import activity, brakes, jobs
from denizen.core.app.service import Service
from denizen.core.base.secrets import redact


class Pause(Body):
    paused: bool


def router(service: Service) -> APIRouter:
    routes, db = APIRouter(), service.runtime.db

    @routes.get("/bots")
    async def list_bots() -> list[Data]:
        names = service.runtime.config.bot_names()
        counts = await db.read(jobs.counts)
        return [
            _state(service, name, counts, await db.read(brakes.is_paused, name)) for name in names
        ]

    @routes.get("/bots/{bot}/figures")
    async def figures(bot: str) -> Data:
        return await db.read(activity.figures, running_bot(service, bot))

    @routes.put("/bots/{bot}/paused")
    async def pause(bot: str, body: Pause) -> Pause:
        await db.write(brakes.set_paused, running_bot(service, bot).name, body.paused)
        service.runtime.worker.wake()
        return body

    return routes


def _state(service: Service, name: str, counts: list[jobs.Count], paused: bool) -> Data:
    bot = service.runtime.bots.get(name)
    connected = {via.source for via, s in bot.surfaces.items() if s.adapter} if bot else set()
    return {
        "name": name,
        "running": bot is not None,
        "paused": paused,
        "queue": {
            state: sum(c.size for c in counts if (c.bot, c.state) == (name, state))
            for state in jobs.STATES
        },
        "model": redact(bot.file.model.name) if bot else None,
        "platforms": {key: key in connected for key in bot.settings.platforms} if bot else {},
        "problems": [redact(problem) for problem in service.problems.get(name, [])],
    }
