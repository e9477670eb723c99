"""Play the core's part for one adapter alone."""

import asyncio
import secrets
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from denizen.core.platform.interface import Post

quick = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=120,
    suppress_health_check=list(HealthCheck),
)


def dense_markdown(*pieces):
    common = [*"*_~`#@[]()<>|!\\\n é🌿-1.", "```", "](", "![", "|-|-|\n", "&lt;", "https://a.test"]
    return st.lists(st.sampled_from([*pieces, *common]), max_size=30).map("".join)


@asynccontextmanager
async def connect(platform, host):
    adapter = platform.adapter(host)
    try:
        await adapter.connect()
        yield adapter
    finally:
        await adapter.close()


@asynccontextmanager
async def listen(adapter):
    """If `listen` raises, so does the block, in an exception group."""
    async with asyncio.TaskGroup() as group:
        task = group.create_task(adapter.listen())
        yield
        task.cancel()


def post(route, text="Hello.", **fields):
    return Post(secrets.token_hex(12), datetime.now(UTC), text, route, **fields)


def reply(message, text="Hello.", **fields):
    return post(message.route, text, **fields)


async def posted_ids(stage):
    return [posted.id for posted in await stage.posts()]
