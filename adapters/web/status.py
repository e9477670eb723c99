"""What the health and metrics routes report. Neither holds anyone's text."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, ProcessCollector, generate_latest
from prometheus_client import Counter as Total

from denizen.core.service import Service
from denizen.core.store import state
from denizen.core.store.database import StoreError
from denizen.core.store.tables import now
from denizen.core.work import budget, queue


async def health(service: Service) -> dict[str, Any]:
    """`down` when the store is unusable; `degraded` when a bot, platform or model is."""
    db = service.runtime.db
    try:
        db.require_space()
        jobs = await db.read(queue.unfinished)
    except StoreError:
        return {"status": "down"}
    bots = {
        name: {
            "platforms": {
                via: "connected" if surface.adapter else "disconnected"
                for via, surface in bot.surfaces.items()
            },
            "paused": bool(await db.read(state.load, name, queue.PAUSED)),
            "failing": sum(
                job.bot == name and job.state == "waiting" and job.attempts > 1 for job in jobs
            ),
            "parked": sum(job.bot == name and job.state == "parked" for job in jobs),
        }
        for name, bot in list(service.runtime.bots.items())
    }
    connected = all(connection.surface.adapter for connection, _ in service.connections.values())
    well = connected and not service.problems and not any(bot["failing"] for bot in bots.values())
    return {"status": "ok" if well else "degraded", "bots": bots}


async def metrics(service: Service) -> bytes:
    runtime, registry = service.runtime, CollectorRegistry()
    ProcessCollector(registry=registry)

    def gauge(name: str, about: str, labels: list[str], rows: Iterable[tuple[Any, float]]) -> None:
        metric = Gauge(f"denizen_{name}", about, labels, registry=registry)
        for values, value in rows:
            metric.labels(*values).set(value)

    runs = Total("denizen_runs", "Jobs run", ["bot", "kind", "outcome"], registry=registry)
    for labels, count in runtime.worker.outcomes.items():
        runs.labels(*labels).inc(count)
    seconds = Total("denizen_run_seconds", "Time in jobs", ["bot", "kind"], registry=registry)
    for key, total in runtime.worker.seconds.items():
        seconds.labels(*key).inc(total)
    jobs = await runtime.db.read(queue.unfinished)
    counts = Counter((job.bot, job.kind, job.state) for job in jobs)
    gauge("queue", "Unfinished jobs", ["bot", "kind", "state"], counts.items())
    waiting = [job for job in reversed(jobs) if job.state == "waiting" and job.kind == "reply"]
    oldest = {(job.bot,): (now() - job.created).total_seconds() for job in waiting}
    gauge("oldest_wait_seconds", "Age of the oldest unanswered message", ["bot"], oldest.items())
    links = [(key, float(bool(c.surface.adapter))) for key, (c, _) in service.connections.items()]
    gauge("connected", "1 while a platform is connected", ["bot", "platform"], links)
    spent = {
        (name,): await runtime.db.read(budget.spent_today, name) for name in list(runtime.bots)
    }
    gauge("tokens_today", "Tokens since 00:00 UTC", ["bot"], [(k, v[0]) for k, v in spent.items()])
    gauge("usd_today", "Dollars since 00:00 UTC", ["bot"], [(k, v[1]) for k, v in spent.items()])
    return generate_latest(registry)
