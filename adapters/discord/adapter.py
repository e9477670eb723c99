"""One bot's connection to Discord."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from datetime import datetime

import discord
from discord.gateway import DiscordWebSocket
from discord.http import Route
from pydantic import JsonValue
from yarl import URL

from denizen.adapters.discord import Discord, files
from denizen.adapters.discord.audience import Audiences
from denizen.adapters.discord.client import Client
from denizen.adapters.discord.commands import Commands
from denizen.adapters.discord.failures import BAD_TOKEN, NO_INTENT, calling_discord
from denizen.adapters.discord.gateway import stay_connected
from denizen.adapters.discord.intake import Intake
from denizen.adapters.discord.past import past
from denizen.adapters.discord.posting import Poster
from denizen.config.places import Destination
from denizen.core.base.errors import Gone, OperatorError, Refused
from denizen.core.base.message import Attachment, Message
from denizen.core.platform.interface import Action, Adapter, Host, Place, Post, Receipt
from denizen.core.platform.typing_indicator import TypingIndicators

_TYPING_SECONDS = 8  # Discord shows it for ten


class DiscordAdapter(Adapter):
    def __init__(self, settings: Discord, host: Host) -> None:
        self._settings = settings
        self._host = host
        self._client = Client(settings)
        self._poster = Poster(self._client, host)
        self._audiences = Audiences(self._client, host, settings.member_role)
        self._commands = Commands(self._client, host, self._audiences)
        self._typing_indicators = TypingIndicators()
        self._gateway = DiscordWebSocket.DEFAULT_GATEWAY

    async def connect(self) -> str:
        token = self._settings.token.get_secret_value().strip().removeprefix("Bot ")
        if not (token and token.isascii() and token.isprintable()):
            raise OperatorError(BAD_TOKEN)
        try:
            async with calling_discord():
                await self._client.login(token)
                await self._find_gateway()
        except (Refused, Gone, KeyError, TypeError) as error:
            raise OperatorError(
                "Discord's API did not answer as expected: check platforms.discord.api_base, "
                "and any proxy or firewall on the way."
            ) from error
        flags = self._client.application_flags
        granted = flags.gateway_message_content or flags.gateway_message_content_limited
        if self._settings.reads_all and not granted:
            raise OperatorError(NO_INTENT)
        user = self._client.user
        assert user is not None
        self._client.me = user.id
        return user.name

    async def _find_gateway(self) -> None:
        if self._settings.gateway_url:
            self._gateway = URL(self._settings.gateway_url)
        elif self._settings.api_base:  # its token may not be meant for Discord's own gateway
            self._gateway = URL((await self._client.http.request(Route("GET", "/gateway")))["url"])

    async def listen(self) -> None:
        intake = Intake(self._client, self._host, self._settings, self._audiences)
        work = [stay_connected(self._client, self._gateway, self._host), intake.run()]
        work.append(intake.check_listened())
        if self._settings.commands:
            work += [self._commands.register(), self._commands.run()]
        tasks = [asyncio.create_task(each) for each in work]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def send(self, post: Post) -> Receipt:
        if "token" in post.route:
            if receipt := await self._commands.answer(post):
                return receipt
            dm = await self._client.dm_with(str(post.route["user"]))
            post = replace(post, route={"channel": dm}, previous=None)
        return await self._poster.send(post)

    async def delete(self, receipt: Receipt) -> None:
        if "channel" in receipt.details:  # an ephemeral answer goes by itself
            await self._poster.delete(receipt)

    def working(self, route: Mapping[str, JsonValue]) -> AbstractAsyncContextManager[None]:
        async def keep_typing(done: asyncio.Event) -> None:
            while "channel" in route and not done.is_set():
                await self._client.http.send_typing(str(route["channel"]))
                with suppress(TimeoutError):
                    await asyncio.wait_for(done.wait(), _TYPING_SECONDS)

        return self._typing_indicators.showing(keep_typing)

    async def download(self, attachment: Attachment, most_bytes: int) -> bytes:
        return await files.download(self._client, self._settings.api_base, attachment, most_bytes)

    async def locate(self, to: Destination) -> Place:
        try:
            if to.person:
                dm = await self._client.dm_with(to.id)
                return Place({"channel": dm}, "private", room=dm)
            if not to.id.isdecimal():
                raise Refused(f"{to.id} is not a Discord id, which is all digits")
            room = await self._client.room(int(to.id))
        except Gone as error:
            raise Refused(str(error)) from None
        if not isinstance(room, discord.abc.Messageable):
            raise Refused("it is a forum or a category; name a text channel or a thread")
        if (me := room.guild.me) and not room.permissions_for(me).view_channel:
            raise Refused("the bot cannot see it; give it View Channel there")
        place = await self._audiences.place(room.id, room.guild)
        return Place({"channel": to.id}, place.audience, place.community, place.room)

    async def act(self, action: Action) -> None:
        if action.name != "react":
            raise Refused(f"Discord cannot {action.name}")
        await self._poster.react(
            *(str(action.arguments[k]) for k in ("channel", "message", "emoji"))
        )

    def past(self, since: datetime | None) -> AsyncIterator[Message]:
        return past(self._client, self._audiences, self._settings, since)

    async def close(self) -> None:
        try:
            await self._typing_indicators.close()
        finally:
            await self._client.close()
