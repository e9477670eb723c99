"""Drain the queue on one machine: each lane in order, different lanes side by side."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial

from denizen.core.base.via import ANY_SURFACE, Via
from denizen.core.bot import Bot
from denizen.core.store import queue
from denizen.core.store.database import Database, StoreError
from denizen.core.store.queue import ASK, BACKGROUND, EVENT, OUTGOING, Head
from denizen.core.store.tables import Job, now
from denizen.core.work import budget, retries
from denizen.core.work.attempts import Attempts, Handler

log = logging.getLogger(__name__)

POLL_SECONDS = 1  # for what other processes add
BACKGROUND_AT_ONCE = 4
_A_FEW = 4
_REST = 3  # times as long as a look at the queue took, so that a long one is read less often
_BACKGROUND_REST = 30  # likewise: each recent conversation has such a job waiting


class Worker:
    def __init__(
        self, db: Database, bots: Mapping[str, Bot], handlers: Mapping[str, Handler], limit: int
    ) -> None:
        self.db, self.bots, self.limit = db, bots, limit
        self.attempts = Attempts({k: partial(budget.run_job, run) for k, run in handlers.items()})
        self.stuck = self.attempts.stuck
        self._all_quiet = False
        self._active: dict[str, tuple[Head, asyncio.Task[None]]] = {}
        self._wake, self._progress = asyncio.Event(), asyncio.Event()
        self._served: dict[str, float] = {}
        self._stopping = False
        self._quiet_until = 0.0

    def wake(self) -> None:
        self._wake.set()

    def is_rushed(self) -> bool:
        return sum(_pool(head) == "reply" for head, _ in self._active.values()) > _A_FEW

    async def run(self) -> None:
        background_at = 0.0
        while True:
            self._wake.clear()
            started = time.monotonic()
            background = self._all_quiet or started >= background_at
            try:
                heads = await self.heads(background=background)
                await self._dispatch([head for head in heads if self._is_ready(head)])
            except Exception as error:  # the edge of the queue, without which nothing is answered
                self._report(error)
                heads = []
            took = time.monotonic() - started
            if background:
                background_at = started + min(POLL_SECONDS, _BACKGROUND_REST * took)
            if len(heads) > self.limit:
                await asyncio.sleep(min(0.1, _REST * took))
            waits = [(head.due - now()).total_seconds() for head in heads if head.due > now()]
            waits.append(POLL_SECONDS if background else background_at - time.monotonic())
            await _briefly(self._wake, min(waits))

    async def heads(self, *, background: bool = True) -> list[Head]:
        """Return the next job of each lane that this process may run.

        One that came by another surface holds nothing up: a dry run or a chat may never come back.
        """
        first: dict[str, Head] = {}
        if background:
            found = await self.db.read_inline(queue.heads, self._all_quiet)
        else:
            found = await self.db.read_inline(queue.awaited_heads)
        for head in found:
            if self._can_take(head):
                first.setdefault(head.lane, head)
        return [head for head in first.values() if not head.paused]

    async def settle(self, *, background: bool = False, leave: int = 0) -> None:
        """Wait until all that can be done is done, or at most `leave` lanes have work.

        With `background`, no more messages will come: nothing waits for a room to go quiet.
        """
        self._all_quiet |= background
        self._wake.set()
        try:
            while True:
                progress = self._progress
                if self._busy_lanes([], background) <= leave:  # else the store need not be asked
                    busy = self._busy_lanes(await self.heads(), background)
                    if busy <= leave and not progress.is_set():
                        return
                await _briefly(progress)
        finally:
            self._all_quiet &= not background

    async def finish_in_hand(self, seconds: float) -> None:
        """Start no more turns, but post the replies of those that are running."""
        self._stopping = True
        with suppress(TimeoutError, StoreError):
            async with asyncio.timeout(seconds):
                while True:
                    progress = self._progress
                    due = [head for head in await self.heads() if self._is_due(head)]
                    busy = any(head.kind not in BACKGROUND for head, _ in self._active.values())
                    if not due and not busy and not progress.is_set():
                        break
                    await _briefly(progress)

    async def cancel(self) -> None:
        tasks = [task for _, task in self._active.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _dispatch(self, ready: list[Head]) -> None:
        """Start as many of the ready jobs as there are free slots.

        The room with the fewest running jobs goes first, and then the one that was served longest
        ago, so that a flood starves no other.
        """
        rooms = Counter(head.room for head, _ in self._active.values())
        pools = Counter(_pool(head) for head, _ in self._active.values())
        self._served = {
            room: self._served.get(room, 0) for room in [*rooms, *(h.room for h in ready)]
        }
        order = []
        for head in ready:
            order.append((rooms[head.room], self._served[head.room], head))
            rooms[head.room] += 1
        for *_, head in sorted(order):
            pool = _pool(head)
            most = BACKGROUND_AT_ONCE if pool == "background" else self.limit
            if pools[pool] < most or pool == ASK:  # which runs in its idle asker's stead
                pools[pool] += 1
                self._served[head.room] = time.monotonic()
                self._start(head)

    def _start(self, head: Head) -> asyncio.Task[None]:
        task = asyncio.create_task(self._work(head))
        self._active[head.lane] = (head, task)
        return task

    async def _work(self, head: Head) -> None:
        try:
            if bot := self.bots.get(head.bot):
                job = await bot.db.read_inline(queue.get, head.id)
                current = job.state == "waiting" and job.lane == head.lane
                if current and self._is_due(job):  # the list may have been stale
                    await self.attempts.make(bot, job)
        except Exception as error:  # even the failure could not be recorded
            self.stuck[head.id] = retries.reason_for(error)
            self._report(error)
            await asyncio.sleep(5)
        finally:
            del self._active[head.lane]
            self._progress.set()
            self._progress = asyncio.Event()
            self.wake()

    def _busy_lanes(self, waiting: list[Head], background: bool) -> int:
        heads = [*waiting, *(head for head, _ in self._active.values())]
        awaited = [head for head in heads if background or head.kind not in BACKGROUND]
        return len({head.lane for head in awaited if head.id not in self.stuck})

    def _is_ready(self, head: Head) -> bool:
        return self._is_due(head) and head.lane not in self._active

    def _is_due(self, job: Head | Job) -> bool:
        return job.due <= now() or (self._all_quiet and not job.attempts)

    def _can_take(self, head: Head) -> bool:
        if self._stopping and head.kind not in (*OUTGOING, ASK):
            return False
        return self._serves(head.bot, head.via, outgoing=head.kind in OUTGOING)

    def _serves(self, bot: str, via: Via, *, outgoing: bool) -> bool:
        surface = self.bots[bot].surfaces.get(via) if bot in self.bots else None
        if surface is None:
            return bot in self.bots and via == ANY_SURFACE
        return surface.can_post or not outgoing

    def _report(self, error: Exception) -> None:
        if time.monotonic() > self._quiet_until:
            trace = None if isinstance(error, retries.EXPECTED) else error
            log.error("%s", retries.reason_for(error), exc_info=trace)
            self._quiet_until = time.monotonic() + 60


async def end(tasks: Collection[asyncio.Task[None]]) -> None:
    """Cancel them until they have ended. psycopg's pool can swallow a cancellation."""
    while running := [task for task in tasks if not task.done()]:
        for task in running:
            task.cancel()
        await asyncio.wait(running, timeout=POLL_SECONDS)


async def _briefly(event: asyncio.Event, seconds: float = POLL_SECONDS) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def _pool(head: Head) -> str:
    """Return a job's pool of slots. Posts and commands have theirs, so no model holds them up."""
    if head.kind in BACKGROUND:
        return "background"
    return head.kind if head.kind in ("reply", "listen", EVENT, ASK) else "quick"
