"""The real adapter against a stage, with a `MemoryHost` in the core's place."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass

from denizen.adapters.slack import Slack
from denizen.core.platform.interface import Adapter
from tests.adapters.kit import connect
from tests.standins.host import MemoryHost
from tests.standins.slack.stage import Stage
from tests.support import eventually


@dataclass
class Bot:
    stage: Stage
    host: MemoryHost
    adapter: Adapter
    listening: asyncio.Task

    async def heard(self, message_id):
        def probe():
            if self.listening.done():
                self.listening.result()
            return next((m for m in self.host.addressed if m.id == message_id), None)

        return await eventually(probe)

    async def hear(self, channel, user, text, thread_ts=None, **fields):
        ts = self.stage.workspace.say(channel, user, text, thread_ts, **fields)
        return await self.heard(f"{channel}:{ts}")

    async def settled(self):
        """Wait until every event so far is acknowledged."""
        await eventually(lambda: not self.stage.sockets.unacknowledged)


def connected(stage, host, **settings):
    return connect(Slack(**stage.settings | settings), host)


@asynccontextmanager
async def running(stage, host=None, **settings):
    host = host or MemoryHost()
    async with connected(stage, host, **settings) as adapter, started(stage, host, adapter) as bot:
        yield bot


@asynccontextmanager
async def started(stage, host, adapter):
    stage.sockets.greeted.clear()
    listening = asyncio.create_task(adapter.listen())
    try:
        await stage.ready()
        await _greeted(stage, listening)
        yield Bot(stage, host, adapter, listening)
    finally:
        listening.cancel()
        await asyncio.gather(listening, return_exceptions=True)


async def _greeted(stage, listening):
    """The adapter has read `hello` once it acknowledges an event that follows it."""
    stage.workspace.publish({"type": "emoji_changed"}, None)
    probe = stage.sockets.recent[-1]["event_id"]
    await eventually(lambda: listening.done() or probe not in stage.sockets.unacknowledged)


def texts(messages):
    return [message.text for message in messages]


def place(message):
    return message.audience, message.community
