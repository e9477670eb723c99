"""The interface that end-to-end tests and the fault run use on every platform."""

import asyncio
import html
import re
from dataclasses import dataclass

from tests.standins.slack.server import POST, SlackServer


@dataclass(frozen=True)
class Posted:
    id: str
    text: str
    """As a reader sees it, with Slack's three escapes undone."""
    conversation: str


class Stage(SlackServer):
    """A workspace with one public channel, in which each conversation is a thread."""

    def __init__(self):
        super().__init__()
        self.channel = self.workspace.add_channel("general")
        self._people = {}
        self._dms = {}
        self._threads = {}

    @property
    def bad_settings(self):
        return {**self.settings, "bot_token": "xoxb-wrong-secret"}

    async def ready(self):
        async with asyncio.timeout(300):
            await self.sockets.greeted.wait()
        self.sockets.greeted.clear()

    def person(self, name):
        """The Slack user id of `name`. Denizen knows them as `T1:` and this."""
        if name not in self._people:
            self._people[name] = self.workspace.add_user(name)
            self.workspace.join(self.channel, self._people[name])
        return self._people[name]

    async def mention(self, person, text, conversation="main"):
        text = f"<@{self.workspace.bot}> {html.escape(text, quote=False)}"
        thread = self._threads.get(conversation)
        ts = self.workspace.say(self.channel, self.person(person), text, thread)
        self._threads.setdefault(conversation, ts)
        return f"{self.channel}:{ts}"

    async def dm(self, person, text):
        user = self.person(person)
        if person not in self._dms:
            self._dms[person] = self.workspace.add_channel("", "im", [user])
        ts = self.workspace.say(self._dms[person], user, html.escape(text, quote=False))
        return f"{self._dms[person]}:{ts}"

    async def posts(self):
        names = {(self.channel, ts): name for name, ts in self._threads.items()}
        names |= {(channel, None): f"dm:{person}" for person, channel in self._dms.items()}
        return [
            Posted(
                f"{channel}:{message['ts']}",
                html.unescape(message["text"]),
                names.get((channel, message.get("thread_ts")), "elsewhere"),
            )
            for channel, message in self.workspace.posts()
        ]

    async def files(self):
        shared = [file for _, said in self.workspace.posts() for file in said.get("files", ())]
        return [self.workspace.files[file["id"]][1] for file in shared]

    async def notified(self):
        texts = " ".join(message["text"] for _, message in self.workspace.posts())
        return [f"T1:{user}" for user in re.findall(r"<[@!]([^>|]+)", texts)]

    async def drop_connections(self):
        self.sockets.drop()

    async def redeliver(self):
        self.sockets.redeliver()

    def lose_next_response(self):
        self.faults[POST].append("lose")

    def fail_next(self, status):
        self.faults[POST].append(status)
