"""People's controls as slash commands, answered so that only the person who asked sees it."""

import asyncio
import logging
from contextlib import suppress

import discord
from discord.http import Route

from denizen.adapters.discord.audience import Audiences, Place
from denizen.adapters.discord.client import Client, Payload, guild_id
from denizen.adapters.discord.failures import calling_discord
from denizen.adapters.discord.posting import body_of
from denizen.adapters.discord.reading import name_of
from denizen.core.base.errors import Gone, OperatorError, Refused, TryLater
from denizen.core.base.message import Message
from denizen.core.platform.interface import Host, Post, Receipt
from denizen.core.work import command_syntax
from denizen.core.work.command_syntax import Usage

log = logging.getLogger(__name__)

_COMMAND, _DEFERRED, _STRING, _EPHEMERAL = 2, 5, 3, 1 << 6
_IN_SERVERS_AND_OWN_DMS = [0, 1]
_WEBHOOK = "/webhooks/{webhook_id}/{webhook_token}"


def _command(name: str, usage: Usage) -> Payload:
    """Describe a chat command as a slash command."""
    does = usage.does[0].upper() + usage.does[1:]
    command: Payload = {"name": name, "description": does, "contexts": _IN_SERVERS_AND_OWN_DMS}
    if usage.option:
        text = {"type": _STRING, "max_length": 500, "required": "" not in usage.forms}
        command["options"] = [text | {"name": usage.option[0], "description": usage.option[1]}]
    return command


COMMANDS = [_command(*one) for one in command_syntax.COMMANDS.items() if not one[1].for_owners]


class Commands:
    def __init__(self, client: Client, host: Host, audiences: Audiences) -> None:
        self._client = client
        self._host = host
        self._audiences = audiences
        self._taking = asyncio.Lock()
        """Held until a command is acknowledged, since Discord takes no answer before that."""

    async def register(self) -> None:
        route = Route("PUT", "/applications/{app}/commands", app=self._client.application_id)
        try:
            async with calling_discord():
                await self._client.http.request(route, json=COMMANDS)
        except (TryLater, Refused, Gone, OperatorError) as error:
            log.info("Slash commands were not registered (%s); `!help` still works", error)

    async def run(self) -> None:
        """Take in slash commands until cancelled.

        They do not queue behind messages, which may be catching up: a command has three seconds.
        """
        names = {command["name"] for command in COMMANDS}
        while True:
            data = await self._client.interactions.get()
            if data.get("type") == _COMMAND and data["data"].get("name") in names:
                async with self._taking:
                    await self._host.receive(await self._message(data))
                    await self._acknowledge(data)

    async def answer(self, post: Post) -> Receipt | None:
        """Send the answer to a command, or return None if the command has expired.

        The first part is an edit, so a repeat is harmless.
        """
        ids: Payload = {"webhook_id": self._client.application_id}
        ids["webhook_token"] = post.route["token"]
        if post.previous:
            route, body = Route("POST", _WEBHOOK, **ids), body_of(post, _EPHEMERAL)
        else:
            route, body = Route("PATCH", f"{_WEBHOOK}/messages/@original", **ids), body_of(post)
        async with self._taking:
            pass
        async with calling_discord():
            try:
                await self._client.http.request(route, json=body)
            except discord.HTTPException as error:
                if error.status in (401, 404):
                    return None
                raise
        return Receipt(f"ephemeral:{post.key}")

    async def _message(self, data: Payload) -> Message:
        user = (data.get("member") or data)["user"]
        channel, guild = int(data.get("channel_id") or data["channel"]["id"]), guild_id(data)
        place, member_of = Place("private", str(channel)), None
        if guild is None:
            with suppress(TimeoutError):
                member_of = await asyncio.wait_for(self._audiences.member_of(user["id"]), 1)
        else:
            place = await self._audiences.place(channel, await self._client.guild(guild))
        words = [str(option.get("value", "")) for option in data["data"].get("options", ())]
        return Message(
            id=data["id"],
            platform="discord",
            user=user["id"],
            name=name_of(user, data.get("member")),
            text=" ".join([f"!{data['data']['name']}", *words]),
            community=place.community,
            room=place.room,
            parent_room=place.parent_room,
            thread=place.thread,
            audience=place.audience,
            member_of=member_of,
            route={"channel": str(channel), "user": user["id"], "token": data["token"]},
        )

    async def _acknowledge(self, data: Payload) -> None:
        path = "/interactions/{webhook_id}/{webhook_token}/callback"
        route = Route("POST", path, webhook_id=data["id"], webhook_token=data["token"])
        with suppress(TryLater, Refused, Gone, OperatorError):  # then the answer goes by DM
            async with calling_discord(patience=5):
                body = {"type": _DEFERRED, "data": {"flags": _EPHEMERAL}}
                await self._client.http.request(route, json=body)
