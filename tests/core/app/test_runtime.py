import asyncio
from contextlib import closing

import pytest

from denizen.config.loader import load_config
from denizen.core.app.runtime import Runtime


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
