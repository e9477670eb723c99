"""discord.py's client, with addresses of its own and one ordered stream of events.

Everything that leans on the SDK's undocumented parts is in this file and in `gateway`.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

import aiohttp
import discord
from discord.abc import GuildChannel
from discord.http import HTTPClient, Route
from yarl import URL

from denizen.adapters.discord import Discord
from denizen.adapters.discord.failures import calling_discord
from denizen.core.base.errors import Refused
from denizen.core.platform.downloads import proxy_for

Payload = dict[str, Any]
"""An object as Discord's API sends it."""

PAGE = 100


def guild_id(data: Payload) -> int | None:
    return int(data["guild_id"]) if data.get("guild_id") else None


class _Rest(HTTPClient):
    """The SDK's base address is process-wide, and each bot may have its own."""

    def __init__(self, base: str | None) -> None:
        self._base = (base or Route.BASE).rstrip("/")
        proxy = proxy_for(URL(self._base))
        super().__init__(asyncio.get_running_loop(), proxy=proxy, max_ratelimit_timeout=30)

    async def request(self, route: Route, **options: Any) -> Any:
        route.url = self._base + route.url.removeprefix(Route.BASE)
        try:
            return await super().request(route, timeout=aiohttp.ClientTimeout(30), **options)
        except asyncio.CancelledError:
            # Cancelled while it waits out a global limit, the SDK would hold every later request.
            self._global_over.set()
            raise


class Client(discord.Client):
    """The SDK keeps the servers, channels and roles; messages stay as Discord sent them.

    The SDK's own dispatch starts a task for each event, which loses their order.
    """

    def __init__(self, settings: Discord) -> None:
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
        intents = discord.Intents(guilds=True, guild_messages=True, dm_messages=True)
        intents.reactions = True
        intents.message_content = settings.reads_all
        super().__init__(intents=intents, max_messages=None)
        self.http = self._connection.http = _Rest(settings.api_base)
        self.me: int = 0
        self.events: asyncio.Queue[tuple[str, Payload]] = asyncio.Queue()
        self.interactions: asyncio.Queue[Payload] = asyncio.Queue()
        self._guilds_arrived = asyncio.Event()
        parsers = self._connection.parsers
        for name in ("READY", "GUILD_CREATE", "THREAD_DELETE"):
            parsers[name] = partial(self._enqueue, name, parsers[name])
        for name in ("MESSAGE_CREATE", "MESSAGE_UPDATE", "MESSAGE_DELETE", "MESSAGE_DELETE_BULK"):
            parsers[name] = partial(self._enqueue, name, None)
        for name in ("MESSAGE_REACTION_ADD", "MESSAGE_REACTION_REMOVE"):
            parsers[name] = partial(self._enqueue, name, None)
        parsers["INTERACTION_CREATE"] = (
            self.interactions.put_nowait if settings.commands else lambda _: None
        )

    def _enqueue(self, name: str, parse: Callable[[Any], None] | None, data: Payload) -> None:
        if name == "READY":
            self.me = int(data["user"]["id"])
            self._guilds_arrived.clear()
        if parse:
            parse(data)
        self.events.put_nowait((name, data))

    async def on_ready(self) -> None:
        self._guilds_arrived.set()

    async def close(self) -> None:
        if waiting_for_guilds := self._connection._ready_task:
            waiting_for_guilds.cancel()
        await super().close()

    async def guild(self, guild_id: int) -> discord.Guild | None:
        """Return a server, waiting for its roles and channels if the session is new."""
        guild = self.get_guild(guild_id)
        if guild and guild.unavailable:
            await self._guilds_arrived.wait()
        return self.get_guild(guild_id)

    async def room(self, channel_id: int) -> GuildChannel | discord.Thread:
        """Return a server's channel with its current permissions, with or without the gateway."""
        known = self.get_channel(channel_id) if self.ws and self.ws.open else None
        if isinstance(known, GuildChannel | discord.Thread):
            return known
        async with calling_discord():
            channel: Any = await self.http.get_channel(channel_id)
            server = guild_id(channel)
            if server is None:
                raise Refused("it is not a server's channel")
            data: Any = await self.http.get_guild(server)
            data["channels"] = await self.http.get_all_guild_channels(server)
            data["members"] = [await self.http.get_member(server, self.me)]
        data["threads"] = [channel] if "thread_metadata" in channel else []
        # It stays out of the SDK's cache, which only the gateway can keep true.
        found = discord.Guild(data=data, state=self._connection).get_channel_or_thread(channel_id)
        if found is None:
            raise Refused("it is not a channel that the bot can post in")
        return found

    def keep(self, thread: discord.Thread) -> discord.Thread:
        """Put a fetched thread beside those that the gateway told of."""
        thread.guild._add_thread(thread)
        return thread

    async def dm_with(self, user: str) -> str:
        if not user.isdecimal():
            raise Refused(f"{user} is not a Discord id, which is all digits")
        async with calling_discord():
            return str((await self.http.start_private_message(user))["id"])

    async def page_after(self, channel: int, after: int, patience: float = 15) -> list[Payload]:
        """Fetch up to `PAGE` messages that directly follow an id, oldest first."""
        async with calling_discord(patience):
            page = await self.http.logs_from(channel, PAGE, after=after)
        if not isinstance(page, list):
            raise Refused("Discord's answer was not a list of messages")
        newer = [dict(message) for message in page if int(message["id"]) > after]
        return sorted(newer, key=lambda message: int(str(message["id"])))
