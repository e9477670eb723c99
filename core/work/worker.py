"""Drain the queue on one machine: each lane in order, different lanes side by side."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial

from sqlmodel import Session

from denizen.core.base.via import ANY_SURFACE, Via
from denizen.core.bot import Bot
from denizen.core.store import queue
from denizen.core.store.database import Database, StoreError
from denizen.core.store.queue import ASK, BACKGROUND, OUTGOING, Head
from denizen.core.store.tables import Job, now
from denizen.core.work import budget, retries
from denizen.core.work.attempts import Attempts, Handler
from denizen.core.work.backlog import Backlog, pool_of

log = logging.getLogger(__name__)

POLL_SECONDS = 1  # for what other processes add
BACKGROUND_AT_ONCE = 4
_A_FEW = 4
_SOON = timedelta(seconds=2 * POLL_SECONDS)
# Reading every due job costs about a fiftieth of this for each, so a long queue is read less often.
_REST_PER_JOB = 0.0005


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
        self._backlog = Backlog()
        self._ended: set[str] = set()
        """The lanes whose job has ended since the last look at the queue."""
        self._newest, self._rested_at = 0, 0.0
        self._stopping = False
        self._quiet_until = 0.0

    def wake(self) -> None:
        self._wake.set()

    def is_rushed(self) -> bool:
        return sum(head.kind == "reply" for head in self._running) > _A_FEW

    async def run(self) -> None:
        while True:
            self._wake.clear()
            try:
                pause = await self._look()
            except Exception as error:  # the edge of the queue, without which nothing is answered
                self._report(error)
                pause = POLL_SECONDS
            await _briefly(self._wake, pause)

    async def heads(self) -> list[Head]:
        """Return the next job of each lane that this process may run."""
        return self._runnable(await self.db.read_inline(queue.heads, self._all_quiet))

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
                    busy = any(head.kind not in BACKGROUND for head in self._running)
                    if not due and not busy and not progress.is_set():
                        break
                    await _briefly(progress)

    async def cancel(self) -> None:
        tasks = [task for _, task in self._active.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _look(self) -> float:
        """Read the queue, start what is ready, and return the seconds until the next look.

        Between two readings of all that is due, only the lanes that are known to have changed are
        read. So a new message costs the same however many wait.
        """
        ended, self._ended = self._ended, set()
        waits: list[float] = [POLL_SECONDS]
        if (rest := self._rested_at - time.monotonic()) > 0:
            found, self._newest = await self.db.read_inline(self._changed_heads, ended)
            waits.append(rest)
        else:
            before = None if self._all_quiet else now() + _SOON
            found, self._newest, size = await self.db.read_inline(queue.due_heads, before)
            self._rested_at = time.monotonic() + size * _REST_PER_JOB
            self._backlog.clear({head.room for head in [*found, *self._running]})
        heads, at = self._runnable(found), now()
        waits += [(head.due - at).total_seconds() for head in heads if head.due > at]
        await self._dispatch([head for head in heads if self._is_ready(head)])
        return min(waits)

    def _changed_heads(self, session: Session, ended: set[str]) -> tuple[list[Head], int]:
        """Return the first jobs of the lanes that gained or ended one, and the newest job's id."""
        added = queue.added_since(session, self._newest)
        lanes = [
            lane
            for lane in {*ended, *added.values()}
            if lane not in self._active and lane not in self._backlog.lanes
        ]
        return queue.heads_of(session, *lanes), max(added, default=self._newest)

    async def _dispatch(self, ready: list[Head]) -> None:
        """Add jobs to the backlog, and start as many as there are free slots."""
        self._backlog.add(ready)
        rooms = Counter(head.room for head in self._running)
        pools = Counter(map(pool_of, self._running))
        for pool in self._backlog.pools:
            most = BACKGROUND_AT_ONCE if pool == "background" else self.limit
            # A question from another bot runs in its idle asker's stead.
            while (pools[pool] < most or pool == ASK) and pool in self._backlog.pools:
                head = self._backlog.take(pool, rooms)
                pools[pool] += 1
                rooms[head.room] += 1
                self._start(head)

    def _start(self, head: Head) -> asyncio.Task[None]:
        task = asyncio.create_task(self._work(head))
        self._active[head.lane] = (head, task)
        return task

    async def _work(self, head: Head) -> None:
        try:
            job = await self.db.read_inline(self._still_next, head)
            if job and (bot := self.bots.get(job.bot)):
                await self.attempts.make(bot, job)
        except Exception as error:  # even the failure could not be recorded
            self.stuck[head.id] = retries.reason_for(error)
            self._report(error)
            await asyncio.sleep(5)
        finally:
            del self._active[head.lane]
            self._ended.add(head.lane)
            self._progress.set()
            self._progress = asyncio.Event()
            self.wake()

    def _still_next(self, session: Session, head: Head) -> Job | None:
        """Return a head's job, unless it was finished, paused or put off since it was listed."""
        heads = self._runnable(queue.heads_of(session, head.lane))
        is_next = any(one.id == head.id and self._is_due(one) for one in heads)
        return queue.get(session, head.id) if is_next else None

    def _runnable(self, heads: Iterable[Head]) -> list[Head]:
        """Return each lane's first job among those that this process can take, unless it is paused.

        One that came by another surface holds nothing up: a dry run or a chat may never come back.
        """
        first: dict[str, Head] = {}
        for head in filter(self._can_take, heads):
            first.setdefault(head.lane, head)
        return [head for head in first.values() if not head.paused]

    @property
    def _running(self) -> list[Head]:
        return [head for head, _ in self._active.values()]

    def _busy_lanes(self, waiting: list[Head], background: bool) -> int:
        heads = [*waiting, *self._running]
        awaited = [head for head in heads if background or head.kind not in BACKGROUND]
        return len({head.lane for head in awaited if head.id not in self.stuck})

    def _is_ready(self, head: Head) -> bool:
        return self._is_due(head) and head.lane not in self._active

    def _is_due(self, head: Head) -> bool:
        return head.due <= now() or (self._all_quiet and not head.attempts)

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
