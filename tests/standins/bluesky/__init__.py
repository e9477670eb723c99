"""A bot's account and the people around it, on Bluesky's real servers."""

import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack
from dataclasses import dataclass

import aiohttp

from tests.standins.bluesky.account import Account
from tests.standins.bluesky.chat import ChatService
from tests.standins.bluesky.network import network
from tests.standins.bluesky.proxy import Proxy
from tests.support import eventually

_regulars = {}


@dataclass(frozen=True)
class Posted:
    id: str
    text: str
    conversation: str | None
    record: dict


class Stage:
    """With `dms`, the bot's password allows them. Either way the chat service is on loopback.

    Signing up is slow, so the people named as `regulars` keep their accounts from stage to stage.
    """

    def __init__(self, *, dms=False, regulars=()):
        self._dms, self._regulars = dms, regulars

    async def __aenter__(self):
        self.network = await asyncio.to_thread(network)
        self._people, self._roots = {}, {}
        self._locks = defaultdict(asyncio.Lock)
        async with AsyncExitStack() as stack:
            connector = aiohttp.TCPConnector(force_close=True)  # no idle socket can go stale
            self._http = await stack.enter_async_context(aiohttp.ClientSession(connector=connector))
            self.proxy = await stack.enter_async_context(Proxy(self.network))
            self.chat = await stack.enter_async_context(ChatService())
            self.bot = await Account(self.network, self._http).sign_up("bot")
            made = await self.bot.procedure(
                "com.atproto.server.createAppPassword", name="denizen", privileged=self._dms
            )
            self._stack = stack.pop_all()
        self.settings = {
            "handle": self.bot.handle,
            "password": made["password"],
            "service": self.proxy.url,
            "appview": self.network.appview_did,
            "poll_seconds": 0.25,
            "dms": self._dms,
            "chat_service": self.chat.did,
            "bot_label": False,  # or its write would take a fault that is meant for a post
        }
        self.bad_settings = {**self.settings, "password": "nope-nope-nope-nope"}
        return self

    async def __aexit__(self, *error):
        await self._stack.aclose()

    async def ready(self):
        """Return at the bot's next poll."""
        before = self.proxy.calls["listNotifications"]
        await eventually(lambda: self.proxy.calls["listNotifications"] > before)

    async def person(self, name):
        async with self._locks["person", name]:
            people = _regulars if name in self._regulars else self._people
            if name not in people:
                people[name] = await Account(self.network, self._http).sign_up(name)
        people[name].http = self._http
        return people[name]

    async def person_elsewhere(self, name):
        return await Account(self.network, self._http, elsewhere=True).sign_up(name)

    async def mention(self, person, text, conversation="main"):
        """A conversation's first mention starts a thread, and later ones reply to that post."""
        async with self._locks["conversation", conversation]:
            author = await self.person(person)
            post = await author.post(text, to=self.bot, under=self._roots.get(conversation))
            self._roots.setdefault(conversation, post)
        return post["uri"]

    async def posts(self):
        found = await self.bot.posts()
        names = {root["uri"]: name for name, root in self._roots.items()}
        order = {uri: place for place, uri in enumerate(dict.fromkeys(self.proxy.written))}
        posted = []
        for post in sorted(found, key=lambda p: (order.get(p["uri"], len(order)), p["uri"])):
            record = post["value"]
            root = record.get("reply", {}).get("root", {}).get("uri")
            posted.append(Posted(post["uri"], record["text"], names.get(root), record))
        return posted

    async def files(self):
        embeds = [post.record.get("embed", {}) for post in await self.posts()]
        images = [image for e in embeds for image in e.get("media", e).get("images", ())]
        return [await self.bot.blob(image) for image in images]

    async def notified(self):
        facets = [facet for post in await self.posts() for facet in post.record.get("facets", ())]
        return [x["did"] for facet in facets for x in facet["features"] if "did" in x]

    async def drop_connections(self):
        self.proxy.drop_connections()

    async def redeliver(self):
        """Every poll lists recent notifications again; the next lists each of them twice."""
        self.proxy.repeat_next_listing = True

    def lose_next_response(self):
        self.proxy.faults["putRecord"].append("lose")

    def fail_next(self, status):
        self.proxy.faults["putRecord"].append(status)
