"""Who can read a Slack conversation."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass

from denizen.adapters.slack.api import Api, Denied, Json
from denizen.adapters.slack.people import People
from denizen.core.base.errors import Refused, TryLater
from denizen.core.platform.interface import Host

_MAX_AGE = 60
_TWIN_WAIT = 1


@dataclass(frozen=True)
class Room:
    closed: bool = False
    """A private channel or a group DM."""
    shared: bool = False
    """A guest or another organization can read it."""

    def __or__(self, other: "Room") -> "Room":
        """Return the narrower of two descriptions of one room."""
        return Room(self.closed or other.closed, self.shared or other.shared)


class Rooms:
    """The last verdict on each room is saved, so that an error does not change its audience.

    Processes share those verdicts. One that gets no events asks each time, and saves none.
    """

    def __init__(self, api: Api, people: People, host: Host) -> None:
        self._api = api
        self._people = people
        self._host = host
        self._checked: dict[str, float] = {}
        self._doubted: set[str] = set()
        self._types: dict[str, str] = {}
        self._typed: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._connected: dict[str, bool] = {}
        self._names: dict[str, str] = {}
        self._public: set[str] = set()

    def notice(self, channel: str, channel_type: str | None, connected: bool | None) -> None:
        """Keep what an event says of its room. `connected` is Slack Connect."""
        if channel_type:
            self._types[channel] = channel_type
            self._typed[channel].set()
        if connected is not None:
            self._connected[channel] = connected

    def doubt(self, channel: str) -> None:
        """Mark a room's saved audience as unusable, because its readers have changed."""
        self._checked.pop(channel, None)
        self._doubted.add(channel)

    def expire(self) -> None:
        self._checked.clear()

    def is_dm(self, channel: str) -> bool:
        kind = self._types.get(channel)
        return kind in ("im", "app_home") if kind else channel.startswith("D")

    def known_name(self, channel: str) -> str | None:
        """Return a channel's name as Slack last gave it. A DM or a group DM has none."""
        return self._names.get(channel) or None

    async def public_name(self, channel: str) -> str:
        """Return a public channel's name. Slack hides a private one's from other readers."""
        if channel not in self._names:
            with suppress(Denied, TryLater):
                await self._info(channel, insist=False)
        return self._names[channel] if channel in self._public else ""

    async def require(self, channel: str) -> None:
        """Raise `Refused` if Slack says that the bot is not in this channel."""
        try:
            info = await self._info(channel, insist=True)
            if info.get("is_member") is not False and not info.get("is_archived"):
                return
        except Denied as error:
            if error.code not in ("channel_not_found", "not_in_channel"):
                return
        raise Refused(
            f"the bot is in no open Slack channel {channel}; check the id, and /invite it"
        )

    async def describe(self, channel: str, *, outsider_spoke: bool) -> Room:
        stored = await self._host.load(f"room:{channel}")
        saved = None
        if isinstance(stored, dict):
            saved = Room(bool(stored.get("closed")), bool(stored.get("shared")))
        if saved and self._people.watched and time.monotonic() < self._checked.get(channel, 0):
            room = saved
        else:
            room = await self._check(channel, saved)
        room |= Room(
            closed=self._types.get(channel) in ("group", "mpim"),
            shared=outsider_spoke or self._connected.get(channel, False),
        )
        if room != saved and self._people.watched:
            await self._host.save(f"room:{channel}", asdict(room))
        return room

    async def _check(self, channel: str, saved: Room | None) -> Room:
        trusted = None if channel in self._doubted else saved
        self._doubted.discard(channel)
        self._checked[channel] = time.monotonic() + _MAX_AGE
        known = Room()
        try:
            info = await self._info(channel, insist=not trusted)
            known = Room(
                closed=any(info.get(k) for k in ("is_private", "is_mpim", "is_group", "is_im")),
                shared=any(
                    info.get(k) for k in ("is_ext_shared", "is_pending_ext_shared", "is_org_shared")
                ),
            )
            if known.shared:
                return known
            return known | Room(shared=await self._has_guests(channel, saved, insist=not trusted))
        except TryLater:
            self._checked.pop(channel, None)
            return known | (trusted or Room(closed=saved.closed if saved else True, shared=True))
        except Denied:
            return saved or await self._guess(channel)

    async def _info(self, channel: str, *, insist: bool) -> Json:
        answer = await self._api.call("conversations.info", insist=insist, channel=channel)
        info: Json | None = answer.get("channel")
        if not info:
            raise Denied("conversations.info", "no channel in the answer")
        self._names[channel] = "" if info.get("is_mpim") else info.get("name", "")
        (self._public.discard if info.get("is_private") else self._public.add)(channel)
        return info

    async def _has_guests(self, channel: str, saved: Room | None, *, insist: bool) -> bool:
        try:
            members = await self._api.collect(
                "conversations.members", "members", insist=insist, channel=channel, limit=1000
            )
            return await self._people.any_outsider(members, insist=insist)
        except Denied:
            return bool(saved and saved.shared)

    async def _guess(self, channel: str) -> Room:
        # An `app_mention` has no channel type, but its twin `message` event does.
        with suppress(TimeoutError):
            async with asyncio.timeout(_TWIN_WAIT):
                await self._typed[channel].wait()
        return Room(closed=self._types.get(channel) != "channel")
