"""Crawl each of a bot's sites when it is due, and drop the pages that are gone."""

import asyncio
import logging
from typing import Any

from denizen.core.abilities.files import stored
from denizen.core.abilities.files.crawl import Crawl
from denizen.core.abilities.files.site_client import Outage
from denizen.core.abilities.files.stored import CRAWL, PAGE
from denizen.core.bot import Bot
from denizen.core.store import state
from denizen.core.store.tables import now

log = logging.getLogger(__name__)

_FIRST_RETRY, _DAY = 600, 86_400  # seconds
_MOST_NAMED = 5


class Sites:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._running: dict[str, asyncio.Task[None]] = {}

    async def start_due(self, sites: dict[str, Any]) -> None:
        """Start, in the background, the crawls that are due or whose settings have changed."""
        for name, site in sites.items():
            if name in self._running and not self._running[name].done():
                continue
            last = await self._bot.db.read(state.load, self._bot.name, CRAWL + name) or {}
            last = last if last.get("site") == site else {}
            if now().timestamp() >= last.get("due", 0):
                self._running[name] = asyncio.create_task(self._refresh(name, site, last))

    async def wait(self, seconds: float) -> None:
        """Wait for the running crawls, which go on if they take longer."""
        if self._running and (await asyncio.wait(self._running.values(), timeout=seconds))[1]:
            log.warning(
                "%s is still reading its sites, and knows only part of them", self._bot.name
            )

    async def close(self) -> None:
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)
        self._running.clear()

    async def _refresh(self, name: str, site: dict[str, Any], last: dict[str, Any]) -> None:
        """Crawl a site, and record when to do so again.

        The record holds `started` while a pass is unfinished, so that the next one resumes it.
        """
        db, bot = self._bot.db, self._bot.name
        started = last.get("started") or now().timestamp()
        await db.write(state.save, bot, CRAWL + name, last | {"site": site, "started": started})
        crawl, record = Crawl(self._bot, name, site, started), dict[str, Any](site=site)
        failed, asked = True, 0.0
        try:
            gone = await crawl.run()
            # A bad release or a maintenance page looks like a site that has lost all its pages.
            is_emptied = len(gone) >= (3 if crawl.kept else 1) and len(crawl.kept) <= 1
            if is_emptied and started - (since := last.get("emptied", started)) < _DAY:
                record["emptied"] = since
                crawl.problems.append(f"{len(gone)} pages are gone at once, and are kept for a day")
            else:
                for path in gone:
                    await db.write(stored.remove, bot, PAGE, path)
                failed = crawl.is_partial or not crawl.kept
        except Outage as error:
            crawl.problems.insert(0, f"{error}; its pages are kept, and it will be tried again")
            asked = min(error.wait or 0, _DAY)
            if started > now().timestamp() - _DAY:
                record["started"] = started
        except Exception:  # the edge of a task
            log.exception("%s: %s could not be crawled", bot, site["url"])
        pause = site["refresh_hours"] * 3600
        if failed:
            record["retry"] = pause = min(pause, 2 * last.get("retry", _FIRST_RETRY / 2))
        record["due"] = now().timestamp() + max(pause, asked)
        await db.write(state.save, bot, CRAWL + name, record)
        more = len(crawl.problems) - _MOST_NAMED
        for problem in crawl.problems[:_MOST_NAMED] + [f"and {more} more problems"] * (more > 0):
            log.warning("%s: %s", site["url"], problem)
        log.info("%s: %s has %d pages", bot, site["url"], len(crawl.kept))
