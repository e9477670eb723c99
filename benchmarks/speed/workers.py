"""Turns a second on Postgres and a Chroma server, from one `denizen worker` and from four."""

import asyncio
import os
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from sqlmodel import col, func, select

from benchmarks.speed.building import BOT, configure
from benchmarks.speed.commands import started
from benchmarks.speed.turns import messages
from denizen.config.loader import load_config
from denizen.core.admin import brakes
from denizen.core.app.direct import Direct
from denizen.core.app.runtime import Runtime
from denizen.core.store.tables import Turn
from tests.servers import Servers

_AT_ONCE, _ROUNDS = 8, 24


async def scaling(api_base: str, model_seconds: float) -> dict[str, float]:
    with Servers(durable=True) as servers:
        one, _ = await _rate(servers, api_base, model_seconds, 1)
        four, busy = await _rate(servers, api_base, model_seconds, 4)
    return {"1 worker, turns a second": one, "4 workers": four, "x": four / one, "cores busy": busy}


async def _rate(
    servers: Servers, api_base: str, seconds: float, workers: int
) -> tuple[float, float]:
    """The middle of a backlog, in which each message has a conversation of its own."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        keys = stack.enter_context(servers.store())
        config = configure(folder, api_base, concurrency=_AT_ONCE, **keys)
        runtime = stack.enter_context(closing(Runtime(load_config(config))))
        bot, surface = await runtime.open_bot(BOT), Direct("http")
        for _ in range(workers):
            stack.enter_context(started(config, "worker"))
        total = workers * _AT_ONCE * int(_ROUNDS / seconds**0.5)
        await runtime.db.write(brakes.set_paused, BOT, True)
        for message in messages(total, longest_thread=1):
            await surface.submit(bot, message.model_copy(update={"thread": message.id}))
        while (folder / "log").read_text().count("Ready to think") < workers:
            await asyncio.sleep(0.5)
        await runtime.db.write(brakes.set_paused, BOT, False)
        replies = select(Turn.time).where(Turn.kind == "reply").order_by(col(Turn.id))
        done, marks = select(func.count()).where(Turn.kind == "reply"), []
        for share in (0.3, 0.9):
            while await runtime.db.read(lambda s: s.exec(done).one()) < share * total:
                await asyncio.sleep(0.5)
            marks.append(_cpu_ticks())
        times = await runtime.db.read(lambda session: session.exec(replies).all())
    first, last = int(0.3 * total), int(0.9 * total) - 1
    (idle_before, all_before), (idle, every) = marks
    busy = (1 - (idle - idle_before) / (every - all_before)) * (os.cpu_count() or 1)
    return (last - first) / (times[last] - times[first]).total_seconds(), busy


def _cpu_ticks() -> tuple[int, int]:
    ticks = list(map(int, Path("/proc/stat").read_text().split()[1:9]))
    return ticks[3] + ticks[4], sum(ticks)
