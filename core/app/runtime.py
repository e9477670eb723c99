"""One process's share of Denizen: the store, the index, the bots that it has opened, a worker."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from sqlmodel import Session

from denizen.config.loader import Config
from denizen.core.abilities.events import handling, reminders, schedules, wiring
from denizen.core.abilities.registry import install_abilities
from denizen.core.admin.commands.dispatch import control
from denizen.core.admin.explain import retention
from denizen.core.admin.transfer.whole_store import require_moved
from denizen.core.agent.learning.digest import write_digest
from denizen.core.agent.learning.notes import learn
from denizen.core.agent.learning.reflection import reflect
from denizen.core.agent.listening import listen
from denizen.core.agent.summarize import summarize
from denizen.core.agent.turn import reply
from denizen.core.base import secrets
from denizen.core.base.errors import OperatorError, TryLater
from denizen.core.bot import Bot, Surface
from denizen.core.memory import digests, forgetting, rewriting, scrubbing
from denizen.core.search.chroma import ChromaFolder, ChromaServer
from denizen.core.search.embedder import Embedder
from denizen.core.search.index import VectorIndex
from denizen.core.store import queue
from denizen.core.store.database import Database
from denizen.core.store.tables import now
from denizen.core.work import budget, inbox, sending
from denizen.core.work.attempts import Handler
from denizen.core.work.worker import Worker, end

log = logging.getLogger(__name__)

HANDLERS: dict[str, Handler] = {
    "reply": reply,
    queue.EVENT: handling.handle,
    queue.ASK: handling.handle,
    "listen": listen,
    "context": inbox.keep_context,
    "control": control,
    "sleep": learn,
    "digest": write_digest,
    "reflect": reflect,
    "fold": summarize,
    "post": sending.deliver,
    "notice": sending.deliver,
    "action": sending.act,
    "delete": sending.delete,
}
_TICK_SECONDS = 2
_ABANDONED_SECONDS = 60
_MOST_SLOTS = 1000


class Runtime:
    def __init__(self, config: Config) -> None:
        self.config = config
        for name, value in config.document.env.items():  # litellm reads providers' keys there
            os.environ.setdefault(name, value)
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        secrets.register_env(config.document.env)
        secrets.register(config.settings)
        self.db = Database(config.data_dir, config.settings.database_url)
        try:
            require_moved(self.db)
        except OperatorError:
            self.db.close()
            raise
        url = config.settings.chroma_url
        chroma = ChromaServer(url, self.db.locks) if url else ChromaFolder(config.data_dir)
        self.index = VectorIndex(self.db, Embedder(config.settings.embedder, config.folder), chroma)
        self.bots: dict[str, Bot] = {}
        self.worker = _worker_for(self.db)(
            self.db, self.bots, HANDLERS, config.settings.concurrency
        )
        self.index.is_rushed = self.worker.is_rushed
        self.keeps_time = True
        """Whether schedules and reminders go by the real clock, or wait to be told the time."""
        self._changing_bots = asyncio.Lock()  # the API and a changed file may do so at once
        self._scheduler = AsyncIOScheduler(timezone=UTC)
        self._periodic: dict[object, asyncio.Task[None]] = {}
        self._problems: dict[object, str] = {}
        self._partly_erased: dict[str, dict[str, str]] = {}

    async def open_bot(self, name: str) -> Bot:
        """Load a bot's file, or load it again."""
        async with self._changing_bots:
            file = self.config.bot(name)
            if name in self.bots:
                bot = self.bots[name]
                bot.load(file)
            else:
                bot = Bot(file, self.config, self.index, self.bots)
                install_abilities(bot)
                bot.wake = self.worker.wake
            await self.db.write(_sync_file, bot)
            self.bots[name] = bot
            return bot

    async def close_bot(self, name: str) -> None:
        async with self._changing_bots:
            bot = self.bots.pop(name, None)
        if bot:
            await self._close_abilities(bot)

    async def attach(self, bot: Bot, surface: Surface, slot: str | None = None) -> None:
        """Have this process do the bot's work that came in by this surface."""
        if slot:  # a process that was paused may have lost it to another
            surface.leads = lambda: self.db.locks.holds(slot)
        bot.surfaces[surface.via] = surface
        await self.db.write(queue.end_backoffs, bot.name, surface.via)
        self.worker.wake()

    @contextmanager
    def slot(self, kind: str) -> Iterator[str]:
        """Hold a surface name that no other process has. Its next holder takes over its work."""
        free = (name for n in range(1, _MOST_SLOTS) if self.db.locks.take(name := f"{kind}-{n}"))
        if (slot := next(free, None)) is None:
            raise OperatorError(f"{self.db.backend.name}: no lock can be taken; check the server")
        try:
            yield slot
        finally:
            self.db.locks.release(slot)

    def every(self, seconds: float, task: Callable[[], Awaitable[None]]) -> None:
        """Run a task now and at each interval, skipping a tick while the last one still runs."""

        async def tick() -> None:
            self._start(task)

        self._scheduler.add_job(
            tick, "interval", seconds=seconds, next_run_time=now(), misfire_grace_time=None
        )

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        """Drain the queue and run periodic tasks, for as long as the block lasts."""
        self.index.is_serving = True
        self.every(_TICK_SECONDS, self._embed)
        self.every(_TICK_SECONDS, self._copy_to_chroma)
        self.every(_TICK_SECONDS, lambda: scrubbing.scrub_database(self.index))
        self.every(_TICK_SECONDS, lambda: scrubbing.scrub_indexes(self.index))
        self.every(_TICK_SECONDS, self._tend_abilities)
        self.every(_TICK_SECONDS, self._read_clock)
        self.every(_ABANDONED_SECONDS, self._finish_forgetting)
        self.every(3600, self._expire_traces)
        self._scheduler.start()
        following = asyncio.create_task(self._follow_clock())
        draining = asyncio.create_task(self.worker.run())
        try:
            yield
        finally:
            self.index.is_serving = False
            self._scheduler.pause()
            self._scheduler.shutdown(wait=False)
            await asyncio.sleep(0)  # the scheduler stops on the loop's next pass
            await end([draining, following, *self._periodic.values()])
            await self.worker.cancel()
            for name in list(self.bots):
                await self._close_abilities(self.bots[name])

    async def tell_time(self, time: datetime) -> None:
        """Put what has fallen due in the inbox. Nothing else depends on when a tick comes."""
        for bot in list(self.bots.values()):
            await schedules.tick(bot, time)
            await reminders.tick(bot, time)
            if await self.db.read(digests.without_job, bot.name, time):
                await self.db.write(digests.queue_due, bot.name, time)

    async def update_index(self) -> None:
        for name, bot in list(self.bots.items()):
            with suppress(TryLater), budget.metering(bot):  # the embedder has said why
                await self.index.catch_up(name)

    def close(self) -> None:
        self.index.chroma.close()
        self.db.close()

    async def _follow_clock(self) -> None:
        """Bring periodic tasks forward when the clock is set back, or they would wait for it."""
        while True:
            await asyncio.sleep(_TICK_SECONDS)  # monotonic, unlike the scheduler
            for job in self._scheduler.get_jobs():
                if job.next_run_time > now() + job.trigger.interval:
                    job.modify(next_run_time=now())

    def _start(self, task: Callable[[], Awaitable[None]]) -> None:
        if task not in self._periodic or self._periodic[task].done():
            self._periodic[task] = asyncio.create_task(self._attempt(task))

    async def _embed(self) -> None:
        for name, bot in list(self.bots.items()):
            if not self.db.is_shared or await self.db.leads(f"vectors of {name}"):
                with suppress(TryLater), budget.metering(bot):  # the embedder has said why
                    await self.index.embed_all(name, gives_way=True)

    async def _copy_to_chroma(self) -> None:
        for name in list(self.bots):
            await self.index.copy_to_chroma(name)

    async def _finish_forgetting(self) -> None:
        seen = self._partly_erased
        for name, bot in list(self.bots.items()):
            earlier = seen.get(name, {})
            seen[name] = await forgetting.finish_abandoned(self.db, name, bot.specs, earlier)

    async def _read_clock(self) -> None:
        if self.keeps_time:
            await self.tell_time(now())

    async def _tend_abilities(self) -> None:
        for bot in self.bots.values():
            for ability in bot.abilities:
                self._start(ability.tend)

    async def _close_abilities(self, bot: Bot) -> None:
        for ability in bot.abilities:
            if tending := self._periodic.pop(ability.tend, None):
                tending.cancel()
                await asyncio.gather(tending, return_exceptions=True)
            await ability.close()

    async def _expire_traces(self) -> None:
        await retention.expire(self.db, self.config.settings.trace_days)

    async def _attempt(self, task: Callable[[], Awaitable[None]]) -> None:
        try:
            await task()
        except Exception as error:  # the edge of a task; the next tick tries again
            if self._problems.get(task) != str(error):
                log.error("%s", error, exc_info=not isinstance(error, OperatorError))
            self._problems[task] = str(error)
        else:
            self._problems.pop(task, None)


def _worker_for(db: Database) -> type[Worker]:
    if not db.is_shared:
        return Worker
    from denizen.core.work.shared_worker import SharedWorker

    return SharedWorker


def _sync_file(session: Session, bot: Bot) -> None:
    for spec in bot.specs:
        rewriting.sync_file(session, spec)
    rewriting.assign_roles(session, bot.name, bot.settings.owners)
    wiring.publish(session, bot.name, bot.settings)
