"""Keep a bot's stored files the same as its folders, and start the crawls of its sites."""

import asyncio
import logging
import threading
import time
from pathlib import Path
from typing import Any

from denizen.core.abilities.files import folders, stored
from denizen.core.abilities.files.sites import Sites
from denizen.core.abilities.files.stored import FILE, PLAN, Origin
from denizen.core.agent.readers import Unreadable, documents
from denizen.core.base.progress import progress
from denizen.core.bot import Bot
from denizen.core.store import state

log = logging.getLogger(__name__)

_REST = 50  # times the CPU time of a scan, so that a huge folder is looked at less often


class Library:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self.sites = Sites(bot)
        self._adopted: object = "nothing yet"
        self._adopting, self._syncing = asyncio.Lock(), asyncio.Lock()
        self._problems: set[str] = set()
        self._next_scan = 0.0
        self.is_synced = False
        """Whether all of the folders, as they are now set, have been read once."""

    async def adopt_settings(self) -> None:
        """Apply the bot file at once, so that the next turn cannot read a narrowed folder."""
        async with self._adopting:
            bot, plan = self._bot, stored.plan_of(self._bot)
            if self._adopted != plan:
                if plan != await bot.db.read(state.load, bot.name, PLAN):
                    await bot.db.write(stored.adopt, bot.name, plan)
                self._adopted, self.is_synced, self._next_scan = plan, False, 0

    async def tend(self) -> None:
        await self.adopt_settings()
        db, due = self._bot.db, self._bot.settings.files and time.monotonic() >= self._next_scan
        # Each machine's copy of a file has its own stamp, so only one may compare them.
        if due and (not db.is_shared or await db.leads(f"files of {self._bot.name}")):
            await self.sync()

    async def sync(self) -> None:
        await self.adopt_settings()
        async with self._syncing:
            bot, adopted = self._bot, self._adopted
            known = await bot.db.read(stored.known, bot.name, FILE)
            plan = await bot.db.read(state.load, bot.name, PLAN)
            await self.sites.start_due(stored.listed(plan, "url"))
            found, problems = await asyncio.to_thread(self._scan, plan)
            for path in known.keys() - {file.path for file in found}:
                await bot.db.write(stored.remove, bot.name, FILE, path)
            changed = [file for file in found if _differs(file, found[file], known.get(file.path))]
            changed.sort(key=found.__getitem__)  # small files do not wait for a large one
            with progress(f"Reading {bot.name}'s files", len(changed)) as advance:
                for file in changed:
                    await self._store(file, found[file])
                    advance(1)
            known = await bot.db.read(stored.known, bot.name, FILE)
            problems.update(file["problem"] for file in known.values() if file.get("problem"))
            for problem in sorted(problems - self._problems):
                log.warning("%s", problem)
            self._problems, self.is_synced = problems, adopted is self._adopted

    def _scan(self, plan: Any) -> tuple[dict[Origin, list[int]], set[str]]:
        """Return each file on disk with its stamp, and the problems that were met."""
        started, found, problems = time.thread_time(), {}, set[str]()
        for name, folder in stored.listed(plan, "root").items():
            root, apart, base = Path(folder["root"]), plan["apart"], folder.get("base_url")
            files = folders.readable(
                root, {*map(Path, apart)}, problems.add, self._bot.config.folder
            )
            for inside, source in files.items():
                link = folders.link_to(base, inside) if base else ""
                found[Origin(FILE, f"{name}/{inside}", str(source), link)] = folders.stamp(source)
        self._next_scan = time.monotonic() + _REST * (time.thread_time() - started)
        return found, problems

    async def _store(self, file: Origin, stamp: list[int]) -> None:
        document, problem, stop = None, None, threading.Event()
        try:
            document = await asyncio.to_thread(folders.read, Path(file.source), stop)
        except Unreadable as error:
            problem = f"{file.path}: skipped, as {error}"
        finally:
            stop.set()  # if this is a shutdown, the parser must not hold it up
        facts = {"stamp": stamp, "version": documents.VERSION, "problem": problem}
        await stored.save(self._bot, file, document, **facts)


def _differs(file: Origin, stamp: list[int], known: dict[str, Any] | None) -> bool:
    """Tell whether a file, its address or the way that it is read has changed since it was read."""
    was = [(known or {}).get(key) for key in ("stamp", "link", "version")]
    return was != [stamp, file.link, documents.VERSION]
