"""One bot's connection to Discord."""

import asyncio

from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from denizen.adapters.discord import Discord
from denizen.adapters.discord.client import Client
from denizen.adapters.discord.failures import BAD_TOKEN, NO_INTENT, calling_discord
from denizen.adapters.discord.gateway import stay_connected
from denizen.adapters.discord.intake import Intake
from denizen.adapters.discord.posting import Poster
from denizen.core.errors import Gone, OperatorError, Refused
from denizen.core.platform import Host, Post, Receipt


class DiscordAdapter:
    def __init__(self, settings: Discord, host: Host) -> None:
        self._settings = settings
        self._host = host
        self._client = Client(settings)
        self._poster = Poster(self._client, host)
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
        if self._settings.message_content and not granted:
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
        tasks = [
            asyncio.create_task(stay_connected(self._client, self._gateway, self._host)),
            asyncio.create_task(Intake(self._client, self._host, self._settings).run()),
        ]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def send(self, post: Post) -> Receipt:
        return await self._poster.send(post)

    async def delete(self, receipt: Receipt) -> None:
        await self._poster.delete(receipt)

    async def close(self) -> None:
        await self._client.close()
