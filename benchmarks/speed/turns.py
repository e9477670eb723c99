"""Time turns, from a message's arrival to its reply in the outbox."""

import asyncio
import gc
import sys
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from statistics import median, quantiles
from subprocess import PIPE

from sqlmodel import Session

from benchmarks.speed.building import BOT, configure
from benchmarks.speed.chatter import Chatter
from denizen.adapters.terminal.surface import Printer
from denizen.config.loader import load_config
from denizen.core.app.runtime import HANDLERS, Runtime
from denizen.core.app.service import warm
from denizen.core.base.message import Message
from denizen.core.base.via import Via
from denizen.core.bot import Bot, Surface
from denizen.core.platform.local import LocalPlatform
from denizen.core.store import queue, state
from denizen.core.store.tables import Job
from denizen.core.work import inbox

_ROUNDS, _IN_A_ROUND, _WARM_UP = 10, 20, 20


class Timed:
    """A bot with every default, guards and the sleep-time agent included."""

    def __init__(self, runtime: Runtime, bot: Bot) -> None:
        self.runtime, self.bot, self.posts = runtime, bot, 0
        self.surface = Surface(Via("bluesky"), LocalPlatform(), "live", Printer(self._count))
        self._answered: dict[str, asyncio.Future[float]] = {}
        runtime.worker.attempts.handlers = {**HANDLERS, "reply": self._reply}

    async def turn(self, message: Message) -> float:
        answered = self._answered[message.id] = asyncio.get_running_loop().create_future()
        started = time.perf_counter()
        await inbox.receive(self.bot, self.surface.via, message)
        return await answered - started

    async def rest(self) -> None:
        """Post the replies, and embed what was said."""
        await self.runtime.worker.settle()
        await self.runtime.update_index()

    async def _reply(self, bot: Bot, job: Job) -> None:
        await HANDLERS["reply"](bot, job)
        if answered := self._answered.pop(job.payload["id"], None):
            answered.set_result(time.perf_counter())

    def _count(self, _: object) -> None:
        self.posts += 1


@asynccontextmanager
async def timed(folder: Path, api_base: str, warm_up: int = _WARM_UP) -> AsyncIterator[Timed]:
    gc.set_threshold(20_000)  # as the commands do
    for path in folder.glob("data/denizen.db"):  # into the page cache, as a running bot's would be
        with path.open("rb") as file:
            while file.read(1 << 24):
                pass
    with closing(Runtime(load_config(configure(folder, api_base)))) as runtime:
        bot = Timed(runtime, await runtime.open_bot(BOT))
        await runtime.attach(bot.bot, bot.surface)
        await runtime.db.write(_drop_unfinished)
        async with runtime.working():
            await warm(runtime)
            await bot.rest()
            await asyncio.gather(*map(bot.turn, messages(warm_up, longest_thread=1)))
            await bot.rest()
            yield bot


def _drop_unfinished(session: Session) -> None:
    """Drop what an earlier run left to do: learning, and an index to rebuild after a deletion."""
    state.save(session, state.EVERY_BOT, "scrub-requests", None)
    for job in queue.unfinished(session):
        queue.finish(session, job.id)


def messages(count: int, longest_thread: int = 5) -> Iterator[Message]:
    """The same people and words in every run, in new threads."""
    run = uuid.uuid4().hex[:8]
    for line in Chatter(f"now-{count}").lines(count, longest_thread):
        new = {key: f"{run}-{line[key]}" for key in ("id", "thread") if key in line}
        yield Message(**{key: value for key, value in line.items() if key != "time"} | new)


async def latency(folder: Path, api_base: str) -> dict[str, float]:
    """The floor and the turns take turns, so that both meet the same machine."""
    command = [sys.executable, "-m", "benchmarks.speed.floor", api_base]
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE)

    async def floor(text: str) -> list[float]:
        process.stdin.write(f"{text}\n".encode())
        return [float(part) for part in (await process.stdout.readline()).split()]

    floors, apart, in_a_row = [], [], []
    coming = messages(2 * _ROUNDS * _IN_A_ROUND)
    async with timed(folder, api_base) as bot:
        for message in messages(_WARM_UP):
            await floor(message.text)
        before = bot.posts
        for _ in range(_ROUNDS):
            batch = [next(coming) for _ in range(_IN_A_ROUND)]
            floors += [await floor(message.text) for message in batch]
            for message in batch:
                apart.append(await bot.turn(message))
                await bot.rest()
            in_a_row += [await bot.turn(next(coming)) for _ in range(_IN_A_ROUND)]
            await bot.rest()
        assert bot.posts - before == len(apart) + len(in_a_row), "some turns posted nothing"
    process.stdin.close()
    await process.wait()
    least = median(map(sum, floors))
    embedding, call = map(median, zip(*floors, strict=True))
    figures = {"floor ms": least * 1000, "its embedding": embedding * 1000, "its call": call * 1000}
    for name, times in (("turn", apart), ("back to back", in_a_row)):
        figures[f"{name} ms"] = median(times) * 1000
        figures[f"{name}, x floor"] = median(times) / least
        figures[f"{name} p95, x floor"] = quantiles(times, n=20)[-1] / least
    return figures


async def crowd(folder: Path, api_base: str, size: int = 200) -> dict[str, float]:
    async with timed(folder, api_base) as bot:
        coming = [m for m in messages(2 * size, longest_thread=1) if m.thread][:size]
        before, started, used = bot.posts, time.perf_counter(), time.process_time()
        await asyncio.gather(*map(bot.turn, coming))
        in_outbox = time.perf_counter() - started
        await bot.runtime.worker.settle()
        assert bot.posts - before == size, "some turns posted nothing"
        return {
            "all in the outbox, s": in_outbox,
            "all posted, s": time.perf_counter() - started,
            "CPU ms a turn": (time.process_time() - used) / size * 1000,
        }
