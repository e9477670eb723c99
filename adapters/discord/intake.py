"""Pass messages to the host in order, from the gateway and from the history that was missed.

A new session replays nothing, so each channel starts out behind. History is read between live
events, and at once for a channel that gets a live message for the bot, so that none overtakes
an older one. Only in a channel that has caught up does a live message move the cursor.
"""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass

import discord

from denizen.adapters.discord import Discord
from denizen.adapters.discord.audience import Audiences, Place, may_read
from denizen.adapters.discord.client import PAGE, Client, Payload, guild_id
from denizen.adapters.discord.cursors import Cursors
from denizen.adapters.discord.failures import calling_discord
from denizen.adapters.discord.reading import Heard, MessageParser, user_of
from denizen.adapters.discord.staff import Staff
from denizen.core.base.backoff import backoff
from denizen.core.base.errors import Gone, Refused, TryLater
from denizen.core.platform.interface import Host
from denizen.core.platform.replies import with_files_above, with_files_of

log = logging.getLogger(__name__)

_OVERLAP = 2000 << 22
"""Two seconds of snowflakes: messages sent together may arrive out of the order of their ids."""
_TRIES_BEFORE_LIVE = 3
"""Failed reads of a history after which live messages no longer wait for it."""
_PAGE_WAIT, _HISTORY_WAIT = 10, 15
"""The seconds that a live message waits for any page being read, then for its own history."""
_WAIT_AGAIN_AFTER = 60
_THREAD_CONTEXT = 29


@dataclass
class _Gap:
    """A channel's unread history."""

    channel: int
    guild: int | None
    after: int | None = None
    failures: int = 0
    due: float = 0


class Intake:
    def __init__(self, client: Client, host: Host, settings: Discord, audiences: Audiences) -> None:
        self._client = client
        self._host = host
        self._settings = settings
        self._audiences = audiences
        self._staff = Staff(client, settings.staff)
        self._cursors = Cursors(host)
        self._gaps: dict[int, _Gap] = {}
        self._caught_up: set[int] = set()
        self._slow_until = 0.0
        """Until then history is not read, or the waits of messages in a queue would add up."""

    async def run(self) -> None:
        events = self._client.events
        while True:
            gap = min(self._gaps.values(), key=lambda gap: gap.due, default=None)
            due = max(gap.due, self._slow_until) if gap else 0
            if gap and due <= time.monotonic():
                for _ in range(events.qsize()):
                    await self._handle(*events.get_nowait())
                due = max(gap.due, self._slow_until)
                if self._gaps.get(gap.channel) is gap and due <= time.monotonic():
                    await self._read_page(gap, _PAGE_WAIT)
                continue
            try:
                async with asyncio.timeout(due - time.monotonic() if gap else None):
                    event = await events.get()
            except TimeoutError:
                continue
            await self._handle(*event)

    async def check_listened(self) -> None:
        """Say so if a channel under `listen` can never be heard."""
        await self._client.wait_until_ready()
        for listed in self._settings.listen:
            channel = self._client.get_channel(int(listed))
            if (
                not isinstance(channel, discord.abc.GuildChannel | discord.Thread)
                or isinstance(channel, discord.CategoryChannel)
                or (channel.guild.me and not channel.permissions_for(channel.guild.me).view_channel)
            ):
                log.warning(
                    "platforms.discord.listen: the bot sees no channel or forum %s; "
                    "check the id, and give the bot View Channel there",
                    listed,
                )

    async def _handle(self, name: str, data: Payload) -> None:
        match name:
            case "READY":
                self._caught_up.clear()
                self._gaps = {dm: _Gap(dm, None) for dm in await self._cursors.dms()}
            case "GUILD_CREATE":
                await self._find_gaps(data)
            case "MESSAGE_CREATE":
                await self._created(data)
            case "MESSAGE_UPDATE":
                await self._updated(data)
            case "MESSAGE_DELETE" | "MESSAGE_DELETE_BULK":
                for message in data.get("ids") or [data["id"]]:
                    await self._host.deleted(str(message))
            case "MESSAGE_REACTION_ADD" | "MESSAGE_REACTION_REMOVE":
                await self._reacted(data, removed=name.endswith("REMOVE"))
            case "THREAD_DELETE":  # its messages go with no event of their own
                parent = self._client.get_channel(int(data.get("parent_id") or 0))
                if isinstance(parent, discord.ForumChannel):  # the post has its thread's id
                    await self._host.deleted(str(data["id"]))
                await self._host.thread_deleted(str(data["id"]))
                await self._host.save(f"thread:{data['id']}", None)

    async def _find_gaps(self, data: Payload) -> None:
        """Compare each channel's last message, as the server arrived, with its cursor."""
        oldest = self._oldest()
        for listed in (*data.get("channels", ()), *data.get("threads", ())):
            channel, last = int(listed["id"]), int(listed.get("last_message_id") or 0)
            cursor = await self._cursors.get(channel)
            if max(last, cursor) > oldest and last != cursor and self._may_read(channel):
                self._caught_up.discard(channel)
                self._gaps[channel] = _Gap(channel, int(data["id"]))
            elif channel not in self._gaps:
                self._caught_up.add(channel)

    def _may_read(self, channel_id: int) -> bool:
        """Tell whether the bot may read a channel's history, as far as is known.

        Refused requests count towards a ban of the IP address, so none is made knowingly.
        """
        channel = self._client.get_channel(channel_id)
        if isinstance(channel, discord.Thread):
            channel = channel.parent
        elif isinstance(channel, discord.ForumChannel | discord.CategoryChannel):
            return False
        if not isinstance(channel, discord.abc.GuildChannel) or channel.guild.me is None:
            return True
        return may_read(channel, channel.guild.me)

    def _oldest(self) -> int:
        return max(discord.utils.time_snowflake(self._host.catch_up_from) - 1, 0)

    async def _created(self, data: Payload) -> None:
        channel, guild = int(data["channel_id"]), guild_id(data)
        if not await self._heard(data, guild):
            if channel in self._caught_up:
                await self._cursors.skip(channel, int(data["id"]))
            return
        if guild is None:
            await self._cursors.note_dm(channel)
        if channel not in self._caught_up:
            await self._wait_for_history(self._gaps.setdefault(channel, _Gap(channel, guild)), data)
        await self._deliver(data, guild)
        if channel in self._caught_up:
            await self._cursors.advance(channel, int(data["id"]))

    async def _wait_for_history(self, gap: _Gap, live: Payload) -> None:
        """Deliver what was missed before a live message, unless Discord takes too long to say."""
        if time.monotonic() < self._slow_until:
            return
        left: float = _HISTORY_WAIT
        while gap.channel in self._gaps and gap.failures < _TRIES_BEFORE_LIVE and left > 0:
            pause = max(0, min(gap.due - time.monotonic(), 5, left / 2))
            await asyncio.sleep(pause)
            left -= pause + await self._read_page(gap, left - pause, live)
        if gap.channel in self._gaps and left < _HISTORY_WAIT / 2:
            self._slow_until = time.monotonic() + _WAIT_AGAIN_AFTER

    async def _reacted(self, data: Payload, *, removed: bool) -> None:
        """Pass on a person's reaction to one of the bot's posts. A removal names no author."""
        post, user, me = str(data["message_id"]), str(data["user_id"]), str(self._client.me)
        author, by_bot = (
            data.get("message_author_id"),
            data.get("member", {}).get("user", {}).get("bot"),
        )
        if user == me or by_bot or not (author == me if author else await self._host.knows(post)):
            return
        emoji, guild = data["emoji"], guild_id(data)
        server = None if guild is None else await self._client.guild(guild)
        staff = await self._staff.wrote(data | {"author": {"id": user}}, server)
        name = f":{emoji.get('name') or 'unknown'}:" if emoji.get("id") else emoji["name"]
        await self._host.reacted(post, user, name, removed=removed, staff=staff)

    async def _updated(self, data: Payload) -> None:
        reader = await self._reader(guild_id(data))
        if "author" in data and reader.author(data) == "self":
            return
        whole = "author" in data and reader.words(data)  # an app may fill in its answer later
        if whole or data.get("content") or data.get("edited_timestamp"):
            await self._host.edited(str(data["id"]), reader.text(data))

    async def _read_page(self, gap: _Gap, patience: float, live: Payload | None = None) -> float:
        """Deliver a page of history, and return the seconds that it took Discord to answer."""
        if gap.after is None:
            gap.after = max(await self._cursors.get(gap.channel) - _OVERLAP, self._oldest())
        asked = time.monotonic()
        try:
            page = await self._client.page_after(gap.channel, gap.after, patience)
        except TryLater as error:
            log.warning("Will catch up on Discord channel %s later: %s", gap.channel, error)
            gap.failures += 1
            gap.due = time.monotonic() + max(error.after, backoff(gap.failures, longest=256))
            return time.monotonic() - asked
        except (Refused, Gone) as error:
            log.info("Cannot catch up on Discord channel %s: %s", gap.channel, error)
            page = []
        waited = time.monotonic() - asked
        for data in page:
            # The gateway's copy has the server's nicknames, which history lacks.
            await self._deliver(live if live and live["id"] == data["id"] else data, gap.guild)
        if page:
            gap.after = int(page[-1]["id"])
            await self._cursors.advance(gap.channel, gap.after)
        if len(page) < PAGE:
            del self._gaps[gap.channel]
            self._caught_up.add(gap.channel)
        return waited

    async def _heard(self, data: Payload, guild: int | None) -> Heard | None:
        reader, listened = await self._reader(guild), self._settings.listen
        if reader.addresses_bot(data):
            return "addressed"
        if guild is None or not listened or not reader.is_speech(data):
            return None
        if str(data["channel_id"]) in listened:
            return "overheard"
        room = await self._audiences.channel(
            int(data["channel_id"]), await self._client.guild(guild)
        )
        if isinstance(room, discord.Thread) and not room.is_private():
            return "overheard" if str(room.parent_id) in listened else None
        return None

    async def _deliver(self, data: Payload, guild: int | None) -> None:
        heard = await self._heard(data, guild)
        if heard is None or await self._host.knows(str(data["id"])):
            return
        channel, user = int(data["channel_id"]), user_of(data)
        server = None if guild is None else await self._client.guild(guild)
        if guild is None:
            place, member_of = Place("private", str(channel)), await self._audiences.member_of(user)
        else:
            place, member_of = await self._audiences.place(channel, server), None
            await self._audiences.met(user, guild)
        reader, thread = await self._reader(guild), server and server.get_thread(channel)
        new_to_it = thread and not await self._host.load(f"thread:{channel}")
        context = await self._above(thread, data) if thread and new_to_it else []
        parent = data.get("referenced_message")
        if parent and int(parent["channel_id"]) == channel:
            context.append(parent)
        above = [
            reader.message(said, place, "context", staff=await self._staff.wrote(said, server))
            for said in context
            if reader.words(said) or said.get("attachments")
        ]
        staff = await self._staff.wrote(data, server)
        message = reader.message(data, place, heard, staff=staff, member_of=member_of)
        if heard == "addressed" and not message.refers_to:
            message = with_files_above(message, above)
        elif heard == "addressed" and above and above[-1].id in message.refers_to:
            message = message if above[-1].author == "self" else with_files_of(message, above[-1])
        for one in [*above, message]:
            await self._host.receive(one)
        if new_to_it:
            await self._host.save(f"thread:{channel}", True)

    async def _above(self, thread: discord.Thread, data: Payload) -> list[Payload]:
        """Fetch a thread's first message and its latest before this one, if Discord allows."""
        found: dict[int, Payload] = {}
        if str(thread.id) == data["id"]:
            return []
        http, in_forum = self._client.http, isinstance(thread.parent, discord.ForumChannel)
        if in_forum or (self._settings.reads_all and not thread.is_private()):
            with suppress(TryLater, Refused, Gone):
                async with calling_discord(patience=5):
                    home = thread.id if in_forum else thread.parent_id
                    found[thread.id] = dict(await http.get_message(home, thread.id))
        if self._settings.reads_all:
            with suppress(TryLater, Refused, Gone):
                async with calling_discord(patience=5):
                    page = await http.logs_from(thread.id, _THREAD_CONTEXT, before=data["id"])
                found |= {int(said["id"]): dict(said) for said in page}
        reader = await self._reader(thread.guild.id)
        return [
            found[at]
            for at in sorted(found)
            if at < int(data["id"]) and reader.is_speech(found[at])
        ]

    async def _reader(self, guild: int | None) -> MessageParser:
        return MessageParser(
            self._client.me,
            None if guild is None else await self._client.guild(guild),
            direct=guild is None,
            sees_all=self._settings.reads_all,
        )
