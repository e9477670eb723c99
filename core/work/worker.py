"""Drain the queue: each lane in order, different lanes side by side."""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from denizen.core.bot import Bot
from denizen.core.errors import OperatorError
from denizen.core.models.client import Request
from denizen.core.store.database import Database, StoreError
from denizen.core.store.tables import Job, now
from denizen.core.work import budget, queue, retries
from denizen.core.work.budget import OverBudget
from denizen.core.work.queue import ASK, BACKGROUND, EVENT, OUTGOING, Head

log = logging.getLogger(__name__)

Handler = Callable[[Bot, Job], Awaitable[None]]
_POLL_SECONDS = 1  # for what other processes add
_BACKGROUND_AT_ONCE = 4
_PATIENCE = 5
_PROBE_TIMEOUT = 30


class Worker:
    def __init__(
        self, db: Database, bots: Mapping[str, Bot], handlers: Mapping[str, Handler], limit: int
    ) -> None:
        self.db, self.bots, self.handlers, self.limit = db, bots, handlers, limit
        self.outcomes: Counter[tuple[str, str, str]] = Counter()
        """Runs since the start, by bot, kind and outcome."""
        self.seconds: dict[tuple[str, str], float] = defaultdict(float)
        self.stuck: dict[int, str] = {}
        """Jobs that someone at a keyboard should stop waiting for, and why."""
        self.all_quiet = False
        """No more messages will come, so nothing waits for a conversation to go quiet."""
        self._active: dict[str, tuple[Head, asyncio.Task[None]]] = {}
        self._wake = asyncio.Event()
        self._progress = asyncio.Event()
        self._delivered: dict[tuple[str, str], float] = {}
        self._failed: dict[int, tuple[float, int]] = {}
        self._served: dict[str, float] = {}
        self._probed: dict[str, float] = {}
        self._stopping = False
        self._quiet_until = 0.0

    def wake(self) -> None:
        self._wake.set()

    async def run(self) -> None:
        while True:
            self._wake.clear()
            try:
                wait = self._dispatch(await self.heads())
            except StoreError as error:
                self._report_store(error)
                wait = _POLL_SECONDS
            await _briefly(self._wake, wait)

    async def heads(self) -> list[Head]:
        """The next job of each lane that is this process's to do.

        One that came by another surface holds nothing up: a dry run or a chat may never come back.
        """
        first: dict[str, Head] = {}
        for head in await self.db.read(queue.heads, list(self.bots)):
            if self._can_take(head):
                first.setdefault(head.lane, head)
        return [head for head in first.values() if not head.paused]

    async def settle(self, *, background: bool, leave: int = 0) -> None:
        """Wait until all that can be done is done, or at most `leave` lanes have work."""
        self.wake()
        while True:
            progress = self._progress
            active = [head for head, _ in self._active.values()]
            lanes = {
                head.lane
                for head in [*active, *await self.heads()]
                if head.id not in self.stuck and (background or head.kind not in BACKGROUND)
            }
            if len(lanes) <= leave and not progress.is_set():
                return
            await _briefly(progress)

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

    def _is_due(self, job: Head | Job) -> bool:
        return job.due <= now() or (self.all_quiet and not job.attempts)

    def _can_take(self, head: Head) -> bool:
        if head.bot not in self.bots or (self._stopping and head.kind not in (*OUTGOING, ASK)):
            return False
        surface = self.bots[head.bot].surfaces.get(head.via)
        if surface is None:
            return head.via == queue.ANY_SURFACE
        return surface.adapter is not None or head.kind not in OUTGOING

    def _dispatch(self, heads: list[Head]) -> float:
        """Start what is due, and return how long to wait for the rest."""
        time_now = now()
        rooms = Counter(head.room for head, _ in self._active.values())
        pools = Counter(_pool(head) for head, _ in self._active.values())
        ready = []
        for head in heads:
            if self._is_due(head) and head.lane not in self._active:
                ready.append((rooms[head.room], head))
                rooms[head.room] += 1
        self._served = {h.room: self._served[h.room] for h in heads if h.room in self._served}
        # The room with the least in hand goes first, and then the one that was served longest
        # ago, so that a flood starves no other.
        ready.sort(key=lambda pair: (pair[0], self._served.get(pair[1].room, 0)))
        for _, head in ready:
            pool = _pool(head)
            most = _BACKGROUND_AT_ONCE if pool == "background" else self.limit
            if pools[pool] < most or pool == ASK:  # which runs in its idle asker's stead
                pools[pool] += 1
                self._served[head.room] = time.monotonic()
                self._active[head.lane] = (head, asyncio.create_task(self._work(head)))
        waits = [(head.due - time_now).total_seconds() for head in heads if head.due > time_now]
        return min([_POLL_SECONDS, *waits])

    async def _work(self, head: Head) -> None:
        try:
            if bot := self.bots.get(head.bot):
                job = await bot.db.read(lambda session: session.get_one(Job, head.id))
                current = job.state == "waiting" and job.lane == head.lane
                if current and self._is_due(job):  # the list may have been stale
                    await self._attempt(bot, job)
        except Exception as error:  # even the failure could not be recorded
            self.stuck[head.id] = retries.reason_for(error)
            self._report_store(error)
            await asyncio.sleep(5)
        finally:
            del self._active[head.lane]
            self._progress.set()
            self._progress = asyncio.Event()
            self.wake()

    async def _attempt(self, bot: Bot, job: Job) -> None:
        started = time.monotonic()
        try:
            bot.db.require_space()  # or a model is paid for an answer that cannot be kept
            await self.handlers[job.kind](bot, job)
        except StoreError:
            raise
        except Exception as error:  # the edge of a turn
            last, count = self._failed.get(job.id, (time.monotonic(), 0))
            if count >= _PATIENCE - 1 and retries.is_unexplained(error):
                await self._probe(bot, job, last)
            others_work = self._last_success(bot, job) > last
            self._failed[job.id] = (time.monotonic(), count + 1)
            job = await bot.db.write(retries.record_failure, bot, job.id, error, others_work)
            self.outcomes[job.bot, job.kind, "held" if job.state == "held" else "failed"] += 1
            if job.state != "waiting":
                del self._failed[job.id]
            self._report(bot, job, error, count + 1)
        else:
            self.outcomes[job.bot, job.kind, "done"] += 1
            if job.kind in OUTGOING:
                self._delivered[job.bot, job.via] = time.monotonic()
            self._failed.pop(job.id, None)
            self.stuck.pop(job.id, None)
            seconds = round(time.monotonic() - started, 3)
            live = job.via in bot.surfaces and bot.surfaces[job.via].mode == "live"
            log.log(
                logging.INFO if live and job.kind in ("reply", "post") else logging.DEBUG,
                *("%s: %s %d on %s took %.2f s", bot.name, job.kind, job.id, job.via, seconds),
                extra={"bot": bot.name, "job": job.id, "kind": job.kind, "seconds": seconds},
            )
        self.seconds[job.bot, job.kind] += time.monotonic() - started

    def _last_success(self, bot: Bot, job: Job) -> float:
        """When the service that this job needs last worked for any job."""
        if job.kind in OUTGOING:
            return self._delivered.get((job.bot, job.via), 0)
        return (bot.sleep_model if job.kind in BACKGROUND else bot.model).answered_at

    async def _probe(self, bot: Bot, job: Job, since: float) -> None:
        """With no other traffic, only a test tells an outage from a message that always fails."""
        if job.kind not in ("reply", EVENT, ASK) or self._last_success(bot, job) > since:
            return
        if self._probed.get(bot.name, 0) > since:  # one answer serves all that are failing
            return
        self._probed[bot.name] = time.monotonic()
        request = Request([{"role": "user", "content": "Answer with the word OK."}])
        with suppress(TimeoutError, *retries.EXPECTED):
            async with (
                asyncio.timeout(_PROBE_TIMEOUT),
                budget.spending(bot, job, bot.model, request) as paid,
            ):
                await paid(await bot.model.ask(request))

    def _report_store(self, error: Exception) -> None:
        if time.monotonic() > self._quiet_until:
            log.error("%s", retries.reason_for(error))
            self._quiet_until = time.monotonic() + 60

    def _report(self, bot: Bot, job: Job, error: Exception, attempts: int) -> None:
        reason = retries.reason_for(error)
        hopeless = isinstance(error, OperatorError | OverBudget) or attempts >= _PATIENCE
        if job.state == "parked" or (job.state == "waiting" and hopeless):
            self.stuck[job.id] = reason
        surface = bot.surfaces.get(job.via)
        unexpected = not isinstance(error, retries.EXPECTED)
        news = attempts == 1 or job.state == "parked"
        if unexpected or (news and (surface is None or surface.mode == "live")):
            log.warning(
                "%s: %s (job %d is %s)",
                *(bot.name, reason, job.id, job.state),
                exc_info=error if unexpected else None,
                extra={"bot": bot.name, "job": job.id, "kind": job.kind},
            )


async def _briefly(event: asyncio.Event, seconds: float = _POLL_SECONDS) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def _pool(head: Head) -> str:
    """Separate slots, so that slow models hold up neither posts nor commands."""
    if head.kind in BACKGROUND:
        return "background"
    return head.kind if head.kind in ("reply", "listen", EVENT, ASK) else "quick"
