"""`denizen run`: every bot on its platforms, following the bot files as they change."""

import asyncio
import ctypes
import gc
import logging
import os
import sys
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path

from denizen.config.loader import read_env
from denizen.core.abilities.events.dispatch import inside
from denizen.core.abilities.tools.settings import check_tools
from denizen.core.app.connection import Connection
from denizen.core.app.direct import Direct
from denizen.core.app.runtime import Runtime
from denizen.core.base import secrets
from denizen.core.base.errors import AlreadyReported, OperatorError
from denizen.core.base.via import Via
from denizen.core.bot import Bot, Surface
from denizen.core.models import catalog
from denizen.core.models.library import load_litellm
from denizen.core.platform.dry_run import DryRun
from denizen.core.platform.interface import Platform, installed_platforms
from denizen.core.store.backend import Locks
from denizen.core.store.tables import now
from denizen.core.work import notices, outbox

log = logging.getLogger(__name__)

GRACE_SECONDS = 60
_RELOAD_SECONDS = 2
_LOGIN_SECONDS = 5
_ORPHAN_SECONDS = 5
_TRIM_SECONDS = 20
_RUN = "run"


def claim(locks: Locks, store: str, *, shared: bool = False) -> None:
    """Take the store's run lock, or raise if another run is in the way.

    Runs may share a store in Postgres. An embedded run, a dry run or a restore must be alone.
    """
    if not locks.take(_RUN, shared=shared):
        raise OperatorError(f"{store}: `denizen run` is using it; stop that first")


async def warm(runtime: Runtime) -> None:
    """Load what the first turn would otherwise wait for."""
    await asyncio.gather(runtime.index.embedder.load(), asyncio.to_thread(load_litellm))
    gc.freeze()  # or each full collection walks the libraries' million objects


async def _give_memory_back() -> None:
    """Have glibc release what its threads have freed, about 100 MB at full size."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        await asyncio.to_thread(trim, 0)


class Service:
    def __init__(
        self, runtime: Runtime, *, dry_run: bool = False, serves_http: bool = True
    ) -> None:
        self.runtime, self._serves_http = runtime, serves_http
        self.connections: dict[tuple[str, str], tuple[Connection, asyncio.Task[None]]] = {}
        self.problems: dict[str, list[str]] = {}
        """What is wrong in each bot's file."""
        self.dry_run = dry_run
        self.loaded = False
        """Whether every bot file has been read once."""
        self.address: str | None = None
        """Where the HTTP server is, once it listens."""
        self._platforms = installed_platforms()
        self._versions: dict[str, object] = {}
        self._saved_env = read_env(runtime.config.folder, {})
        self._read_at = now()
        self._ever_connected = False
        self._vacant: set[str] = set()

    async def run(self, stop: asyncio.Event) -> None:
        """Run the bots until `stop` is set, then finish and post the running turns."""
        db = self.runtime.db
        claim(
            db.locks, db.backend.name if db.is_shared else str(db.folder), shared=not self.dry_run
        )
        try:
            with self.runtime.slot("process") as self._slot:
                await self._run(stop)
        finally:
            db.locks.release(_RUN)

    async def _run(self, stop: asyncio.Event) -> None:
        points = entry_points(group="denizen.servers") if self._serves_http else []
        helpers = [asyncio.create_task(point.load()(self)) for point in points]
        try:
            await self._follow_files()
            self.loaded = True
            helpers.append(asyncio.create_task(self._warm_up()))
            self.runtime.every(_RELOAD_SECONDS, self._follow_files)
            self.runtime.every(_TRIM_SECONDS, _give_memory_back)
            if self.runtime.db.is_shared:
                self.runtime.every(_ORPHAN_SECONDS, self._adopt_orphans)
            async with self.runtime.working():
                await self._until(stop)
                log.info("Stopping, once the turns in hand are done.")
                for connection, _ in self.connections.values():
                    connection.stop_listening()
                await self.runtime.worker.finish_in_hand(GRACE_SECONDS)
        finally:
            tasks = [*helpers, *(task for _, task in self.connections.values())]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _warm_up(self) -> None:
        """Load the models' libraries, after the logins, which the imports would slow.

        Messages are taken in meanwhile.
        """
        for _ in range(_LOGIN_SECONDS * 10):
            if all(
                one.surface.adapter or one.surface.problem for one, _ in self.connections.values()
            ):
                break
            await asyncio.sleep(0.1)
        if self.runtime.bots:
            await warm(self.runtime)
            log.info("Ready to think.")

    async def direct(self, bot: Bot) -> Direct:
        """Return the surface by which the HTTP server hands this bot its messages."""
        for surface in bot.surfaces.values():
            if isinstance(surface, Direct):
                return surface
        surface = Direct("http", dry_run=self.dry_run)
        await self.runtime.attach(bot, surface)
        if bot.db.is_shared:
            await self.runtime.attach(bot, surface.way_back(self._slot), self._slot)
        return surface

    async def _adopt_orphans(self) -> None:
        """Let any process post the answers that wait for a process that has died."""
        db = self.runtime.db
        before, self._vacant = self._vacant, set()
        for slot in await db.read(outbox.awaited_slots) - {self._slot}:
            if await db.leads(slot):
                try:
                    self._vacant.add(slot)
                    if slot in before:  # all are vacant for a moment after Postgres restarts
                        await db.write(outbox.free_from, slot)
                finally:
                    await asyncio.to_thread(db.locks.release, slot)

    async def _until(self, stop: asyncio.Event) -> None:
        if not (self.connections or self.problems or self._acts_alone()):
            log.info("No bot names a platform yet. Add one to a bot file, or try `denizen chat`.")
        while not stop.is_set():
            connections = [connection for connection, _ in self.connections.values()]
            self._ever_connected |= any(connection.surface.adapter for connection in connections)
            # With no platform it serves HTTP, and a file that breaks later must not end that.
            self._ever_connected |= not connections and (self._acts_alone() or not self.problems)
            hopeless = all(connection.needs_operator for connection in connections)
            if hopeless and (connections or self.problems) and not self._ever_connected:
                raise AlreadyReported
            await asyncio.sleep(0.1)

    def _acts_alone(self) -> bool:
        """Tell whether any bot has work that needs no platform."""
        bots = self.runtime.bots.values()
        return any(bot.settings.schedules or bot.settings.accepts for bot in bots)

    async def _follow_files(self) -> None:
        config, versions, self._read_at = self.runtime.config, {}, now()
        for path in config.bot_paths():
            versions[path.stem] = [_version(path), _version(config.folder / ".env")]
        for name in sorted({*versions, *self._versions}):
            if versions.get(name) == self._versions.get(name):
                continue
            self.problems.pop(name, None)
            with suppress(OperatorError):  # loading the bot reports it
                self._follow_env()
            if name in versions:
                await self._load(name)
            else:
                await self._unload(name)
        self._versions = dict(versions)

    def _follow_env(self) -> None:
        """Copy the changes in `.env` into the environment, where old values would hide them."""
        saved = read_env(self.runtime.config.folder, {})
        for name in {*saved, *self._saved_env}:
            if os.environ.get(name) != self._saved_env.get(name):
                continue  # the operator exported it, and that wins
            if name in saved:
                os.environ[name] = saved[name]
            else:
                del os.environ[name]
        secrets.register_env(saved)
        self._saved_env = saved

    async def _load(self, name: str) -> None:
        running = name in self.runtime.bots
        try:
            await asyncio.to_thread(check_tools, self.runtime.config.bot(name), self.runtime.config)
            bot = await self.runtime.open_bot(name)
            model = await asyncio.to_thread(lambda: bot.model)
        except OperatorError as error:
            return self._report(name, error, still_running=running)
        log.info(
            "%s %s %s", name, "was reloaded, and uses" if running else "uses", model.description
        )
        if warning := catalog.price_warning(model.chain[0]):
            log.info("%s: %s", name, warning)
        platforms: dict[str, Platform] = {}
        for platform in bot.settings.platforms:
            try:
                platforms[platform] = bot.file.platform(platform, self._platforms)
            except OperatorError as error:
                self._report(name, error, still_running=(name, platform) in self.connections)
        if platforms and model.is_small:
            try:
                await model.load()  # a local one may take longer to fetch than a reply may wait
            except OperatorError as error:
                log.error("%s: %s", name, error)
        for bot_name, platform in list(self.connections):
            if bot_name == name and platform not in bot.settings.platforms:
                await self._disconnect(name, platform)
        for platform, settings in platforms.items():
            await self._connect(bot, platform, settings)
        await self.runtime.attach(bot, inside(self.dry_run))
        await self.direct(bot)  # what a restart left unanswered goes on
        if not self.dry_run and (warning := await bot.db.read(notices.reach_warning, bot)):
            log.warning("%s: %s", name, warning)

    async def _unload(self, name: str) -> None:
        for bot_name, platform in list(self.connections):
            if bot_name == name:
                await self._disconnect(name, platform)
        await self.runtime.close_bot(name)
        log.info("%s was stopped, because its file is gone. Its memory is kept.", name)

    async def _connect(self, bot: Bot, name: str, platform: Platform) -> None:
        secrets.register(platform)
        surface = Surface(Via(name), platform)
        if self.dry_run:  # under another name, so that real work that waits is left waiting
            surface = Surface(Via.of(name, dry_run=True), DryRun(platform=platform))
        if current := self.connections.get((bot.name, name)):
            if current[0].surface.platform == surface.platform and not current[0].needs_operator:
                return
            await self._disconnect(bot.name, name)
        await self.runtime.attach(bot, surface)
        connection = Connection(bot, name, surface, self._read_at)
        self.connections[bot.name, name] = (connection, asyncio.create_task(connection.run()))

    async def _disconnect(self, bot: str, platform: str) -> None:
        connection, task = self.connections.pop((bot, platform))
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        del connection.bot.surfaces[connection.surface.via]

    def _report(self, bot: str, error: OperatorError, *, still_running: bool) -> None:
        problem = f"{error}. The last good version goes on" if still_running else str(error)
        log.error("%s", problem)
        self.problems.setdefault(bot, []).append(problem)


def _version(path: Path) -> tuple[int, ...] | None:
    """Return what changes when a file is edited or replaced, even by one with the same date."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
