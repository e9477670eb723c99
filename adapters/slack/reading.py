"""Slack's messages, in the core's terms."""

from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from denizen.adapters.slack.api import Api, Denied, Identity, Json, message_id
from denizen.adapters.slack.markup import references, to_text
from denizen.adapters.slack.people import People
from denizen.adapters.slack.rooms import Rooms
from denizen.core.errors import TryLater
from denizen.core.message import Audience, Message

THREAD_CONTEXT = 30
_NAMES_LOOKED_UP = 20
_SPEECH = (None, "bot_message", "file_share", "me_message", "thread_broadcast")


def is_speech(raw: Json) -> bool:
    """Whether someone wrote this, unlike a join, a new topic or a notice from Slackbot."""
    author = raw.get("user") or raw.get("bot_id")
    return raw.get("subtype") in _SPEECH and author not in (None, "USLACKBOT") and "ts" in raw


class Reader:
    def __init__(self, api: Api, me: Identity, people: People, rooms: Rooms) -> None:
        self._api = api
        self._me = me
        self._people = people
        self._rooms = rooms

    def is_addressed(self, channel: str, raw: Json) -> bool:
        if not is_speech(raw) or self._me.wrote(raw):
            return False
        text = raw.get("text") or ""
        if self._rooms.is_dm(channel):
            return bool(text.strip())
        return raw.get("type") == "app_mention" or f"@{self._me.user}" in references(text)

    async def message(self, channel: str, raw: Json) -> Message:
        """A message that is addressed to the bot."""
        person = await self._people.author(raw)
        thread = raw.get("thread_ts")
        audience: Audience
        if dm := self._rooms.is_dm(channel):
            audience, shared = "private", person.member is False
            thread = None if thread == raw["ts"] else thread  # it gained replies afterwards
        else:
            room = await self._rooms.describe(channel, outsider_spoke=person.member is False)
            audience, shared = (
                "restricted" if room.closed or room.shared else "community",
                room.shared,
            )
            thread = thread or raw["ts"]
        return Message(
            **await self._said(channel, raw),
            community=None if shared else self._me.team,
            room=channel,
            thread=None if dm else thread,
            audience=audience,
            route={"channel": channel, "thread_ts": thread, "ts": raw["ts"]},
        )

    async def thread_above(self, message: Message) -> list[Message]:
        """The thread's first message and its latest before this one, if Slack will give them."""
        channel, ts = str(message.room), str(message.route["ts"])
        first: list[Json] = []
        latest: deque[Json] = deque(maxlen=THREAD_CONTEXT - 1)
        with suppress(Denied, TryLater):
            async for page in self._api.pages(
                "conversations.replies", "messages", channel=channel, ts=message.thread, latest=ts
            ):
                above = [raw for raw in page if is_speech(raw) and float(raw["ts"]) < float(ts)]
                first = first or [raw for raw in above if raw["ts"] == message.thread]
                latest.extend(raw for raw in above if raw["ts"] != message.thread)
        place = message.model_dump(include={"community", "room", "thread", "audience"})
        return [
            Message(**await self._said(channel, raw), **place, addressed=False)
            for raw in [*first, *latest]
            if raw.get("text")
        ]

    async def text(self, raw: Json) -> str:
        text = raw.get("text") or ""
        names = {f"@{self._me.user}": self._me.name}
        for reference in references(text)[:_NAMES_LOOKED_UP]:
            if reference[0] == "#":
                names[reference] = await self._rooms.name(reference[1:])
            elif reference not in names and (person := await self._people.find(reference[1:])):
                names[reference] = person.name
        return to_text(text, names)

    async def _said(self, channel: str, raw: Json) -> Json:
        """The fields that do not depend on the room."""
        person = await self._people.author(raw)
        author: Literal["person", "bot", "self"] = "person"
        if self._me.wrote(raw):
            author = "self"
        elif person.is_bot or raw.get("bot_id"):
            author = "bot"
        member_of = (self._me.team,) if person.member else ()
        return {
            "id": message_id(channel, raw["ts"]),
            "platform": "slack",
            "user": f"{person.team}:{raw.get('user') or raw['bot_id']}",
            "name": person.name,
            "text": await self.text(raw),
            "time": datetime.fromtimestamp(float(raw["ts"]), UTC),
            "author": author,
            "member_of": None if person.member is None else member_of,
            "timezone": person.timezone,
        }
