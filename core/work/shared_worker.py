"""Drain the queue on several machines, through Procrastinate.

Its job says only "drain this lane". Order, retries and parking stay with our own rows, and a turn
commits only while its row is unfinished. So a drain that is lost or doubled does no harm.
"""

import asyncio
import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from procrastinate import App, JobContext, PsycopgConnector, SyncPsycopgConnector, jobs
from procrastinate.exceptions import ConnectorException, UniqueViolation
from procrastinate.manager import JobManager, NotificationCallback
from psycopg.errors import RaiseException
from psycopg_pool import AsyncConnectionPool
from sqlalchemy import event, text
from sqlmodel import Session

from denizen.core.base.via import ANY_SURFACE, Via
from denizen.core.bot import Bot
from denizen.core.models.library import first_line
from denizen.core.store import queue
from denizen.core.store.database import Database, StoreError
from denizen.core.store.postgres import TAKEOVER_SECONDS, Postgres
from denizen.core.store.queue import BACKGROUND, OUTGOING, Head
from denizen.core.store.tables import Job, now
from denizen.core.work.attempts import Handler
from denizen.core.work.worker import BACKGROUND_AT_ONCE, POLL_SECONDS, Worker, end

log = logging.getLogger(__name__)

_DRAIN = "denizen.drain"
_POOLS = {"turns": ["turns"], "background": ["background"], "quick": ["quick", "posts"]}
_QUICK_AT_ONCE = 1000  # another bot's turn may be waiting for one of these
_CONNECT_SECONDS = 5
_DEFERRING = JobManager(SyncPsycopgConnector())  # it is always handed a transaction's connection
_stopped_fetching: ContextVar[asyncio.Event] = ContextVar("stopped_fetching")
"""Set once this task's worker takes no more jobs, though those that it has may go on for long."""
_AHEAD = text("""
    SELECT EXISTS (SELECT FROM procrastinate_jobs WHERE lock = :lock AND status = 'todo'),
        (SELECT count(*) FROM job WHERE state = 'waiting' AND room = :room)""")


class SharedWorker(Worker):
    def __init__(
        self, db: Database, bots: Mapping[str, Bot], handlers: Mapping[str, Handler], limit: int
    ) -> None:
        super().__init__(db, bots, handlers, limit)
        assert isinstance(db.backend, Postgres)
        self._conninfo = db.backend.conninfo
        self._pools: list[asyncio.Task[None]] = []
        self._workers: set[asyncio.Task[None]] = set()
        self._draining: dict[int | None, int | None] = {}
        """For each drain in hand, the Procrastinate worker that fetched it."""
        event.listen(db.writes, "after_flush", _defer_flushed)
        logging.getLogger("procrastinate").setLevel(logging.CRITICAL)  # we tell of each outage once
        logging.getLogger("psycopg.pool").setLevel(logging.CRITICAL)

    def wake(self) -> None:
        """Do nothing, since Postgres wakes the workers."""

    async def run(self) -> None:
        connector, self._connections = PsycopgConnector(), _connections(self._conninfo)
        self._app = App(connector=connector)
        self._app.job_manager = self._manager = _Manager(connector, self._takes)
        self._app.task(name=_DRAIN, pass_context=True)(self._drain)
        await self._connections.open(wait=False)  # a wait that runs out would close it for good
        await self._app.open_async(self._connections)
        self._pools = [asyncio.create_task(self._keep_pool(name)) for name in _POOLS]
        await super().run()

    async def cancel(self) -> None:
        self._stopping = True
        if self._pools:
            self._manager.is_closing = True
            await asyncio.gather(super().cancel(), end([*self._pools, *self._workers]))
            await self._connections.close()

    async def _dispatch(self, ready: list[Head]) -> None:
        """Defer what has fallen due or been resumed, and what a dead worker had in hand."""
        with suppress(ConnectorException):
            # One that is being replaced stops its own heartbeat before its jobs have ended.
            for worker in filter(None, set(self._draining.values())):
                await self._manager.update_heartbeat(worker)
            for job in await self._manager.get_stalled_jobs(
                seconds_since_heartbeat=TAKEOVER_SECONDS
            ):
                # A new job takes its place, which its old worker cannot finish if it wakes.
                await self._manager.finish_job(job, jobs.Status.FAILED, delete_job=True)
        if ready and (missed := await self.db.read(_undeferred, ready)):
            await self.db.write(_defer_each, missed)

    async def _drain(self, context: JobContext, lane: str, via: Via) -> None:
        """Run a lane's due jobs. Any that are left, as in an outage, are deferred again."""
        self._draining[context.job.id] = context.job.worker_id
        with suppress(StoreError):
            try:
                while head := await self._next(lane, via, context.job.id):
                    await asyncio.wait([self._start(head)])
            finally:
                del self._draining[context.job.id]

    async def _next(self, lane: str, via: Via, drain: int | None) -> Head | None:
        """Return the lane's first job, unless it is not due or came by another surface."""
        head = next(filter(self._can_take, await self.db.read(_heads, lane, drain)), None)
        if head is None or head.via != via or head.paused or self._manager.is_closing:
            return None
        return head if self._is_ready(head) else None

    async def _keep_pool(self, pool: str) -> None:
        """Keep a worker on the pool, replacing it when its queues change or it loses Postgres."""
        while True:
            if queues := sorted(self._queues(pool)):
                _stopped_fetching.set(stopped := asyncio.Event())
                self._workers.add(running := asyncio.create_task(self._run_pool(pool, queues)))
                running.add_done_callback(self._workers.discard)
                while not stopped.is_set() and queues == sorted(self._queues(pool)):
                    await asyncio.sleep(POLL_SECONDS)
                if not stopped.is_set():
                    running.cancel()  # it finishes the jobs that it has, beside the next
                    continue
            await asyncio.sleep(POLL_SECONDS)

    async def _run_pool(self, pool: str, queues: list[str]) -> None:
        limits = {"turns": self.limit, "background": BACKGROUND_AT_ONCE, "quick": _QUICK_AT_ONCE}
        try:
            await self._app.run_worker_async(
                name=pool,
                queues=queues,
                concurrency=limits[pool],
                delete_jobs="always",
                install_signal_handlers=False,
                fetch_job_polling_interval=POLL_SECONDS / 2,
                abort_job_polling_interval=3600,
                update_heartbeat_interval=TAKEOVER_SECONDS / 5,
                stalled_worker_timeout=TAKEOVER_SECONDS,
            )
        except ConnectorException as error:
            log.debug("a worker starts again: %s", first_line(error.__cause__ or error))
        finally:
            _stopped_fetching.get().set()

    def _queues(self, pool: str) -> dict[str, tuple[str, str, Via]]:
        return {
            _queue(kind, name, via): (kind, name, via)
            for name, bot in self.bots.items()
            for via in [*bot.surfaces, ANY_SURFACE]
            for kind in _POOLS[pool]
        }

    def _takes(self) -> set[str]:
        """Return the queues whose jobs this process can do just now."""
        pools = ["quick"] if self._stopping else _POOLS
        return {
            name
            for pool in pools
            for name, (kind, bot, via) in self._queues(pool).items()
            if self._serves(bot, via, outgoing=kind == "posts")
        }


class _Manager(JobManager):
    def __init__(self, connector: PsycopgConnector, takes: Callable[[], set[str]]) -> None:
        super().__init__(connector)
        self._takes, self.is_closing = takes, False
        self._listeners: dict[NotificationCallback, set[str]] = {}
        self._news: Counter[str] = Counter()

    async def listen_for_jobs(
        self, *, on_notification: NotificationCallback, queues: Iterable[str] | None = None
    ) -> None:
        async def count(*, channel: str, notification: jobs.Notification) -> None:
            self._news[channel.partition("#")[2]] += 1
            await on_notification(channel=channel, notification=notification)

        # A worker cancels its listener as soon as it stops fetching, which tells us so.
        try:
            if all(name.startswith("background-") for name in queues or ()):
                await asyncio.Future()  # these can wait for a poll, which saves a connection
            self._listeners[count] = set(queues or ())
            await super().listen_for_jobs(on_notification=count, queues=queues)
        finally:
            self._listeners.pop(count, None)
            _stopped_fetching.get().set()

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> jobs.Job | None:
        """Fetch a job, and look again if news came meanwhile, which a worker would ignore."""
        heard = None
        while (wanted := self._takes().intersection(queues or ())) and not self.is_closing:
            before, heard = heard, sum(self._news[name] for name in wanted)
            if heard == before:
                break
            try:
                if job := await super().fetch_job(list(wanted), worker_id):
                    return job
            except UniqueViolation:  # two workers reached for one lock at once
                heard = None
        return None

    async def finish_job(self, job: jobs.Job, status: jobs.Status, delete_job: bool) -> None:
        """Finish a job, retrying through an outage, or it would keep its lock for ever."""
        while True:
            try:
                await super().finish_job(job, status, delete_job)
                break
            except ConnectorException as error:
                if self.is_closing or isinstance(error.__cause__, RaiseException):  # taken over
                    return
                await asyncio.sleep(POLL_SECONDS)
        # The next job with this lock is free now, and nobody is told of that.
        for listener in [one for one, queues in self._listeners.items() if job.queue in queues]:
            await listener(
                channel=f"#{job.queue}", notification={"type": "job_inserted", "job_id": 0}
            )


def _connections(conninfo: str) -> AsyncConnectionPool:
    """Make Procrastinate's pool. It autocommits, since each query is one statement."""

    async def configure(connection: Any) -> None:
        await connection.set_autocommit(True)
        await connection.execute("SET synchronous_commit = off")  # a lost drain is deferred again

    return AsyncConnectionPool(
        conninfo,
        min_size=1,
        max_size=3,
        open=False,
        configure=configure,
        timeout=_CONNECT_SECONDS,
        reconnect_timeout=_CONNECT_SECONDS,  # or its backoff grows to minutes in an outage
    )


def _defer_flushed(session: Session, _: object) -> None:
    changed = [job for job in [*session.new, *session.dirty] if isinstance(job, Job)]
    _defer_each(session, [job for job in changed if job.state == "waiting" and job.due <= now()])


def _defer_each(session: Session, due: Iterable[Job | Head]) -> None:
    for job in due:
        _defer(session, job)


def _defer(session: Session, job: Job | Head) -> None:
    connection = session.connection()
    deferred, crowd = connection.execute(_AHEAD, {"lock": _lock(job), "room": job.room}).one()
    if not deferred:
        drain = jobs.Job(
            task_name=_DRAIN,
            task_kwargs={"lane": job.lane, "via": job.via},
            queue=_queue(_kind(job), job.bot, job.via),
            lock=_lock(job),
            queueing_lock=None,
            priority=-(crowd // 2).bit_length(),  # so that a flood starves no other room
        )
        _DEFERRING.defer_job(drain, connection=connection.connection.driver_connection)


def _undeferred(session: Session, heads: list[Head]) -> list[Head]:
    locks = set(session.connection().scalars(text("SELECT lock FROM procrastinate_jobs")))
    return [head for head in heads if _lock(head) not in locks]


def _heads(session: Session, lane: str, drain: int | None) -> list[Head]:
    """Return the lane's first jobs, or none if the drain was taken over during a pause."""
    heads = queue.heads_of(session, lane)
    still_ours = text("SELECT true FROM procrastinate_jobs WHERE id = :id")
    return heads if heads and session.connection().scalar(still_ours, {"id": drain}) else []


def _kind(job: Job | Head) -> str:
    """Return the kind of queue for a job, which is the same for its whole lane."""
    if job.lane.startswith("turn:"):
        return "turns"
    return "background" if job.kind in BACKGROUND else "posts" if job.kind in OUTGOING else "quick"


def _lock(job: Job | Head) -> str:
    return f"{job.lane} by {job.via}"


def _queue(kind: str, bot: str, via: Via) -> str:
    """Return a queue's name, kept short because it is part of a channel's."""
    return f"{kind}-{hashlib.sha256(f'{bot} {via}'.encode()).hexdigest()[:16]}"
