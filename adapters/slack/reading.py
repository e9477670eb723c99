"""Slack's messages, in the core's terms."""

from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from denizen.adapters.slack.api import Api, Denied, Identity, Json, message_id
from denizen.adapters.slack.content import has_content, mentioned, words
from denizen.adapters.slack.files import attachments
from denizen.adapters.slack.markup import references, to_text
from denizen.adapters.slack.people import People
from denizen.adapters.slack.rooms import Rooms
from denizen.core.base.errors import TryLater
from denizen.core.base.message import Audience, Message
from denizen.core.platform.interface import Host
from denizen.core.platform.relays import relayed_user

Heard = Literal["addressed", "overheard", "context"]

THREAD_CONTEXT = 30
_NAMES_LOOKED_UP = 20
_SPEECH = (None, "bot_message", "file_share", "me_message", "thread_broadcast")
_SLACK_ITSELF = ("USLACK", "USLACKBOT")


def is_speech(raw: Json) -> bool:
    """Tell whether someone wrote this, unlike a join, a new topic or a notice from Slack."""
    author = raw.get("user") or raw.get("bot_id")
    return raw.get("subtype") in _SPEECH and author not in (None, *_SLACK_ITSELF) and "ts" in raw


def _relayed_name(raw: Json) -> str:
    """Return the name under which an app wrote for someone else, as a bridge does."""
    name, own = raw.get("username") or "", (raw.get("bot_profile") or {}).get("name")
    return name if raw.get("bot_id") and name != own and (own or raw.get("icons")) else ""


class MessageParser:
    def __init__(self, api: Api, me: Identity, host: Host, people: People) -> None:
        self._api = api
        self._me = me
        self.people = people
        self.rooms = Rooms(api, people, host)

    def is_addressed(self, channel: str, raw: Json) -> bool:
        if not is_speech(raw) or self._me.wrote(raw):
            return False
        if self.rooms.is_dm(channel):
            return has_content(raw)
        return raw.get("type") == "app_mention" or self._me.user in mentioned(raw)

    async def message(
        self, channel: str, raw: Json, heard: Heard, where: Json | None = None
    ) -> Message:
        thread = raw.get("thread_ts")
        dm = self.rooms.is_dm(channel)
        if dm and not self._me.is_agent:
            thread = None if thread == raw["ts"] else thread  # it gained replies afterwards
        else:
            thread = thread or raw["ts"]
        return Message(
            **await self._said(channel, raw),
            **(where or await self.where(channel, raw)),
            room_name=self.rooms.known_name(channel),
            thread=None if dm else thread,
            addressed=heard == "addressed",
            overheard=heard == "overheard",
            route={"channel": channel, "thread_ts": thread, "ts": raw["ts"]},
        )

    async def where(self, channel: str, raw: Json | None = None) -> Json:
        """Return a message's fields about its room, of which the author of `raw` is a reader."""
        outsider = raw is not None and (await self.people.author(raw)).member is False
        audience: Audience = "private"
        if not self.rooms.is_dm(channel):
            room = await self.rooms.describe(channel, outsider_spoke=outsider)
            audience = "restricted" if room.closed or room.shared else "community"
            outsider = room.shared
        community = None if outsider else self._me.team
        return {"audience": audience, "community": community, "room": channel}

    async def thread_above(self, message: Message) -> list[Message]:
        """Fetch the thread's first message and its latest before this one, if Slack allows."""
        channel, ts = str(message.room), str(message.route["ts"])
        first: list[Json] = []
        latest: deque[Json] = deque(maxlen=THREAD_CONTEXT - 1)
        with suppress(Denied, TryLater):
            async for page in self._api.pages(
                "conversations.replies", "messages", channel=channel, ts=message.thread, latest=ts
            ):
                for raw in page:
                    if raw["ts"] != message.thread:
                        if is_speech(raw) and float(raw["ts"]) < float(ts):
                            latest.append(raw)
                    elif raw.get("subtype") != "tombstone" and (
                        raw.get("user") or raw.get("bot_id")
                    ):
                        first = [raw]  # a notice too, since the thread is about it
        place = message.model_dump(include={"community", "room", "room_name", "thread", "audience"})
        return [
            Message(**await self._said(channel, raw, previews=True), **place, addressed=False)
            for raw in [*first, *latest]
            if has_content(raw)
        ]

    async def text(self, raw: Json, *, previews: bool = False) -> str:
        text = words(raw, previews=previews)
        names = {f"@{self._me.user}": self._me.name}
        for reference in references(text)[:_NAMES_LOOKED_UP]:
            if reference[0] == "#":
                names[reference] = await self.rooms.public_name(reference[1:])
            elif reference not in names and (person := await self.people.find(reference[1:])):
                names[reference] = person.name
        return to_text(text, names)

    async def _mentions(self, raw: Json) -> tuple[str, ...]:
        """Return the ids of the people whom a message mentions, without the bot's own."""
        found = []
        for user in [user for user in mentioned(raw) if user != self._me.user][:_NAMES_LOOKED_UP]:
            person = await self.people.find(user)
            found.append(f"{person.team if person else self._me.team}:{user}")
        return tuple(found)

    async def who(self, raw: Json) -> Json:
        """Return a message's fields about its author."""
        person = await self.people.author(raw)
        author: Literal["person", "bot", "self"] = "person"
        user, name = raw.get("user") or raw["bot_id"], person.name
        if self._me.wrote(raw):
            author = "self"
        elif relayed := _relayed_name(raw):
            avatar = min(map(str, (raw.get("icons") or {}).values()), default="")
            user, name = relayed_user(raw["bot_id"], relayed, avatar), relayed
            # Monitors choose their names too, but it is people who speak to the bot.
            author = "person" if self._me.user in mentioned(raw) else "bot"
        elif person.is_bot or raw.get("bot_id") or user in _SLACK_ITSELF:
            author = "bot"
        member_of = (self._me.team,) if person.member else ()
        return {
            "platform": "slack",
            "user": f"{person.team}:{user}",
            "name": name,
            "author": author,
            "staff": await self.people.is_staff(raw.get("user")),
            "member_of": None if person.member is None else member_of,
            "timezone": person.timezone,
        }

    async def _said(self, channel: str, raw: Json, *, previews: bool = False) -> Json:
        """Return a message's fields that do not depend on the room."""
        link = f"{self._me.url}/archives/{channel}/p{raw['ts'].replace('.', '')}"
        if raw.get("thread_ts") not in (None, raw["ts"]):
            link += f"?thread_ts={raw['thread_ts']}&cid={channel}"
        return {
            **await self.who(raw),
            "id": message_id(channel, raw["ts"]),
            "text": await self.text(raw, previews=previews),
            "mentions": await self._mentions(raw),
            "time": datetime.fromtimestamp(float(raw["ts"]), UTC),
            "attachments": await attachments(self._api, raw),
            "link": link,
        }
