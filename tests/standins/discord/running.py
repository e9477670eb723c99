"""The real adapter, listening to the stand-in."""

import asyncio
from contextlib import asynccontextmanager

from denizen.adapters.discord import Discord
from tests.support import eventually


@asynccontextmanager
async def connected(stage, host, **settings):
    adapter = Discord(**stage.settings | settings).adapter(host)
    try:
        await adapter.connect()
        yield adapter
    finally:
        await adapter.close()


@asynccontextmanager
async def listening(stage, host, **settings):
    """If `listen` raises, so does the block, in an exception group."""
    async with connected(stage, host, **settings) as adapter, asyncio.TaskGroup() as tasks:
        task = tasks.create_task(adapter.listen())
        await stage.ready()
        yield adapter
        task.cancel()


async def heard(host, said):
    """The message that the host gets for something said, or for its id."""
    return await eventually(lambda: host.messages.get(getattr(said, "id", said)))
