import asyncio
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from denizen.config.loader import load_config
from denizen.core.app.runtime import Runtime
from tests.support import eventually


@pytest.fixture
def runtime(site):
    with closing(Runtime(load_config(site.config))) as runtime:
        yield runtime


async def test_a_bot_that_is_closed_while_its_file_loads_again_stays_closed(runtime):
    await runtime.open_bot("moss")
    await asyncio.gather(runtime.open_bot("moss"), runtime.close_bot("moss"))
    assert runtime.bots == {}


async def test_a_bot_that_is_opened_twice_at_once_is_one_bot(runtime):
    first, second = await asyncio.gather(runtime.open_bot("moss"), runtime.open_bot("moss"))
    assert first is second is runtime.bots["moss"]


async def test_the_index_leaves_time_for_messages_only_while_they_may_come(runtime):
    async with runtime.working():
        assert runtime.index.is_serving
    assert not runtime.index.is_serving


async def test_periodic_tasks_go_on_after_the_clock_is_set_back(site, monkeypatch):
    behind, runs = timedelta(), []

    class Clock(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) - behind

    async def task():
        runs.append(behind)

    monkeypatch.setattr("apscheduler.schedulers.base.datetime", Clock)
    monkeypatch.setattr("denizen.core.app.runtime.now", lambda: Clock.now(UTC))
    site.write_bot()
    async with site.open() as moss:
        moss.runtime.every(0.1, task)
        await eventually(lambda: runs)
        behind = timedelta(hours=1)
        await eventually(lambda: runs.count(behind) > 2)
