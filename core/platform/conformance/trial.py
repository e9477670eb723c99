"""Play the core's part for one adapter, through restarts, with no store and no model."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from pydantic import JsonValue

from denizen.core.base.errors import OperatorError, TryLater
from denizen.core.base.message import Message
from denizen.core.platform.conformance.stage import Stage
from denizen.core.platform.interface import Adapter, Post, Receipt

_POLL_SECONDS = 0.02
_MOST_ATTEMPTS = 5


def expect(kept: object, otherwise: str) -> None:
    if not kept:
        raise AssertionError(otherwise)


async def a_moment() -> None:
    """Wait, to give an adapter time to break a promise. Slowness can only hide a fault."""
    for _ in range(10):
        await asyncio.sleep(_POLL_SECONDS)


class Trial:
    """One run of the checks, and the `Host` of every adapter that it makes."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.catch_up_from = datetime.now(UTC) - timedelta(seconds=1)
        self.received: list[Message] = []
        self.saved: dict[str, JsonValue] = {}
        self.disk_is_full = False
        self.refusals = 0
        self._posted: set[str] = set()
        self._listening: asyncio.Task[None] | None = None

    @property
    def to_answer(self) -> list[Message]:
        """Return the messages that the core would give a turn, in its order."""
        first: dict[str, Message] = {}
        for message in self.received:
            if message.addressed and message.author != "self":
                first.setdefault(message.id, message)
        return list(first.values())

    def asked(self, text: str) -> list[Message]:
        return [message for message in self.to_answer if text in message.text]

    async def receive(self, message: Message) -> None:
        if self.disk_is_full and not await self.knows(message.id):
            self.refusals += 1
            raise OperatorError("the disk is full")
        self.received.append(message)

    async def knows(self, message_id: str) -> bool:
        return message_id in self._posted or any(m.id == message_id for m in self.to_answer)

    async def edited(self, message_id: str, text: str) -> None:
        """Do nothing, since no check edits or deletes a person's message."""

    async def deleted(self, message_id: str) -> None: ...

    async def thread_deleted(self, thread: str) -> None: ...

    async def reacted(
        self, message_id: str, user: str, emoji: str, *, removed: bool = False, staff: bool = False
    ) -> None: ...

    async def load(self, key: str) -> JsonValue:
        return self.saved.get(key)

    async def save(self, key: str, value: JsonValue) -> None:
        self.saved[key] = value

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Adapter]:
        adapter = self.stage.platform.adapter(self)
        try:
            name = await adapter.connect()
            expect(isinstance(name, str) and name, "connect must return the bot's name")
            yield adapter
        finally:
            await adapter.close()

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[Adapter]:
        async with self.connected() as adapter:
            self._listening = task = asyncio.create_task(adapter.listen())
            try:
                yield adapter
            finally:
                self._listening = None
                task.cancel()
                await self.until(task.done, "listen must end when it is cancelled")
                await asyncio.gather(task, return_exceptions=True)

    async def until(self, probe: Callable[[], object], otherwise: str) -> None:
        """Poll for a condition. It counts polls, not seconds, so a busy machine gets longer."""
        for _ in range(round(self.stage.patience / _POLL_SECONDS)):
            if probe():
                return
            if self._listening and self._listening.done():
                self._listening.result()
                raise AssertionError("listen must run until it is cancelled")
            await asyncio.sleep(_POLL_SECONDS)
        raise AssertionError(otherwise)

    async def hear(self, text: str, person: str = "ada") -> Message:
        """Wait for a message. A conversation keeps its order, so earlier ones have come too."""
        said = await self.stage.say(person, text)
        await self.until(lambda: self.asked(text), f"{text!r} was said, and never reached the host")
        message = self.asked(text)[0]
        expect(message.id == said, f"the id must be the platform's {said!r}, not {message.id!r}")
        return message

    async def send(self, adapter: Adapter, post: Post, *, record: bool = True) -> Receipt:
        for _ in range(_MOST_ATTEMPTS):
            try:
                receipt = await adapter.send(post)
            except TryLater as error:
                await asyncio.sleep(error.after)
                post = replace(post, maybe_sent=True)
            else:
                if record:
                    self._posted.add(receipt.id)
                return receipt
        raise AssertionError(f"send raised TryLater {_MOST_ATTEMPTS} times in a row")


def reply(to: Message, text: str, previous: Receipt | None = None) -> Post:
    return Post(secrets.token_hex(12), datetime.now(UTC), text, to.route, previous)
