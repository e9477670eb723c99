"""The embedded store: one SQLite file, for the processes of one machine."""

import sqlite3
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import BaseFileLock, FileLock, Timeout
from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DatabaseError

from denizen.core.base.processes import python_module
from denizen.core.store import wiping
from denizen.core.store.backend import ENGINE_OPTIONS, StoreError
from denizen.core.store.migrations import upgrade
from denizen.core.store.wiping import PATIENCE_SECONDS

FILE_NAME = "denizen.db"
_REWRITTEN_BYTES = 16_000_000  # rewriting so much takes less time than starting a process
_STEPS_BETWEEN_LOOKS = 20_000
_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=1", "secure_delete=1")
_PRAGMAS_FOR_SIZE = ("cache_size=-8000", "journal_size_limit=50000000")
ADVICE = {
    sqlite3.SQLITE_FULL: "the disk is full; free some space, and work goes on where it stopped",
    sqlite3.SQLITE_IOERR: "the disk refused a read or write; check its free space and its health",
    sqlite3.SQLITE_BUSY: "another program keeps the database locked; close it",
    sqlite3.SQLITE_READONLY: "the file is read-only; fix its owner or permissions",
    sqlite3.SQLITE_CANTOPEN: "the file cannot be opened; fix its owner or permissions",
    sqlite3.SQLITE_NOTADB: "this is not a database; fix data_dir, or use `denizen restore`",
    sqlite3.SQLITE_CORRUPT: "the database is damaged; use `denizen restore`",
}


class FileLocks:
    def __init__(self, folder: Path) -> None:
        self._folder, self._guard = folder, threading.Lock()
        self._held: dict[str, BaseFileLock] = {}

    def take(self, name: str, *, shared: bool = False) -> bool:
        """Take a file lock without waiting, and tell whether this process now holds it.

        `shared` is ignored, because only one process may drain an embedded store's surface.
        """
        with self._guard:
            if name not in self._held:
                lock = FileLock(self._folder / f"{quote(name, safe='')}.lock", thread_local=False)
                try:
                    lock.acquire(blocking=False)
                except Timeout:
                    return False
                self._held[name] = lock
            return True

    def holds(self, name: str) -> bool:
        return name in self._held

    def release(self, name: str) -> None:
        with self._guard:
            if lock := self._held.pop(name, None):
                lock.release()

    def close(self) -> None:
        for name in list(self._held):
            self.release(name)


class SQLite:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self.name = str(self.path)
        self.reading = _engine(self.path, "BEGIN")
        # Taking the write lock first means that a transaction never fails halfway to get it.
        self.writing = _engine(self.path, "BEGIN IMMEDIATE")
        self.locks = FileLocks(folder)

    def prepare(self) -> None:
        with FileLock(self.path.with_name("migrate.lock")):
            if not self.path.exists():
                self.path.touch(mode=0o600)
            # Before the engines connect, because their settings change the file.
            with closing(sqlite3.connect(self.path, timeout=PATIENCE_SECONDS)) as connection:
                if _tables(connection) and not is_ours(connection):
                    raise StoreError(f"{self.path}: not Denizen's database; fix data_dir")
            with self.writing.begin() as writing:
                upgrade(writing, self.name)

    def explained(self) -> Any:
        return explained(self.path)

    def scrub(self) -> None:
        """Remove the bytes of deleted rows from the file, and empty its log."""
        connection = sqlite3.connect(self.path, timeout=PATIENCE_SECONDS, isolation_level=None)
        with closing(connection):
            pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            if connection.execute(pages).fetchone()[0] > _REWRITTEN_BYTES:
                self._wipe()
            else:
                _configure(connection)
                wiping.rewrite(connection)
            # Writers wait while this waits for readers, so each try is short.
            connection.execute("PRAGMA busy_timeout=100")
            deadline = time.monotonic() + PATIENCE_SECONDS
            while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise StoreError(f"{self.path}: {ADVICE[sqlite3.SQLITE_BUSY]}")
                time.sleep(0.5)

    def _wipe(self) -> None:
        command = python_module(wiping.__name__, self.path)
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
            unknown = f"erased bytes are not removed yet ({cause}); a running bot tries again"
            raise StoreError(f"{self.path}: {ADVICE.get(done.returncode, unknown)}")

    def last_ids(self, connection: Connection) -> dict[str, int]:
        return dict(connection.exec_driver_sql("SELECT * FROM sqlite_sequence").all())

    def resume_ids(self, connection: Connection, last: dict[str, int]) -> None:
        for table, key in last.items():
            connection.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
            connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, key))


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (DatabaseError, sqlite3.DatabaseError) as error:
        code = getattr(getattr(error, "orig", error), "sqlite_errorcode", 0) & 0xFF
        if code not in ADVICE:
            raise
        raise StoreError(f"{path}: {ADVICE[code]}") from None


class TooSlow(Exception):
    """A statement was given up."""


@contextmanager
def limited(connection: Connection, seconds: float) -> Iterator[None]:
    raw: Any = connection.connection.driver_connection
    deadline = time.monotonic() + seconds
    raw.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_LOOKS)
    try:
        yield
    except (DatabaseError, sqlite3.DatabaseError) as error:
        if time.monotonic() > deadline:  # FTS5 may report an interruption as another error
            raise TooSlow from error
        raise
    finally:
        raw.set_progress_handler(None, 0)


def is_ours(connection: sqlite3.Connection) -> bool:
    """Tell whether a release of Denizen made this database. Other programs use Alembic too."""
    return {"alembic_version", "outbox", "supersession"} <= _tables(connection)


def _tables(connection: sqlite3.Connection) -> set[str]:
    return {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}


def _configure(connection: sqlite3.Connection) -> None:
    for pragma in (*_PRAGMAS, *_PRAGMAS_FOR_SIZE):
        connection.execute(f"PRAGMA {pragma}")


def _engine(path: Path, begin: str) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={
            "timeout": PATIENCE_SECONDS,
            "isolation_level": None,
            "cached_statements": 400,
        },
        pool_use_lifo=True,  # the connection that was used last has the pages in its cache
        **ENGINE_OPTIONS,
    )
    event.listen(engine, "connect", lambda connection, _: _configure(connection))
    # As the dialect's own step: a listener for "begin" would slow every statement.
    engine.dialect.do_begin = lambda connection: connection.execute(begin)  # type: ignore[method-assign,assignment]
    return engine
