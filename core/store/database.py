"""Open the store, and run transactions off the event loop."""

import asyncio
import json
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DatabaseError
from sqlmodel import Session

from denizen.core.errors import OperatorError
from denizen.core.store.migrations import upgrade

P = ParamSpec("P")
T = TypeVar("T")

FILE_NAME = "denizen.db"
RESERVE_BYTES = 20_000_000
_READERS = 4
_PATIENCE_SECONDS = 120
_FAILURE_SECONDS = 60
_ADVICE = {
    sqlite3.SQLITE_FULL: "the disk is full; free some space, and work goes on where it stopped",
    sqlite3.SQLITE_IOERR: "the disk refused a read or write; check its free space and its health",
    sqlite3.SQLITE_BUSY: "another program keeps the database locked; close it",
    sqlite3.SQLITE_READONLY: "the file is read-only; fix its owner or permissions",
    sqlite3.SQLITE_CANTOPEN: "the file cannot be opened; fix its owner or permissions",
    sqlite3.SQLITE_NOTADB: "this is not a database; fix data_dir, or use `denizen restore`",
    sqlite3.SQLITE_CORRUPT: "the database is damaged; use `denizen restore`",
}


class StoreError(OperatorError):
    """The database cannot be used until the operator acts. No work is lost meanwhile."""


class Database:
    """Store code is plain functions of a `Session`; each call here is one transaction."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / FILE_NAME
        self._reading = _engine(self.path, "BEGIN")
        # Taking the write lock first means that a transaction never fails halfway to get it.
        self._writing = _engine(self.path, "BEGIN IMMEDIATE")
        self._readers = ThreadPoolExecutor(_READERS, "denizen-read")
        self._writer = ThreadPoolExecutor(1, "denizen-write")
        self._failed_until = 0.0
        try:
            self._prepare()
        except OperatorError:
            self.close()
            raise

    @property
    def is_failing(self) -> bool:
        """Whether the last write failed, lately. A quota or a bad disk shows in no other way."""
        return time.monotonic() < self._failed_until

    async def read(
        self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        call = partial(self._transact, self._reading, lambda s: work(s, *args, **kwargs))
        return await asyncio.get_running_loop().run_in_executor(self._readers, call)

    async def write(
        self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        call = partial(self._transact, self._writing, lambda s: work(s, *args, **kwargs))
        try:
            result = await asyncio.get_running_loop().run_in_executor(self._writer, call)
        except StoreError:
            self._failed_until = time.monotonic() + _FAILURE_SECONDS
            raise
        self._failed_until = 0
        return result

    def require_space(self) -> None:
        """Refuse new work a little early, so that the work in hand can still be committed."""
        try:
            free = shutil.disk_usage(self.folder).free
        except OSError as error:
            raise StoreError(f"{self.folder}: {error.strerror}; fix data_dir") from None
        if free < RESERVE_BYTES:
            raise StoreError(f"{self.folder}: {_ADVICE[sqlite3.SQLITE_FULL]}")

    async def scrub(self) -> None:
        """Rewrite the file and empty its log, so that no byte of an erased row is left."""

        def rewrite() -> None:
            with explained(self.path), self._writing.connect() as connection:
                raw: Any = connection.connection.driver_connection
                # secure_delete alone misses the copies left in pages that were rebalanced.
                raw.execute("VACUUM")
                # This does not wait, as all else does, for another process's checkpoint.
                deadline = time.monotonic() + _PATIENCE_SECONDS
                while raw.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    if time.monotonic() > deadline:
                        raise StoreError(f"{self.path}: {_ADVICE[sqlite3.SQLITE_BUSY]}")
                    time.sleep(0.1)

        await asyncio.get_running_loop().run_in_executor(self._writer, rewrite)

    def close(self) -> None:
        self._readers.shutdown()
        self._writer.shutdown()
        self._reading.dispose()
        self._writing.dispose()

    def _prepare(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            with explained(self.path), FileLock(self.folder / "migrate.lock"):
                if not self.path.exists():
                    self.path.touch(mode=0o600)
                # Before the engines connect, because their settings change the file.
                with closing(sqlite3.connect(self.path, timeout=_PATIENCE_SECONDS)) as connection:
                    if _tables(connection) and not is_ours(connection):
                        raise StoreError(f"{self.path}: not Denizen's database; fix data_dir")
                upgrade(self._writing)
        except OSError as error:
            problem = f"cannot write ({error.strerror}); check the disk, or fix data_dir"
            raise StoreError(f"{self.folder}: {problem}") from None

    def _transact(self, engine: Engine, work: Callable[[Session], T]) -> T:
        with explained(self.path), Session(engine, expire_on_commit=False) as session:
            result = work(session)
            if engine is self._writing:
                session.commit()
            return result


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the errors that an operator can mend into advice."""
    try:
        yield
    except (DatabaseError, sqlite3.DatabaseError) as error:
        code = getattr(getattr(error, "orig", error), "sqlite_errorcode", 0) & 0xFF
        if code not in _ADVICE:
            raise
        raise StoreError(f"{path}: {_ADVICE[code]}") from None


def is_ours(connection: sqlite3.Connection) -> bool:
    """Whether some release of Denizen made this database. Other programs use Alembic too."""
    return {"alembic_version", "outbox", "supersession"} <= _tables(connection)


def _tables(connection: sqlite3.Connection) -> set[str]:
    return {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}


def batches(values: Iterable[T], size: int = 5000) -> Iterator[list[T]]:
    """A statement takes a limited number of parameters."""
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


def _engine(path: Path, begin: str) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": _PATIENCE_SECONDS, "isolation_level": None},
        json_serializer=partial(json.dumps, ensure_ascii=False, separators=(",", ":")),
        hide_parameters=True,  # they are people's text, and errors are logged
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=1", "secure_delete=1"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def start(connection: Connection) -> None:
        connection.exec_driver_sql(begin)

    return engine
