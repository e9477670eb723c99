"""Pass each channel's messages to the host in order: first what was missed, then what is live."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from pydantic import BaseModel

from denizen.adapters.slack.api import Api, Denied, Identity, Json, message_id
from denizen.adapters.slack.content import has_content, words
from denizen.adapters.slack.history import said_since
from denizen.adapters.slack.posting import Poster
from denizen.adapters.slack.reading import Heard, MessageParser, is_speech
from denizen.adapters.slack.status import clear_leftover
from denizen.adapters.slack.threads import Threads
from denizen.core.base.errors import TryLater
from denizen.core.platform.interface import Host
from denizen.core.platform.replies import with_files_above

log = logging.getLogger(__name__)

THREADS_KEPT = 25
_OVERLAP = 60  # Slack does not promise to send events in order
_SWEEP_BURST = 20
_SWEEP_PAUSE = 2  # 30 channels a minute, of the 50 that Slack allows: live events need the rest
_SWEEP_RETRY = 15
_HISTORY_WAIT = 20
"""The seconds for which a live message waits for the ones that were missed before it."""


class Cursor(BaseModel):
    """How far a channel has been read, and the threads there that were last heard from."""

    time: float = 0
    threads: list[str] = []


@dataclass
class _Backlog:
    """One attempt at reading what a channel's history has missed."""

    started: float = field(default_factory=time.monotonic)
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    messages: list[Json] = field(default_factory=list)
    until: float = 0
    error: Denied | TryLater | None = None
    changed: dict[str, Json | None] = field(default_factory=dict)
    """By `ts`, what was edited or deleted (None) while history was being read."""
    task: asyncio.Task[None] = field(init=False)


class Intake:
    def __init__(
        self,
        api: Api,
        me: Identity,
        reader: MessageParser,
        poster: Poster,
        host: Host,
        listened: Collection[str],
        start: Callable[[Coroutine[None, None, None]], asyncio.Task[None]],
    ) -> None:
        self._api = api
        self._me = me
        self._reader = reader
        self._poster = poster
        self._host = host
        self._listened = listened
        self._start = start
        self._backlogs: dict[str, _Backlog] = {}
        self._threads = Threads(me, host)
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._index_lock = asyncio.Lock()
        self._read: dict[str, bool] = {}
        """Channels dealt with since the last gap: False for one that Slack does not let us read."""
        self._failure: Exception | None = None

    def mark_gap(self) -> None:
        """Mark every channel as unread, since a new socket may have missed anything."""
        self._read, outdated, self._backlogs = {}, self._backlogs, {}
        for backlog in outdated.values():
            if not backlog.ended.is_set():
                backlog.task.cancel()
                backlog.ended.set()

    def halt(self) -> None:
        """Take nothing more: a latecomer would overtake the events that are being cancelled."""
        self._failure = self._failure or TryLater("the Slack connection is closing")

    async def live(self, channel: str, event: Json) -> None:
        """Handle one event. When this returns, it may be acknowledged."""
        changed, arrived = event.get("message") or {}, time.monotonic()
        if event.get("subtype") == "message_deleted" or changed.get("subtype") == "tombstone":
            if ts := event.get("deleted_ts") or changed.get("ts"):
                async with self._turn(channel):
                    self._note_change(channel, ts, None)
                    await self._host.deleted(message_id(channel, ts))
        elif event.get("subtype") == "message_changed":
            # An unfurled link or a new reply also counts as a change.
            rewritten = words(changed) != words(event.get("previous_message") or {})
            if rewritten and "ts" in changed and not self._me.wrote(changed):
                async with self._turn(channel):
                    self._note_change(channel, changed["ts"], changed)
                    text = await self._reader.text(changed)
                    await self._host.edited(message_id(channel, changed["ts"]), text)
        elif self._me.wrote(event):
            self._poster.saw(channel, event)
        elif self._reader.is_addressed(channel, event) or (
            is_speech(event) and (channel in self._listened or event.get("thread_ts"))
        ):
            async with self._turn(channel):
                await self._wait_for_history(channel, arrived)
                await self._deliver(channel, event, advance=self._read.get(channel, False))

    async def sweep(self) -> None:
        """Catch up on every channel that no live event has brought forward."""
        while True:
            channels, listed_all = await self._channels()
            for count, channel in enumerate(c for c in channels if c not in self._read):
                if count >= _SWEEP_BURST:
                    await asyncio.sleep(_SWEEP_PAUSE)
                if channel not in self._read:
                    await asyncio.wait([self._backlog(channel).task])
            if listed_all and all(channel in self._read for channel in channels):
                return
            await asyncio.sleep(_SWEEP_RETRY)

    @asynccontextmanager
    async def _turn(self, channel: str) -> AsyncIterator[None]:
        """Hold a channel's lock.

        Waiters go in order of arrival, and none goes past a message that was not stored.
        """
        async with self._locks[channel]:
            if self._failure:
                raise self._failure
            try:
                yield
            except Exception as error:
                self._failure = error
                raise

    async def _channels(self) -> tuple[list[str], bool]:
        """Return the bot's channels, the most lately active first, and whether that is all."""
        channels, complete = await self._index(), True
        try:
            listed = await self._api.collect(
                "users.conversations",
                "channels",
                insist=True,
                types="public_channel,private_channel,mpim,im",
                exclude_archived=True,
            )
            channels = [channel["id"] for channel in listed] or channels
        except (Denied, TryLater) as error:
            log.warning("%s; catching up only where the bot was addressed before", error)
            complete = isinstance(error, Denied)
        times = {
            channel: (await self._cursor(channel)).time for channel in [*channels, *self._listened]
        }
        return sorted(times, key=lambda channel: -times[channel]), complete

    def _note_change(self, channel: str, ts: str, now: Json | None) -> None:
        if backlog := self._backlogs.get(channel):
            backlog.changed[ts] = now

    def _backlog(self, channel: str) -> _Backlog:
        """Return the reading of a channel's history that is under way, or start one."""
        if channel not in self._backlogs:
            backlog = self._backlogs[channel] = _Backlog()
            backlog.task = self._start(self._catch_up(channel, backlog))
        return self._backlogs[channel]

    async def _catch_up(self, channel: str, backlog: _Backlog) -> None:
        """Read history without holding the channel, since a rate limit may last for minutes."""
        cursor = await self._cursor(channel)
        since = max(cursor.time - _OVERLAP, self._host.catch_up_from.timestamp())
        try:
            read = await said_since(self._api, channel, since, cursor.threads)
            backlog.messages, backlog.until = read
        except (Denied, TryLater) as error:
            backlog.error = error
        backlog.ended.set()
        async with self._turn(channel):
            await self._deliver_backlog(channel, backlog)

    async def _wait_for_history(self, channel: str, arrived: float) -> None:
        """Deliver what was missed before a live message, unless Slack takes too long to say."""
        while channel not in self._read:
            backlog = self._backlog(channel)
            left = min(arrived, backlog.started) + _HISTORY_WAIT - time.monotonic()
            with suppress(TimeoutError):
                await asyncio.wait_for(backlog.ended.wait(), left)
            if not backlog.ended.is_set():
                return
            await self._deliver_backlog(channel, backlog)
            if backlog.error:
                return

    async def _deliver_backlog(self, channel: str, backlog: _Backlog) -> None:
        if self._backlogs.get(channel) is not backlog:  # it is delivered, or predates a new gap
            return
        read = self._read  # if a new gap opens meanwhile, this reading does not cover it
        if backlog.error:
            log.warning("%s; could not catch up on %s", backlog.error, channel)
            del self._backlogs[channel]
            if isinstance(backlog.error, Denied):
                read[channel] = False
            return
        for raw in filter(None, (backlog.changed.get(m["ts"], m) for m in backlog.messages)):
            if self._me.wrote(raw):
                self._poster.saw(channel, raw)
            else:
                await clear_leftover(self._api, self._me, channel, raw)
                await self._deliver(channel, raw, advance=False)
        await self._advance(channel, backlog.until)
        read[channel] = True
        if self._backlogs.get(channel) is backlog:
            del self._backlogs[channel]

    async def _heard(self, channel: str, raw: Json) -> Heard | None:
        if self._reader.is_addressed(channel, raw):
            if not self._reader.rooms.is_dm(channel):
                await self._threads.join(channel, raw)
            return "addressed"
        if not is_speech(raw) or not has_content(raw):
            return None
        if channel in self._listened:  # there the gate judges follow-ups, so staff can take over
            return "overheard"
        return await self._threads.heard(channel, raw)

    async def _deliver(self, channel: str, raw: Json, *, advance: bool) -> None:
        heard = await self._heard(channel, raw)
        if heard is None or await self._host.knows(message_id(channel, raw["ts"])):
            return
        message = await self._reader.message(channel, raw, heard)
        is_new = message.thread not in (await self._cursor(channel)).threads
        asks = self._reader.is_addressed(channel, raw)
        if message.thread not in (None, raw["ts"]) and (is_new or asks):
            above = await self._reader.thread_above(message)
            message = with_files_above(message, above) if asks else message
            for earlier in above:
                if is_new or earlier.id in message.refers_to:
                    await self._host.receive(earlier)
        await self._host.receive(message)
        thread = str(message.route["thread_ts"] or "")
        await self._advance(channel, float(raw["ts"]) if advance else 0, thread)
        async with self._index_lock:
            if channel not in (index := await self._index()):
                await self._host.save("channels", [*index, channel])

    async def _index(self) -> list[str]:
        saved = await self._host.load("channels")
        return [str(channel) for channel in saved] if isinstance(saved, list) else []

    async def _cursor(self, channel: str) -> Cursor:
        return Cursor.model_validate(await self._host.load(f"cursor:{channel}") or {})

    async def _advance(self, channel: str, until: float, thread: str = "") -> None:
        old = await self._cursor(channel)
        threads = [*(ts for ts in old.threads if ts != thread), *filter(None, [thread])]
        new = Cursor(time=max(old.time, until), threads=threads[-THREADS_KEPT:])
        if new != old:
            await self._host.save(f"cursor:{channel}", new.model_dump())
