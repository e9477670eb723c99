"""A prepared statement must give what the ORM gives."""

from contextlib import closing

import pytest
from sqlmodel import col, select

from denizen.core.store import prepared
from denizen.core.store.prepared import Filter, Rows, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Job

pytestmark = pytest.mark.both_stores

KEYS = ["plain", "100% 'odd' \"?\" :name", "日本語"]
WAITING = Rows(Job, col(Job.state).in_(["waiting", "held"]), order=Job.id)
NAMED = one_of(Job.key, given("keys"))


@pytest.fixture
async def db(site):
    with closing(site.runtime()) as runtime:
        jobs = [Job(bot="b", kind="k", key=k, lane="", via="", payload={k: [1]}) for k in KEYS]
        await runtime.db.write(lambda session: session.add_all(jobs))
        yield runtime.db


async def test_rows_have_the_same_values(db):
    def both(session):
        where = Filter(NAMED, keys=KEYS[1:])
        usual = session.exec(select(Job).where(where.clause).order_by(Job.id))
        return [[job.model_dump() for job in jobs] for jobs in (WAITING.all(session, where), usual)]

    quick, usual = await db.read(both)
    assert quick == usual and [job["key"] for job in quick] == KEYS[1:]


async def test_a_change_is_seen_by_the_next_statement_and_is_saved(db):
    def finish_first(session):
        first = WAITING.first(session)
        assert first is session.get(Job, first.id) is prepared.get(session, Job, first.id)
        first.state = "done"
        return [job.key for job in WAITING.all(session)]

    assert await db.write(finish_first) == KEYS[1:]
    assert [job.key for job in await db.read(WAITING.all)] == KEYS[1:]
