"""A protocol-level stand-in for Discord, behind the interface that every platform's has."""

from collections import deque
from dataclasses import dataclass

from tests.standins.discord.server import Server


@dataclass(frozen=True)
class Posted:
    id: str
    text: str
    conversation: str


class Stage:
    """One bot in one server. Each conversation is an open channel of its own."""

    async def __aenter__(self):
        self.server = Server()
        await self.server.start()
        self.bot = self.server.add_user("Moss", bot=True)
        self.guild = self.server.add_guild(self.bot)
        self.settings = self.server.settings(self.bot)
        self.bad_settings = self.settings | {"token": "not.the.token"}
        self._people = {}
        self._channels = {}
        self._recent = deque(maxlen=10)
        return self

    async def __aexit__(self, *_):
        await self.server.stop()

    def person(self, name):
        if name not in self._people:
            self._people[name] = self.server.add_user(name)
            self.server.join(self.guild, self._people[name])
        return self._people[name]

    def channel(self, name="main"):
        if name not in self._channels:
            self._channels[name] = self.server.add_channel(self.guild, name)
        return self._channels[name]

    async def ready(self):
        await self.server.gateway.listening.wait()
        self.server.gateway.listening.clear()

    async def mention(self, person, text, conversation="main"):
        return self._say(person, self.channel(conversation), f"<@{self.bot.id}> {text}")

    async def dm(self, person, text):
        """A first DM sent while the bot is down is found only when the person writes again."""
        return self._say(person, self.server.dm_channel(self.person(person), self.bot), text)

    def _say(self, person, channel, text):
        self._recent.append(self.server.say(self.person(person), channel, text))
        return self._recent[-1].id

    async def posts(self):
        return [Posted(s.id, s.content, s.channel.name) for s in self.server.said_by(self.bot)]

    async def files(self):
        return [
            self.server.contents(f) for said in self.server.said_by(self.bot) for f in said.files
        ]

    async def notified(self):
        said = self.server.said_by(self.bot)
        groups = [who for s in said for who in [*s.roles, *["everyone"] * s.everyone]]
        return [user.id for s in said for user in s.users] + groups

    async def drop_connections(self):
        self.server.gateway.cut()

    async def redeliver(self):
        for said in self._recent:
            self.server.gateway.publish_message("MESSAGE_CREATE", said)

    def lose_next_response(self):
        self.server.rest.faults["post"].append("lose")

    def fail_next(self, status):
        self.server.rest.faults["post"].append(status)
