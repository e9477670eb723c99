import sqlite3
from datetime import timedelta

import psycopg
import pytest

from denizen.core.admin.explain import retention
from denizen.core.memory import erasure
from denizen.core.store import log
from denizen.core.store.tables import Mood, now
from tests.core.memory.probes import archive, insert, rethink
from tests.standins.model import call

pytestmark = pytest.mark.both_stores

CHAIN = (
    "SELECT line.kind, line.name, cause.kind FROM happening AS line "
    "LEFT JOIN happening AS cause ON cause.id = line.cause WHERE line.name != 'file' "
    "ORDER BY line.id"
)


async def test_each_thing_points_to_its_cause_and_holds_no_words(moss, model, sql):
    edits = insert("human", "Keeps zebras") + archive("Zebras bite") + rethink("emotion", "curious")
    model.script(edits + call("feed_zebra"), "Zebras!")
    await moss.say("I keep zebras", id="zebra-1", name="Zebra")
    assert sorted(sql(CHAIN)) == sorted(
        [
            ("message", "", None),
            ("turn", "reply", "message"),
            ("tool", "memory_insert", "turn"),
            ("tool", "archival_memory_insert", "turn"),
            ("tool", "memory_rethink", "turn"),
            ("tool", "", "turn"),
            ("line", "learned", "turn"),
            ("line", "learned", "turn"),
            ("passage", "", "turn"),
            ("mood", "curious", "turn"),
            ("post", "", "turn"),
        ]
    )
    assert "zebra" not in str(sql("SELECT * FROM happening")).lower()


async def test_the_database_refuses_an_update(moss, sql):
    await moss.say("hello")
    with pytest.raises((sqlite3.IntegrityError, psycopg.DatabaseError), match="append-only"):
        sql("UPDATE happening SET cause = NULL")


async def test_a_transaction_that_fails_logs_nothing(moss, sql):
    def work(session, fails):
        log.append(session, "moss", "schedule", name="morning")
        session.add(Mood(bot="moss", mood="calm", intensity=1, time=now()))
        session.flush()
        if fails:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        await moss.bot.db.write(work, True)
    assert sql(CHAIN) == []
    await moss.bot.db.write(work, False)
    assert sql(CHAIN) == [("schedule", "morning", None), ("mood", "calm", None)]


async def test_a_deletion_leaves_the_log_and_forgetting_takes_only_that_person(moss, model, sql):
    await moss.say("hello", "bob")
    bobs = sql("SELECT * FROM happening")
    model.script(insert("human", "Likes tea"), "Noted.")
    await moss.say("I like tea")
    everyones = sql("SELECT * FROM happening")
    await moss.bot.db.write(erasure.undo_turn, 2)
    assert sql("SELECT * FROM happening") == everyones != bobs
    await moss.bot.db.write(erasure.forget_person, "moss", "slack:ada")
    assert sql("SELECT * FROM happening") == bobs


async def test_the_log_outlasts_traces_and_then_expires(moss, ask, sql):
    await moss.say("hello", id="m1")
    await retention.expire(moss.bot.db, trace_days=0)
    found = await ask("why", "moss", "m1")
    assert found["memories"] is None
    assert [cause["kind"] for cause in found["causes"]] == ["message", "turn"]
    tomorrow = now() + timedelta(days=1)
    assert await moss.bot.db.write(log.expire, tomorrow, 2)
    assert sql("SELECT * FROM happening")
    assert await moss.bot.db.write(log.expire, tomorrow)
    assert sql("SELECT * FROM happening") == []
