"""The Slack adapter: log in, listen, post."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from datetime import datetime
from functools import partial

from pydantic import JsonValue

from denizen.adapters.slack import Slack, files
from denizen.adapters.slack.api import Api, Denied, Identity
from denizen.adapters.slack.commands import EPHEMERAL, Answers
from denizen.adapters.slack.content import has_content
from denizen.adapters.slack.history import threads_since
from denizen.adapters.slack.listening import Listener
from denizen.adapters.slack.people import People
from denizen.adapters.slack.posting import Poster
from denizen.adapters.slack.reactions import react
from denizen.adapters.slack.reading import MessageParser, is_speech
from denizen.adapters.slack.status import show_working
from denizen.config.places import Destination
from denizen.core.base.errors import Refused
from denizen.core.base.message import Attachment, Message
from denizen.core.platform.interface import Action, Adapter, Host, Place, Post, Receipt
from denizen.core.platform.typing_indicator import TypingIndicators


class SlackAdapter(Adapter):
    _me: Identity
    _poster: Poster
    _reader: MessageParser

    def __init__(self, settings: Slack, host: Host) -> None:
        self._settings = settings
        self._api = Api(settings)
        self._host = host
        self._answers = Answers(self._api)
        self._typing_indicators = TypingIndicators()
        self._listener: Listener | None = None

    async def connect(self) -> str:
        api, host = self._api, self._host
        me = self._me = await api.log_in()
        await api.socket_url(insist=False)  # tries the other token, and opens nothing
        self._reader = MessageParser(
            api, me, host, People(api, me, self._settings.staff, watched=False)
        )
        self._poster = Poster(api, me, host)
        return me.name

    async def listen(self) -> None:
        self._listener = Listener(self._api, self._me, self._poster, self._host, self._settings)
        await self._listener.run()

    async def send(self, post: Post) -> Receipt:
        if "response_url" in post.route:
            return await self._answers.send(post)
        if "user" in post.route:
            post = replace(post, route={"channel": await self._dm_with(str(post.route["user"]))})
        return await self._poster.send(post)

    async def delete(self, receipt: Receipt) -> None:
        if not receipt.id.startswith(EPHEMERAL):
            await self._poster.retract(receipt)

    def working(self, route: Mapping[str, JsonValue]) -> AbstractAsyncContextManager[None]:
        return self._typing_indicators.showing(partial(show_working, self._api, self._me, route))

    async def download(self, attachment: Attachment, most_bytes: int) -> bytes:
        return await files.download(self._api, attachment, most_bytes)

    async def locate(self, to: Destination) -> Place:
        target = to.id.rpartition(":")[2]
        if to.person:
            dm = await self._dm_with(target)
            return Place({"channel": dm}, **await self._reader.where(dm, {"user": target}))
        if self._reader.rooms.is_dm(target):
            raise Refused("that is a DM; name its person instead")
        await self._reader.rooms.require(target)
        return Place({"channel": target}, **await self._reader.where(target))

    async def act(self, action: Action) -> None:
        if action.name != "react":
            raise Refused(f"Slack cannot {action.name}")
        await react(self._api, action.arguments)

    async def past(self, since: datetime | None) -> AsyncIterator[Message]:
        for channel in self._settings.listen:
            await self._reader.rooms.require(channel)
            where = await self._reader.where(channel)  # who reads it now, whoever once spoke there
            async for raw in threads_since(self._api, channel, since.timestamp() if since else 0):
                if is_speech(raw) and not self._me.wrote(raw) and has_content(raw):
                    yield await self._reader.message(channel, raw, "overheard", where)

    async def close(self) -> None:
        try:
            if self._listener:
                await self._listener.stop()
            await self._typing_indicators.close()
        finally:
            await self._api.close()

    async def _dm_with(self, user: str) -> str:
        try:
            answer = await self._api.call("conversations.open", users=user)
        except Denied as error:
            raise Refused(f"{error}; check the id, and that the app has im:write") from None
        channel = str(answer["channel"]["id"])
        self._reader.rooms.notice(channel, "im", None)
        return channel
