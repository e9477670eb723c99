"""Run the adapter alone, on a stage."""

import asyncio
import secrets
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from denizen.adapters.bluesky import Bluesky
from denizen.core.platform import Post
from tests.support import eventually


@asynccontextmanager
async def connected(settings, host):
    adapter = Bluesky(**settings).adapter(host)
    try:
        await adapter.connect()
        yield adapter
    finally:
        await adapter.close()


@asynccontextmanager
async def listening(adapter):
    async with asyncio.TaskGroup() as group:
        task = group.create_task(adapter.listen())
        yield
        task.cancel()


async def hear(adapter, host, uri):
    async with listening(adapter):
        await eventually(lambda: host.knows(uri))
    return host.messages[uri]


def reply(message, text="Hello."):
    return Post(secrets.token_hex(12), datetime.now(UTC), text, message.route)
