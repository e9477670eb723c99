"""Open the store, and run its transactions."""

import asyncio
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from pydantic import SecretStr
from sqlalchemy import event
from sqlalchemy.orm import sessionmaker
from sqlmodel import Session

from denizen.core.base.errors import OperatorError
from denizen.core.store import backup, sqlite
from denizen.core.store import log as causes
from denizen.core.store.backend import Backend
from denizen.core.store.backend import StoreError as StoreError

P = ParamSpec("P")
T = TypeVar("T")

RESERVE_BYTES = 20_000_000
_READERS = 4
_INLINE_READ_SECONDS, _LOOP_SECONDS = 0.1, 1
_SLOW_SECONDS, _FAILURE_SECONDS = 5, 60


class Database:
    """Store code is plain functions of a `Session`; each call here is one transaction."""

    def __init__(self, folder: Path, url: SecretStr | None = None) -> None:
        self.folder, self.is_shared = folder, url is not None
        self.backend: Backend
        if url is None:
            self.backend = sqlite.SQLite(folder)
        else:
            from denizen.core.store.postgres import Postgres

            self.backend = Postgres(url.get_secret_value())
        self.locks = self.backend.locks
        self.writes = sessionmaker(self.backend.writing, class_=Session, expire_on_commit=False)
        event.listen(self.writes, "after_flush", causes.notice_new_rows)
        self._reads = sessionmaker(self.backend.reading, class_=Session, autoflush=False)
        self._readers = ThreadPoolExecutor(_READERS, "denizen-read")
        self._writer = ThreadPoolExecutor(1, "denizen-write")
        self._reading_inline = asyncio.Lock()
        self._inline: Session | None = None
        self._slow_until: dict[str, float] = {}
        self._failed_until = 0.0
        try:
            self._prepare()
        except OperatorError:
            self.close()
            raise

    @property
    def is_failing(self) -> bool:
        """Tell whether a write has just failed, which is how a quota or a bad disk shows."""
        return time.monotonic() < self._failed_until

    async def read(
        self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        call = partial(self._transact, self._reads, lambda s: work(s, *args, **kwargs))
        return await asyncio.get_running_loop().run_in_executor(self._readers, call)

    async def write(
        self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        call = partial(self._transact, self.writes, lambda s: work(s, *args, **kwargs))
        try:
            result = await asyncio.get_running_loop().run_in_executor(self._writer, call)
        except StoreError:
            self._failed_until = time.monotonic() + _FAILURE_SECONDS
            raise
        self._failed_until = 0
        return result

    async def read_inline(
        self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run a short read that every turn makes. It must be safe to run twice.

        SQLite hands the GIL over at each row, so busy threads double the cost of a turn. This is
        tried on the event loop, and goes to a thread only if it proves slow.
        """
        if not self.is_shared and time.monotonic() > self._slow_until.get(work.__qualname__, 0):
            async with self._reading_inline:
                await asyncio.sleep(0)  # one in each pass of the loop, so that sockets are served
                with suppress(sqlite.TooSlow):
                    return self._read_briefly(lambda s: work(s, *args, **kwargs))
            self._slow_until[work.__qualname__] = time.monotonic() + _SLOW_SECONDS
        return await self.read(work, *args, **kwargs)

    async def write_inline(
        self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run a short write on the event loop. Its thread only waits for the lock and the disk."""
        if self.is_shared:
            return await self.write(work, *args, **kwargs)
        loop = asyncio.get_running_loop()
        return await self.write(lambda s: _on_loop(loop, partial(work, s, *args, **kwargs)))

    async def leads(self, name: str) -> bool:
        """Try to become the one process that does a thing, and tell whether this one is."""
        return self.locks.holds(name) or await asyncio.to_thread(self.locks.take, name)

    def require_space(self) -> None:
        """Refuse new work a little early, so that the work in hand can still be committed."""
        if self.is_shared:
            return
        try:
            free = shutil.disk_usage(self.folder).free
        except OSError as error:
            raise StoreError(f"{self.folder}: {error.strerror}; fix data_dir") from None
        if free < RESERVE_BYTES:
            raise StoreError(f"{self.folder}: {sqlite.ADVICE[sqlite3.SQLITE_FULL]}")

    async def scrub(self) -> None:
        def scrub() -> None:
            with self.backend.explained():
                self.backend.scrub()
            backup.clear_staging(self.folder)

        await asyncio.to_thread(scrub)  # not on the writer's thread, so that turns go on

    def close(self) -> None:
        if self._inline:
            self._inline.close()
        self._readers.shutdown()
        self._writer.shutdown()
        self.backend.reading.dispose()
        self.backend.writing.dispose()
        self.locks.close()

    def _prepare(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            with self.backend.explained():
                self.backend.prepare()
        except OSError as error:
            problem = f"cannot write ({error.strerror}); check the disk, or fix data_dir"
            raise StoreError(f"{self.folder}: {problem}") from None

    def _transact(self, sessions: "sessionmaker[Session]", work: Callable[[Session], T]) -> T:
        with self.backend.explained(), self._begun(sessions) as session:
            result = work(session)
            if sessions is self.writes:
                causes.append_noticed(session)
                session.commit()
            return result

    def _read_briefly(self, work: Callable[[Session], T]) -> T:
        """Run a read on a snapshot of its own, in a session that is kept for the next.

        A turn makes a dozen, and opening a session takes longer than most of them do.
        """
        with self.backend.explained():
            session = self._inline = self._inline or self._reads()
            connection = session.connection()
            driver: Any = connection.connection.driver_connection
            try:
                if not driver.in_transaction:
                    driver.execute("BEGIN")
                with sqlite.limited(connection, _INLINE_READ_SECONDS):
                    return work(session)
            finally:
                session.expunge_all()
                driver.rollback()

    def _begun(self, sessions: "sessionmaker[Session]") -> Session:
        def begin() -> Session:
            with self.backend.explained():
                (session := sessions()).connection()
                return session

        if self.is_shared:
            with suppress(StoreError):  # a server that has restarted leaves dead connections
                return begin()
        return begin()


def _on_loop(loop: asyncio.AbstractEventLoop, call: Callable[[], T]) -> T:
    """Run a call on the loop from another thread, or right here if the loop is stuck or over."""
    outcome: Future[T] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(call())
            except BaseException as error:  # the waiting thread raises it
                outcome.set_exception(error)

    with suppress(RuntimeError):
        loop.call_soon_threadsafe(run)
        wait([outcome], _LOOP_SECONDS)
    return call() if outcome.cancel() else outcome.result()


def batches(values: Iterable[T], size: int = 5000) -> Iterator[list[T]]:
    """Yield the values in lists, since a statement takes a limited number of parameters."""
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch
