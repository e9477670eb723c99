"""What the health and metrics routes report. Neither holds anyone's text."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import case
from sqlmodel import Session, col, func, select

from denizen.core.admin import brakes
from denizen.core.app.service import Service
from denizen.core.store.database import StoreError
from denizen.core.store.tables import Job, now
from denizen.core.work import budget


class _Pile(NamedTuple):
    """The unfinished jobs of one bot, kind and state."""

    bot: str
    kind: str
    state: str
    size: int
    retried: int
    oldest: datetime


@dataclass(eq=False)
class _Snapshot(Collector):
    families: list[Metric]

    def collect(self) -> Iterator[Metric]:
        yield from self.families


async def health(service: Service) -> dict[str, Any]:
    """`down` when the store is unusable; `degraded` when a bot, platform or model is."""
    db, running = service.runtime.db, dict(service.runtime.bots)
    try:
        db.require_space()
        piles = await db.read(_piles)
        paused = {name: await db.read(brakes.is_paused, name) for name in running}
    except StoreError:
        return {"status": "down"}
    if db.is_failing:
        return {"status": "down"}
    bots = {
        name: {
            "platforms": {
                via: "connected" if surface.adapter else "disconnected"
                for via, surface in bot.platforms.items()
            },
            "paused": paused[name],
            "failing": sum(p.retried for p in piles if (p.bot, p.state) == (name, "waiting")),
            "parked": sum(p.size for p in piles if (p.bot, p.state) == (name, "parked")),
        }
        for name, bot in running.items()
    }
    connected = all(  # a bot that is still loading its model has no surfaces yet
        sum(bool(surface.adapter) for surface in bot.platforms.values())
        >= len(bot.settings.platforms)
        for bot in running.values()
    )
    failing = service.runtime.index.is_chroma_down or any(bot["failing"] for bot in bots.values())
    well = connected and not service.problems and not failing
    return {"status": "ok" if well else "degraded", "bots": bots}


async def metrics(service: Service) -> bytes:
    db, worker, bots = service.runtime.db, service.runtime.worker, dict(service.runtime.bots)
    piles = await db.read(_piles)
    spent = {(name,): await db.read(budget.spent_today, name) for name in bots}
    paused = {(name,): await db.read(brakes.is_paused, name) for name in bots}
    waits = {(name,): 0.0 for name in bots} | {
        (pile.bot,): (now() - pile.oldest).total_seconds()
        for pile in piles
        if (pile.kind, pile.state) == ("reply", "waiting")
    }
    links = {
        (name, via): surface.adapter is not None
        for name, bot in bots.items()
        for via, surface in bot.platforms.items()
    }
    families = [
        _family("runs_total", "Jobs run", "bot kind outcome", worker.attempts.outcomes),
        _family("run_seconds_total", "Time in jobs", "bot kind", worker.attempts.seconds),
        _family("queue", "Unfinished jobs", "bot kind state", {p[:3]: p.size for p in piles}),
        _family("oldest_wait_seconds", "Age of the oldest unanswered message", "bot", waits),
        _family("connected", "1 while a platform is connected", "bot platform", links),
        _family("paused", "1 while the whole bot is paused", "bot", paused),
        _family("tokens_today", "Since 00:00 UTC", "bot", {k: v[0] for k, v in spent.items()}),
        _family("usd_today", "Since 00:00 UTC", "bot", {k: v[1] for k, v in spent.items()}),
    ]
    registry = CollectorRegistry()
    registry.register(_Snapshot(families))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


def _family(name: str, about: str, labels: str, values: Mapping[Any, float]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"denizen_{name}", about, labels=labels.split())
    for key, value in values.items():
        family.add_metric(key, value)
    return family


def _piles(session: Session) -> list[_Pile]:
    """Counted in SQL, because anyone may ask for health, and a flood makes the queue long."""
    keys: list[Any] = [Job.bot, Job.kind, Job.state]
    retried = budget.total(case((col(Job.attempts) > 1, 1), else_=0))
    columns: list[Any] = [*keys, func.count(), retried, func.min(Job.created)]
    query = select(*columns).group_by(*keys)
    unfinished = col(Job.state).in_(["waiting", "held", "parked"])
    return [_Pile(*row) for row in session.exec(query.where(unfinished))]
