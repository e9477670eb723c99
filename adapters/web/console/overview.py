"""Each bot's state, and the figures for its charts."""

from datetime import timedelta
from typing import Any

from fastapi import APIRouter
from sqlmodel import Session, col, func, select

from denizen.adapters.web.console.shapes import Body, Data
from denizen.adapters.web.surface import running_bot
from denizen.core.admin import brakes
from denizen.core.app.service import Service
from denizen.core.base.secrets import redact
from denizen.core.bot import Bot
from denizen.core.memory import emotion
from denizen.core.store.tables import Account, Job, Mood, Spend, now
from denizen.core.work import budget

_DAYS, _MOODS = 14, 40


class Pause(Body):
    paused: bool


def router(service: Service) -> APIRouter:
    routes, db = APIRouter(), service.runtime.db

    @routes.get("/bots")
    async def list_bots() -> list[Data]:
        names = service.runtime.config.bot_names()
        stored = await db.read(_stored, names)
        return [_state(service, name) | stored[name] for name in names]

    @routes.get("/bots/{bot}/figures")
    async def figures(bot: str) -> Data:
        return await db.read(_figures, running_bot(service, bot))

    @routes.put("/bots/{bot}/paused")
    async def pause(bot: str, body: Pause) -> Pause:
        await db.write(brakes.set_paused, running_bot(service, bot).name, body.paused)
        service.runtime.worker.wake()
        return body

    return routes


def _state(service: Service, name: str) -> Data:
    bot = service.runtime.bots.get(name)
    connected = {via.source for via, s in bot.surfaces.items() if s.adapter} if bot else set()
    return {
        "name": name,
        "running": bot is not None,
        "model": redact(bot.file.model.name) if bot else None,
        "platforms": {key: key in connected for key in bot.settings.platforms} if bot else {},
        "problems": [redact(problem) for problem in service.problems.get(name, [])],
    }


def _stored(session: Session, names: list[str]) -> dict[str, Data]:
    states = ["waiting", "held", "parked"]
    query = select(Job.state, Job.bot, func.count()).where(col(Job.state).in_(states))
    rows = session.exec(query.group_by(col(Job.state), col(Job.bot)))
    counts = {(bot, state): count for state, bot, count in rows}
    return {
        name: {
            "paused": brakes.is_paused(session, name),
            "queue": {state: counts.get((name, state), 0) for state in states},
        }
        for name in names
    }


def _figures(session: Session, bot: Bot) -> Data:
    start = now().replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=_DAYS - 1)
    columns: list[Any] = [
        budget.DAY.label("day"),
        func.count().label("calls"),
        budget.total(col(Spend.prompt_tokens) + col(Spend.completion_tokens)).label("tokens"),
        func.coalesce(func.sum(Spend.usd), 0).label("usd"),
        (func.count() - func.count(col(Spend.usd))).label("unpriced"),
        func.avg(Spend.seconds).label("seconds"),
    ]
    query = select(*columns).where(Spend.bot == bot.name, Spend.time >= start).group_by("day")
    spent = {row["day"]: dict(row) for row in session.connection().execute(query).mappings()}
    idle = {"calls": 0, "tokens": 0, "usd": 0, "unpriced": 0, "seconds": None}
    days = [f"{start + timedelta(days=n):%Y-%m-%d}" for n in range(_DAYS)]
    moods = select(Mood).where(Mood.bot == bot.name).order_by(col(Mood.id).desc()).limit(_MOODS)
    feeling = emotion.current(session, bot.name, bot.settings.emotion, now())
    return {
        "days": [spent.get(day, {"day": day, **idle}) for day in days],
        "moods": [mood.model_dump(mode="json") for mood in session.exec(moods)][::-1],
        "mood": feeling.mood,
        "accounts": session.exec(select(func.count()).where(Account.bot == bot.name)).one(),
    }
