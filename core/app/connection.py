"""Keep one bot connected to one platform, and be its adapter's host."""

import asyncio
import logging
import time
from contextlib import suppress
from datetime import datetime, timedelta

from pydantic import JsonValue

from denizen.core.base.backoff import backoff
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Message, storable
from denizen.core.bot import Bot, Surface
from denizen.core.platform.interface import Adapter
from denizen.core.store import state
from denizen.core.store.database import StoreError
from denizen.core.store.tables import now
from denizen.core.work import inbox, notices, reactions, retries

log = logging.getLogger(__name__)

_STEADY_SECONDS = 60
_LOCK_SECONDS = 1
_BAD_LOGIN_SECONDS = 900  # each try is a login, and platforms ration those
_LEAST_CATCH_UP = timedelta(minutes=1)


class Connection:
    """The `Host` that an adapter is given."""

    def __init__(self, bot: Bot, name: str, surface: Surface, asked: datetime) -> None:
        """Make an unopened connection. `asked` is when the operator asked for it."""
        self.bot, self.name, self.surface = bot, name, surface
        self._first_start = asked
        self._listening: asyncio.Task[None] | None = None
        self._stopping = False
        self.needs_operator = False
        self._lock = f"{bot.name} on {name}"

    @property
    def catch_up_from(self) -> datetime:
        age = max(timedelta(hours=self.bot.settings.catch_up_hours), _LEAST_CATCH_UP)
        return max(self._first_start, now() - age)

    async def receive(self, message: Message) -> None:
        await inbox.receive(self.bot, self.surface.via, message)

    async def knows(self, message_id: str) -> bool:
        return await self.bot.db.read(inbox.knows, self.bot.name, self.name, message_id)

    async def edited(self, message_id: str, text: str) -> None:
        await self.bot.db.write(inbox.edit, self.bot, self.name, message_id, storable(text))

    async def deleted(self, message_id: str) -> None:
        await self.bot.db.write(inbox.delete, self.bot, self.name, message_id)

    async def thread_deleted(self, thread: str) -> None:
        await self.bot.db.write(inbox.delete_thread, self.bot, self.name, thread)

    async def reacted(
        self, message_id: str, user: str, emoji: str, *, removed: bool = False, staff: bool = False
    ) -> None:
        reaction = (self.name, message_id, user, storable(emoji))
        await self.bot.db.write(reactions.react, self.bot, *reaction, added=not removed)

    async def load(self, key: str) -> JsonValue:
        value: JsonValue = await self.bot.db.read(state.load, self.bot.name, f"{self.name}/{key}")
        return value

    async def save(self, key: str, value: JsonValue) -> None:
        await self.bot.db.write(state.save, self.bot.name, f"{self.name}/{key}", value)

    async def run(self) -> None:
        """Connect, and reconnect with backoff, until cancelled."""
        attempts, self.surface.leads = 0, lambda: self.bot.db.locks.holds(self._lock)
        while not self._stopping:
            started = time.monotonic()
            try:
                await self._serve(self.surface.platform.adapter(self))
            except Exception as error:  # the edge of a connection
                attempts = 1 if time.monotonic() - started > _STEADY_SECONDS else attempts + 1
                await self._wait_after(error, attempts)

    def stop_listening(self) -> None:
        """Take nothing more in. Replies can still go out."""
        self._stopping = True
        if self._listening:
            self._listening.cancel()

    async def _serve(self, adapter: Adapter) -> None:
        try:
            key, first = f"first-start:{self.name}", self._first_start.isoformat()
            await self.bot.db.read(state.load, self.bot.name, key)  # no logins while it is down
            identity = await adapter.connect()
            saved = await self.bot.db.write(state.setdefault, self.bot.name, key, first)
            self._first_start = datetime.fromisoformat(saved)
            self.surface.adapter, self.surface.problem = adapter, None
            self.needs_operator = False
            await self._wait_to_lead()
            log.info("%s is on %s as %s", self.bot.name, self.name, identity)
            self.bot.wake()
            if not self._stopping:
                self._listening = asyncio.create_task(adapter.listen())
                while not self._listening.done():
                    await asyncio.wait([self._listening], timeout=_LOCK_SECONDS)
                    if not self.surface.leads():
                        raise StoreError("its lock was lost, so another process may take over")
                if not self._listening.cancelled():
                    self._listening.result()
                if not self._stopping:
                    raise ConnectionError("the connection ended")
            await asyncio.Future()
        finally:
            self.surface.adapter = None
            if self._listening:
                self._listening.cancel()
                await asyncio.gather(self._listening, return_exceptions=True)
            try:
                await adapter.close()
            finally:
                await asyncio.to_thread(self.bot.db.locks.release, self._lock)

    async def _wait_to_lead(self) -> None:
        """Wait until this process holds the platform's lock.

        Meanwhile it still takes turns, for which it may read from the platform.
        """
        if not await self.bot.db.leads(self._lock):
            log.info("%s: another process is on %s; this one stands by", self.bot.name, self.name)
            while self._stopping or not await self.bot.db.leads(self._lock):
                await asyncio.sleep(_LOCK_SECONDS)

    async def _wait_after(self, error: Exception, attempts: int) -> None:
        reason = retries.reason_for(error)
        self.needs_operator = isinstance(error, OperatorError) and not isinstance(error, StoreError)
        if reason != self.surface.problem:
            trace = None if isinstance(error, retries.EXPECTED) else error
            log.error("%s on %s: %s", self.bot.name, self.name, reason, exc_info=trace)
        self.surface.problem = reason
        if not isinstance(error, StoreError) and (self.needs_operator or attempts > 6):
            text = f"{self.name} is not connected: {reason}"
            with suppress(StoreError):
                await self.bot.db.write(notices.alert, self.bot, f"down:{self.name}", text)
        attempts = 1 if isinstance(error, StoreError) and self.bot.db.is_shared else attempts
        pause = _BAD_LOGIN_SECONDS if self.needs_operator else backoff(attempts)
        await asyncio.sleep(max(pause, getattr(error, "after", 0)))
