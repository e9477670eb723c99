"""What the health and metrics routes report. Neither holds anyone's text."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from denizen.core.admin import brakes, jobs
from denizen.core.app.service import Service
from denizen.core.store.database import StoreError
from denizen.core.store.tables import now
from denizen.core.work import budget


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
        counts = await db.read(jobs.counts)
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
            "failing": sum(p.retried for p in counts if (p.bot, p.state) == (name, "waiting")),
            "parked": sum(p.size for p in counts if (p.bot, p.state) == (name, "parked")),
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
    counts = await db.read(jobs.counts)
    spent = {(name,): await db.read(budget.spent_today, name) for name in bots}
    paused = {(name,): await db.read(brakes.is_paused, name) for name in bots}
    waits = {(name,): 0.0 for name in bots} | {
        (count.bot,): (now() - count.oldest).total_seconds()
        for count in counts
        if (count.kind, count.state) == ("reply", "waiting")
    }
    links = {
        (name, via): surface.adapter is not None
        for name, bot in bots.items()
        for via, surface in bot.platforms.items()
    }
    families = [
        _family("runs_total", "Jobs run", "bot kind outcome", worker.attempts.outcomes),
        _family("run_seconds_total", "Time in jobs", "bot kind", worker.attempts.seconds),
        _family("queue", "Unfinished jobs", "bot kind state", {p[:3]: p.size for p in counts}),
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
