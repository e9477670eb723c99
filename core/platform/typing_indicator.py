"""Show a typing indicator beside a turn, so that it can neither delay nor fail the turn."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

log = logging.getLogger(__name__)

_CLEARING_SECONDS = 3

TypingIndicator = Callable[[asyncio.Event], Awaitable[None]]
"""Shows something until the event is set, and then clears it."""


class TypingIndicators:
    def __init__(self) -> None:
        self._shown: dict[asyncio.Task[None], asyncio.Event] = {}

    @asynccontextmanager
    async def showing(self, sign: TypingIndicator) -> AsyncIterator[None]:
        done = asyncio.Event()
        task = asyncio.create_task(_quietly(sign, done))
        self._shown[task] = done
        task.add_done_callback(self._shown.pop)
        try:
            yield
        finally:
            done.set()

    async def close(self) -> None:
        """Stop every indicator, giving each a moment to clear itself."""
        if tasks := list(self._shown):
            for done in self._shown.values():
                done.set()
            try:
                await asyncio.wait(tasks, timeout=_CLEARING_SECONDS)
            finally:
                for task in tasks:
                    task.cancel()
            await asyncio.wait(tasks)


async def _quietly(sign: TypingIndicator, done: asyncio.Event) -> None:
    try:
        await sign(done)
    except Exception as error:  # the edge of a connection
        log.debug("A sign of work failed: %s", error)
