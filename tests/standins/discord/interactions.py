"""Slash commands: registering them, typing one, and the answers that Discord takes for it."""

import re
import secrets
from dataclasses import dataclass, field

from aiohttp import web

from tests.standins.discord.rest import ApiError, answer

EPHEMERAL = 1 << 6


@dataclass
class Interaction:
    id: str
    flags: int | None = None
    """None until it is acknowledged."""
    expired: bool = False
    original: str | None = None
    follow_ups: list = field(default_factory=list)


class Interactions:
    def __init__(self, server):
        self.server = server
        self.registered = {}
        self._by_token = {}

    def add_routes(self, router):
        router.add_put("/applications/{app}/commands", self.register)
        router.add_post("/interactions/{id}/{token}/callback", self.callback)
        router.add_patch("/webhooks/{app}/{token}/messages/@original", self.edit_original)
        router.add_post("/webhooks/{app}/{token}", self.follow_up)

    def type(self, bot, person, channel, name, **options):
        assert set(options) <= {o["name"] for o in self.registered[name].get("options", ())}
        token, interaction = secrets.token_hex(16), Interaction(self.server.snowflake())
        self._by_token[token] = interaction
        given = [{"name": key, "type": 3, "value": value} for key, value in options.items()]
        data = {"id": interaction.id, "type": 2, "token": token, "channel_id": channel.id}
        data["data"] = {"name": name, "type": 1, "options": given}
        if guild := channel.guild:
            data |= {"guild_id": guild.id, "member": guild.member(person)}
        else:
            data["user"] = person.json()
        self.server.gateway.sessions[bot].dispatch("INTERACTION_CREATE", data)
        return interaction

    async def register(self, request):
        commands = await request.json()
        for named in [*commands, *(o for command in commands for o in command.get("options", ()))]:
            fine = re.fullmatch(r"[a-z_-]{1,32}", named["name"])
            if not (fine and 1 <= len(named["description"]) <= 100):
                raise ApiError(400, 50035, "Command is invalid", "name")
        self.registered = {command["name"]: command for command in commands}
        return answer(commands)

    async def callback(self, request):
        interaction = self._by_token[request.match_info["token"]]
        if interaction.expired:
            raise ApiError(404, 10062, "Unknown interaction")
        if interaction.flags is not None:
            raise ApiError(400, 40060, "Interaction has already been acknowledged.")
        interaction.flags = (await request.json()).get("data", {}).get("flags", 0)
        return web.Response(status=204)

    async def edit_original(self, request):
        self._open(request).original = (await request.json())["content"]
        return answer({"id": self.server.snowflake()})

    async def follow_up(self, request):
        body = await request.json()
        self._open(request).follow_ups.append((body["content"], body.get("flags", 0)))
        return answer({"id": self.server.snowflake()})

    def _open(self, request):
        interaction = self._by_token[request.match_info["token"]]
        if interaction.flags is None:
            raise ApiError(404, 10015, "Unknown Webhook")
        if interaction.expired:
            raise ApiError(401, 50027, "Invalid Webhook Token")
        return interaction
