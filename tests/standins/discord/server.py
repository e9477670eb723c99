"""A Discord on loopback, and what its people can do there."""

import secrets

from aiohttp import web

from tests.standins.discord.gateway import Gateway
from tests.standins.discord.interactions import Interactions
from tests.standins.discord.rest import Rest
from tests.standins.discord.world import (
    DM,
    PRIVATE_THREAD,
    PUBLIC_THREAD,
    USUAL,
    Channel,
    Guild,
    Said,
    User,
    World,
)


class Server(World):
    def __init__(self):
        super().__init__()
        self.gateway = Gateway(self)
        self.interactions = Interactions(self)
        self.rest = Rest(self)
        self._files = {}

    async def start(self):
        app = web.Application(client_max_size=2**25)
        app.router.add_get("/", self.gateway.handle)
        app.router.add_get("/attachments/{signature}", self._download)
        app.add_subapp("/api/v10", self.rest.app())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        address = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.api_base = f"http://{address}/api/v10"
        self.gateway.url = f"ws://{address}/"

    async def stop(self):
        self.gateway.cut()
        await self._runner.cleanup()

    def settings(self, bot):
        return {"token": bot.token, "api_base": self.api_base, "gateway_url": self.gateway.url}

    def upload(self, name, data, content_type):
        """A file, to be given to `say` under `files`."""
        file = {"id": self.snowflake(), "filename": name, "content_type": content_type}
        file["size"] = len(data)
        self._sign(file, data)
        return file

    def expire_addresses(self):
        files, self._files = self._files, {}
        for file, data in files.values():
            self._sign(file, data)

    def _sign(self, file, data):
        self._files[signature := secrets.token_hex(8)] = file, data
        file["url"] = self.api_base.replace("api/v10", f"attachments/{signature}")

    async def _download(self, request):
        assert "Authorization" not in request.headers
        if request.match_info["signature"] not in self._files:
            raise web.HTTPNotFound
        return web.Response(body=self._files[request.match_info["signature"]][1])

    def forum_post(self, author, forum, title, content):
        """Its first message has the thread's own id."""
        thread = self.add_thread(forum, title)
        return self.say(author, thread, content, id=thread.id)

    def delete_thread(self, thread):
        self.gateway.publish("THREAD_DELETE", thread, self.channels.pop(thread.id).json())

    def add_guild(self, *members):
        """Servers, their roles and their bots are set up before a bot connects."""
        guild = Guild(self.snowflake())
        self.guilds[guild.id] = guild
        guild.roles[guild.id] = {"id": guild.id, "name": "@everyone", "permissions": str(USUAL)}
        for member in members:
            self.join(guild, member)
        return guild

    def add_role(self, guild, name, permissions=0, **more):
        role = self.snowflake()
        guild.roles[role] = {"id": role, "name": name, "permissions": str(permissions), **more}
        return role

    def join(self, guild, user, *roles):
        if user.token:
            roles += (self.add_role(guild, user.name, managed=True, tags={"bot_id": user.id}),)
        guild.members[user] = list(roles)

    def add_channel(self, guild, name, **more):
        channel = Channel(self.snowflake(), name, guild=guild, **more)
        self.channels[channel.id] = channel
        self.gateway.publish("CHANNEL_CREATE", channel, channel.json())
        return channel

    def update_channel(self, channel):
        self.gateway.publish("CHANNEL_UPDATE", channel, channel.json())

    def add_thread(self, parent, name, *, private=False, announce=True):
        kind = PRIVATE_THREAD if private else PUBLIC_THREAD
        thread = Channel(self.snowflake(), name, kind, parent.guild, parent)
        self.channels[thread.id] = thread
        if announce:
            self.gateway.publish("THREAD_CREATE", thread, thread.json() | {"newly_created": True})
        return thread

    def dm_channel(self, person, bot):
        channel = next((c for c in self.channels.values() if c.people == (person, bot)), None)
        channel = channel or Channel(
            self.snowflake(), f"dm:{person.name}", DM, people=(person, bot)
        )
        self.channels[channel.id] = channel
        return channel

    def say(
        self,
        author,
        channel,
        content,
        *,
        reply_to=None,
        nonce=None,
        type=None,
        id=None,
        files=(),
        extra=None,
        **pings,
    ):
        kind = type or (19 if reply_to else 0)
        said = Said(id or self.snowflake(), channel, author, content, kind, reply_to, nonce)
        said.files, said.extra = list(files), extra or {}
        self.find_pings(said, **pings)
        channel.messages[said.id] = said
        channel.last_message_id = said.id
        self.gateway.publish_message("MESSAGE_CREATE", said)
        return said

    def relay(self, webhook, name, channel, content, *, avatar=None, extra=None, **more):
        """Post by a webhook, whose id is the author's whatever name and avatar it gives."""
        author = User(webhook, name)
        fields = {"webhook_id": webhook, "author": author.json() | {"bot": True, "avatar": avatar}}
        return self.say(author, channel, content, extra=fields | (extra or {}), **more)

    def react(self, person, said, emoji, *, removed=False):
        """Add or remove a reaction: a character, or a custom emoji's object."""
        guild = said.channel.guild
        data = {"user_id": person.id, "channel_id": said.channel.id, "message_id": said.id}
        data["emoji"] = emoji if isinstance(emoji, dict) else {"id": None, "name": emoji}
        if guild:
            data["guild_id"] = guild.id
        if not removed:
            data["message_author_id"] = said.author.id
            data |= {"member": guild.member(person)} if guild else {}
        name = "MESSAGE_REACTION_REMOVE" if removed else "MESSAGE_REACTION_ADD"
        self.gateway.publish(name, said.channel, data)

    def contents(self, file):
        return self._files[file["url"].rpartition("/")[2]][1]

    def edit(self, said, content):
        said.content, said.edited = content, True
        self.find_pings(said)
        self.gateway.publish_message("MESSAGE_UPDATE", said)

    def delete(self, *messages):
        channel = messages[0].channel
        ids = [channel.messages.pop(said.id).id for said in messages]
        where = {"channel_id": channel.id} | (
            {"guild_id": channel.guild.id} if channel.guild else {}
        )
        if len(ids) == 1:
            self.gateway.publish("MESSAGE_DELETE", channel, where | {"id": ids[0]})
        else:
            self.gateway.publish("MESSAGE_DELETE_BULK", channel, where | {"ids": ids})

    def said_by(self, author):
        everything = (said for c in self.channels.values() for said in c.messages.values())
        return sorted((s for s in everything if s.author is author), key=lambda s: int(s.id))
