"""Short transactions on SQLite run on the event loop."""

import asyncio
import threading
from contextlib import closing

import pytest

from denizen.core.store import database, state
from denizen.core.store.database import Database

COUNT = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1e5) SELECT max(i) FROM n"


@pytest.fixture
def db(tmp_path):
    with closing(Database(tmp_path)) as opened:
        yield opened


def on_the_loop():
    return threading.current_thread() is threading.main_thread()


async def test_a_slow_inline_read_goes_to_a_thread_and_stays_there(db, monkeypatch):
    tries = []

    def count(session):
        tries.append(on_the_loop())
        return session.connection().exec_driver_sql(COUNT).scalar()

    monkeypatch.setattr(database, "_SLOW_SECONDS", 3600)
    monkeypatch.setattr(database, "_INLINE_READ_SECONDS", 3600)
    assert await db.read_inline(count) == 100_000
    monkeypatch.setattr(database, "_INLINE_READ_SECONDS", 0)
    assert [await db.read_inline(count) for _ in range(2)] == [100_000] * 2
    assert tries == [True, True, False, False]


async def test_a_jot_is_all_or_nothing(db):
    def save(session, value):
        state.save(session, "moss", "key", value)
        return 1 / value

    assert await db.write_inline(save, 2) == 0.5
    with pytest.raises(ZeroDivisionError):
        await db.write_inline(save, 0)
    assert await db.read(state.load, "moss", "key") == 2


async def test_a_jot_is_done_once_even_if_the_loop_is_held_up(db):
    done, tries = threading.Event(), []
    jotting = asyncio.create_task(
        db.write_inline(lambda _: (tries.append(on_the_loop()), done.set()))
    )
    await asyncio.sleep(0)
    assert done.wait(60)
    await jotting
    assert tries == [False]
