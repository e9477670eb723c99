"""The shared store: Postgres, for the processes of several machines."""

import hashlib
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
from procrastinate.schema import SchemaManager
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import Connection, Engine, create_engine, event, inspect, text
from sqlalchemy.exc import DBAPIError

from denizen.core.base.errors import Refused
from denizen.core.models.library import first_line
from denizen.core.store.backend import ENGINE_OPTIONS, StoreError
from denizen.core.store.migrations import upgrade
from denizen.core.store.tables import Table

TAKEOVER_SECONDS = 15
"""A process that is silent for this long loses its locks, its jobs and an open transaction."""
_OLDEST = 14  # which brought idle_session_timeout
_PING_SECONDS = 2
_TRUSTED_SECONDS = 10
_SCRUB_SECONDS = 30
_CONNECTING: dict[str, Any] = {
    "application_name": "denizen",
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}
# The server's own limit is for idle transactions, and misses one that stops within a statement.
_OUST_SILENT_WRITER = f"""(
    SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity JOIN pg_locks USING (pid)
    WHERE locktype = 'advisory' AND granted AND (classid::int8 << 32 | objid::int8) = {{key}}
    AND datname = current_database() AND usename = current_user
    AND state = 'active' AND wait_event_type = 'Client'
    AND query_start < now() - interval '{TAKEOVER_SECONDS}s')"""
_SNAPSHOTS = """
    SELECT virtualxid FROM pg_stat_activity JOIN pg_locks USING (pid)
    WHERE locktype = 'virtualxid' AND granted AND backend_xmin IS NOT NULL
    AND datname = current_database() AND usename IS NOT NULL AND pid != pg_backend_pid()"""
_PASSING = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    errors.IdleInTransactionSessionTimeout,
    errors.InsufficientPrivilege,
    errors.ReadOnlySqlTransaction,
)


class AdvisoryLocks:
    """Named locks on one connection, which the server ends if this process falls silent."""

    def __init__(self, conninfo: str) -> None:
        self._conninfo, self._guard, self._closed = conninfo, threading.Lock(), threading.Event()
        self._connection: psycopg.Connection[Any] | None = None
        self._held: dict[str, bool] = {}
        self._wanted: dict[str, bool] = {}
        """With whether each is shared. They are taken again, if free, after a reconnection."""
        self._heard = 0.0
        threading.Thread(target=self._keep_alive, name="denizen-locks", daemon=True).start()

    def take(self, name: str, *, shared: bool = False) -> bool:
        with self._guard:
            if self._ping() and self._try(name, shared):
                self._wanted[name] = shared
            return name in self._held

    def holds(self, name: str) -> bool:
        return name in self._held and time.monotonic() - self._heard < _TRUSTED_SECONDS

    def release(self, name: str) -> None:
        with self._guard:
            self._wanted.pop(name, None)
            if name in self._held:
                self._ask(f"pg_advisory_unlock{'_shared' * self._held.pop(name)}({_key(name)})")

    def close(self) -> None:
        self._closed.set()
        with self._guard:
            self._wanted.clear()
            self._disconnect()

    def _keep_alive(self) -> None:
        while not self._closed.wait(_PING_SECONDS):
            with self._guard:
                if self._wanted and self._ping():
                    self._ask(_OUST_SILENT_WRITER.format(key=_key("write")))
                    for name, shared in self._wanted.items():
                        self._try(name, shared)

    def _ping(self) -> bool:
        if not self._ask("true") and not self._closed.is_set():
            with suppress(psycopg.Error):
                self._connection = psycopg.connect(self._conninfo, autocommit=True)
                self._ask(f"set_config('idle_session_timeout', '{TAKEOVER_SECONDS}s', false)")
        return self._connection is not None

    def _try(self, name: str, shared: bool) -> bool:
        taking = f"pg_try_advisory_lock{'_shared' * shared}({_key(name)})"
        if name not in self._held and self._ask(taking):
            self._held[name] = shared
        return name in self._held

    def _ask(self, expression: str) -> object:
        if self._connection is None:
            return None
        asked = time.monotonic()
        try:
            (answer,) = self._connection.execute(f"SELECT {expression}").fetchall()[0]
        except psycopg.Error:
            self._disconnect()
            return None
        self._heard = asked
        return answer

    def _disconnect(self) -> None:
        connection, self._connection, self._held = self._connection, None, {}
        if connection:
            connection.close()


class Postgres:
    def __init__(self, url: str) -> None:
        try:
            given: dict[str, Any] = conninfo_to_dict(url)
        except psycopg.Error:  # whose message may quote the password
            raise StoreError(
                "database_url: not a Postgres address; write postgresql://USER:PASSWORD@HOST/NAME, "
                "with any odd character in the password percent-encoded"
            ) from None
        self.conninfo = make_conninfo(**(_CONNECTING | given))
        self.name = f"Postgres at {given.get('host', 'localhost')}/{given.get('dbname', '')}"
        self.reading = self._engine("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        # A rollback would make psycopg drop the connection's prepared statements.
        self.reading.dialect.do_rollback = lambda connection: connection.commit()  # type: ignore[method-assign,assignment]
        self.writing = self._engine(
            "BEGIN ISOLATION LEVEL READ COMMITTED; "
            f"SET LOCAL idle_in_transaction_session_timeout = '{TAKEOVER_SECONDS}s'; "
            f"SELECT pg_advisory_xact_lock({_key('write')})"
        )
        self.locks = AdvisoryLocks(self.conninfo)

    def prepare(self) -> None:
        with self.writing.begin() as connection:
            if (connection.dialect.server_version_info or ()) < (_OLDEST,):
                raise StoreError(f"{self.name}: too old; use version {_OLDEST} or later")
            if connection.scalar(text("SHOW server_encoding")) != "UTF8":
                raise StoreError(f"{self.name}: not in UTF8; create it with ENCODING 'UTF8'")
            tables = set(inspect(connection).get_table_names())
            if tables and not {"alembic_version", "outbox", "supersession"} <= tables:
                raise StoreError(f"{self.name}: not Denizen's database; name an empty one")
            allow_pauses(connection)  # Alembic is yet to be imported
            upgrade(connection, self.name)
            _upgrade_procrastinate(connection)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = error.orig if isinstance(error, DBAPIError) else error.__cause__ or error
            if isinstance(cause, errors.ProgramLimitExceeded):
                raise Refused("an id or a name is too long for Postgres to index") from None
            if not isinstance(cause, _PASSING):
                raise
            advice = "check the server and database_url; work goes on where it stopped"
            raise StoreError(f"{self.name}: {first_line(cause)}; {advice}") from None

    def scrub(self) -> None:
        """Vacuum erased rows away, and renew the planner's samples, which hold text too.

        The server's own log is beyond our reach.
        """
        names = ", ".join(f'"{name}"' for name in [*Table.metadata.tables, "entry_words"])
        with psycopg.connect(self.conninfo, autocommit=True) as connection:
            older, deadline = set(connection.execute(_SNAPSHOTS)), time.monotonic() + _SCRUB_SECONDS
            while older := older.intersection(connection.execute(_SNAPSHOTS)):
                if time.monotonic() > deadline:
                    raise StoreError(
                        f"{self.name}: a long transaction, such as a backup, keeps erased rows on "
                        "disk; a running bot removes them once it has ended"
                    )
                time.sleep(0.1)
            connection.execute(f"VACUUM (ANALYZE, INDEX_CLEANUP ON) {names}")

    def last_ids(self, connection: Connection) -> dict[str, int]:
        listed = (
            "SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = current_schema"
        )
        last: dict[str, int] = dict(connection.exec_driver_sql(listed).all())
        return {
            table: key for table in Table.metadata.tables if (key := last.get(f"{table}_id_seq"))
        }

    def resume_ids(self, connection: Connection, last: dict[str, int]) -> None:
        for table, key in last.items():
            connection.exec_driver_sql("SELECT setval(%s, %s)", (f"{table}_id_seq", key))

    def _engine(self, begin: str) -> Engine:
        engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: psycopg.connect(self.conninfo, autocommit=True),
            pool_use_lifo=True,
            use_native_hstore=False,
            **ENGINE_OPTIONS,
        )

        @event.listens_for(engine, "connect")
        def configure(connection: psycopg.Connection[Any], _: object) -> None:
            connection.adapters.register_dumper(str, _WithoutNul)
            connection.execute("SET TIME ZONE 'UTC'; SET jit = off")

        engine.dialect.do_begin = lambda connection: connection.execute(begin, prepare=False)  # type: ignore[method-assign,assignment]
        return engine


def allow_pauses(connection: Connection) -> None:
    """Let this transaction idle for long. Use it only while nobody else should be at work."""
    connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '10min'")


class _WithoutNul(StrDumperUnknown):
    """Drops NUL characters from text, since Postgres refuses them and SQLite does not."""

    def dump(self, text: str) -> Any:
        return super().dump(text.replace("\0", ""))


def _upgrade_procrastinate(connection: Connection) -> None:
    """Create or migrate Procrastinate's tables.

    It ships its migrations as files and keeps no record of which were run, so we keep one.
    """
    raw: Any = connection.connection.driver_connection
    steps = sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))
    if not inspect(connection).has_table("procrastinate_version"):
        raw.execute(SchemaManager.get_schema())
        raw.execute("CREATE TABLE procrastinate_version (step text NOT NULL)")
        raw.execute("INSERT INTO procrastinate_version VALUES (%s)", [steps[-1].name])
    (done,) = raw.execute("SELECT step FROM procrastinate_version").fetchone()
    for step in (step for step in steps if step.name > done):
        raw.execute(step.read_text("utf-8"))
        raw.execute("UPDATE procrastinate_version SET step = %s", [step.name])


def _key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"denizen {name}".encode()).digest()[:7])
