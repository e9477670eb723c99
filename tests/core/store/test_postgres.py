import asyncio
from contextlib import closing, contextmanager

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydantic import SecretStr

from denizen.core.base.errors import OperatorError, Refused
from denizen.core.store import postgres, state
from denizen.core.store.database import Database, StoreError
from denizen.core.store.tables import Job, Table
from tests.standins.postgres import free_port
from tests.support import eventually

pytestmark = pytest.mark.on_servers


@pytest.fixture
def opened(tmp_path, store):
    return lambda url=store["database_url"]: closing(Database(tmp_path, SecretStr(url)))


@contextmanager
def restarted(servers):
    servers.postgres.stop()
    try:
        yield
    finally:
        servers.postgres.start()


def test_the_migrations_make_the_tables_that_the_code_declares(opened):
    def ours(name, kind, _):
        return not (kind == "table" and name.startswith(("entry_words", "procrastinate_")))

    with opened() as db, db.backend.reading.connect() as connection:
        options = {"include_name": ours, "compare_type": False}
        assert (
            compare_metadata(MigrationContext.configure(connection, opts=options), Table.metadata)
            == []
        )


async def test_two_processes_never_write_at_once(opened):
    def add_one(session):
        state.save(session, "moss", "count", (state.load(session, "moss", "count") or 0) + 1)

    with opened() as one, opened() as other:
        await asyncio.gather(*(db.write(add_one) for db in (one, other) for _ in range(40)))
        assert await one.read(state.load, "moss", "count") == 80


async def test_a_read_sees_one_moment(opened, site):
    def twice(session):
        before = state.load(session, "moss", "key")
        site.sql("INSERT INTO state VALUES ('moss', 'key', '1')")
        return before, state.load(session, "moss", "key")

    with opened() as db:
        assert await db.read(twice) == (None, None)
        assert await db.read(state.load, "moss", "key") == 1


async def test_what_sqlite_takes_is_taken_or_explained(opened):
    with opened() as db:
        assert await db.read(lambda session: session.get(Job, 2**62)) is None
        await db.write(state.save, "moss", "a\0b 100%", "c\0d")
        assert await db.read(state.load, "moss", "a\0b 100%") == "c\0d"
        with pytest.raises(Refused, match="too long"):
            await db.write(state.save, "moss", "".join(map(chr, range(0x4E00, 0x5E00))), 1)


def test_a_lock_has_one_holder_or_many_who_share_it(opened):
    with opened() as one, opened() as other:
        assert other.locks.take("slack") and other.locks.take("slack")
        assert not one.locks.take("slack") and not one.locks.holds("slack")
        assert one.locks.take("run", shared=True) and not other.locks.take("run")
        assert other.locks.take("run", shared=True)
        other.locks.release("slack")
        assert one.locks.take("slack") and one.locks.holds("slack")


async def test_an_outage_is_explained_and_costs_the_locks_until_it_ends(opened, servers):
    with opened() as db:
        await db.write(state.save, "moss", "key", 1)
        assert await db.leads("slack") and await db.read(state.load, "moss", "key")
        with restarted(servers):
            with pytest.raises(StoreError, match="check the server and database_url"):
                await db.write(state.save, "moss", "key", 2)
            await eventually(lambda: not db.locks.holds("slack"))
        assert await db.read(state.load, "moss", "key") == 1  # on a connection that has died
        await eventually(lambda: db.locks.holds("slack"))


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda url: url.replace("postgres:", "postgres:hunter2"), "authentication failed"),
        (lambda url: f"{url}x", "does not exist"),
        (lambda _: f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db", "check the server"),
        (lambda _: "postgresql://me:hunter2%zz@127.0.0.1:1/db", "percent-encoded"),
    ],
)
def test_a_wrong_address_is_explained_without_its_password(opened, store, spoil, said):
    with pytest.raises(StoreError, match=said) as refusal:
        opened(spoil(store["database_url"]))
    assert "hunter2" not in str(refusal.value)


def test_a_database_that_is_not_for_us_is_refused_and_left_as_it_was(opened, servers, site):
    with pytest.raises(StoreError, match="ENCODING 'UTF8'"):
        opened(servers.empty_database("TEMPLATE template0 ENCODING 'LATIN1'"))
    with psycopg.connect(url := servers.empty_database(), autocommit=True) as other:
        other.execute("CREATE TABLE recipes (name text)")
        with pytest.raises(StoreError, match="not Denizen's database"):
            opened(url)
        tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        assert other.execute(tables).fetchall() == [("recipes",)]
    site.sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(OperatorError, match="newer Denizen"):
        opened()


async def test_a_writer_that_stops_within_a_statement_is_ousted(opened, store, monkeypatch):
    sooner = postgres._OUST_SILENT_WRITER.replace(f"{postgres.TAKEOVER_SECONDS}s", "1s")
    monkeypatch.setattr(postgres, "_OUST_SILENT_WRITER", sooner)
    with opened() as db, closing(psycopg.connect(store["database_url"])) as paused:
        assert await db.leads("run")
        paused.execute("SELECT pg_advisory_xact_lock(%s)", [postgres._key("write")])
        paused.pgconn.enter_pipeline_mode()  # as `executemany` does
        paused.pgconn.send_query_params(b"SELECT 1", None)
        paused.pgconn.send_flush_request()
        paused.pgconn.flush()
        states = "SELECT state FROM pg_stat_activity WHERE pid = %s"
        with psycopg.connect(store["database_url"], autocommit=True) as watcher:
            pid = [paused.info.backend_pid]
            await eventually(lambda: watcher.execute(states, pid).fetchone() in (None, ("active",)))
            await eventually(lambda: not watcher.execute(states, pid).fetchone())
        await db.write(state.save, "moss", "key", 1)


async def test_a_scrub_is_not_done_while_a_snapshot_holds_the_rows(opened, monkeypatch):
    monkeypatch.setattr(postgres, "_SCRUB_SECONDS", 0)
    with opened() as db:
        with db.backend.reading.connect() as backup:
            backup.exec_driver_sql("SELECT count(*) FROM entry")
            with pytest.raises(StoreError, match="a long transaction"):
                await db.scrub()
        await db.scrub()
