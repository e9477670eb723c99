"""A Discord message in the core's terms: whom it addresses, and what it says."""

import re
from datetime import UTC, datetime
from typing import Literal

import discord

from denizen.adapters.discord.audience import Place
from denizen.adapters.discord.client import Payload
from denizen.core.base.message import Attachment, Message

HIDDEN = (
    "[Discord hid the text of this message. It shows the text only when the bot itself is "
    "mentioned, rather than its role, or when a reply has its ping on.]"
)
WORDLESS = "[A message with no text, such as a sticker.]"

Heard = Literal["addressed", "overheard", "context"]

_PLAIN, _REPLY = discord.MessageType.default.value, discord.MessageType.reply.value
_TAG = re.compile(
    r"<(?P<kind>@!?|@&|#)(?P<id>[0-9]{1,20})>"
    r"|<a?(?P<emoji>:\w+:)[0-9]+>"
    r"|<t:(?P<time>[0-9]{1,10})(?::[a-zA-Z])?>"
)


def replied_to(data: Payload) -> str | None:
    """The id of the message that this one answers. Forwards and pins have references too."""
    reference = data.get("message_reference") or {}
    if data.get("type", _PLAIN) not in (_PLAIN, _REPLY) or reference.get("type"):
        return None
    return str(reference["message_id"]) if reference.get("message_id") else None


class MessageParser:
    """Reads the messages of one server, or of DMs."""

    def __init__(self, me: int, guild: discord.Guild | None, *, direct: bool, sees_all: bool):
        self._me = me
        self._guild = guild
        self._direct = direct
        self._sees_all = sees_all

    def is_speech(self, data: Payload) -> bool:
        """Whether someone else wrote this, unlike a pin, a join or a bot's bare embed."""
        author = self.author(data)
        if author == "self" or data.get("type", _PLAIN) not in (_PLAIN, _REPLY):
            return False
        return author == "person" or bool(data.get("content"))

    def addresses_bot(self, data: Payload) -> bool:
        if not self.is_speech(data):
            return False
        role = self._guild and self._guild.self_role
        parent = data.get("referenced_message")
        return bool(
            self._direct
            or self._mentions_bot(data)
            or (role and role.id in map(int, data.get("mention_roles", ())))
            or (parent and self.author(parent) == "self")
        )

    def author(self, data: Payload) -> Literal["person", "bot", "self"]:
        if int(data["author"]["id"]) == self._me:
            return "self"
        return "bot" if data["author"].get("bot") or data.get("webhook_id") else "person"

    def message(
        self,
        data: Payload,
        place: Place,
        heard: Heard,
        *,
        staff: bool = False,
        member_of: tuple[str, ...] | None = None,
    ) -> Message:
        parent, server = replied_to(data), self._guild.id if self._guild else "@me"
        return Message(
            id=data["id"],
            platform="discord",
            user=data["author"]["id"],
            name=name_of(data["author"], data.get("member")),
            text=self.text(data),
            community=place.community,
            room=place.room,
            room_name=place.room_name,
            thread=place.thread,
            audience=place.audience,
            time=data.get("timestamp") or discord.utils.snowflake_time(int(data["id"])),
            addressed=heard == "addressed",
            overheard=heard == "overheard",
            staff=staff,
            attachments=_attachments(data),
            link=f"https://discord.com/channels/{server}/{data['channel_id']}/{data['id']}",
            author=self.author(data),
            refers_to=(parent,) if parent else (),
            mentions=self._mentions(data),
            member_of=member_of,
            route={"channel": str(data["channel_id"]), "message": str(data["id"])},
        )

    def text(self, data: Payload) -> str:
        if words := self.words(data):
            return words
        if _attachments(data):
            return ""
        return WORDLESS if self._direct or self._sees_all or self._mentions_bot(data) else HIDDEN

    def words(self, data: Payload) -> str:
        """A forum post's title, the message's own text, and any text that it forwards."""
        parts = [self._title(data), self._content(data, data)]
        for forwarded in _forwarded(data):
            if text := self._content(forwarded, data):
                parts.append("Forwarded:\n> " + text.replace("\n", "\n> "))
        return "\n\n".join(filter(None, parts))

    def _title(self, data: Payload) -> str:
        """Only a forum post's first message has the id of the thread that it is in."""
        opens = data["id"] == data["channel_id"]
        thread = self._guild.get_thread(int(data["id"])) if self._guild and opens else None
        return thread.name if thread else ""

    def _content(self, part: Payload, data: Payload) -> str:
        return _TAG.sub(lambda tag: self._readable(tag, data | part), part.get("content") or "")

    def _mentions(self, data: Payload) -> tuple[str, ...]:
        """Return whom the text mentions. Discord's own list also has whoever a reply pings."""
        tags = _TAG.finditer(data.get("content") or "")
        users = dict.fromkeys(tag["id"] for tag in tags if tag["kind"] in ("@", "@!"))
        return tuple(user for user in users if int(user) != self._me)

    def _mentions_bot(self, data: Payload) -> bool:
        return any(int(user["id"]) == self._me for user in data.get("mentions", ()))

    def _readable(self, tag: re.Match[str], data: Payload) -> str:
        if tag["emoji"]:
            return tag["emoji"]
        if tag["time"]:
            return f"{datetime.fromtimestamp(int(tag['time']), UTC):%Y-%m-%d %H:%M} UTC"
        target = int(tag["id"])
        if tag["kind"] == "#":
            return f"#{self._channel_name(target, int(data['channel_id']))}"
        if tag["kind"] == "@&":
            role = self._guild and self._guild.get_role(target)
            return f"@{role.name.removeprefix('@') if role else 'unknown-role'}"
        for user in data.get("mentions", ()):
            if int(user["id"]) == target:
                return f"@{name_of(user, user.get('member'))}"
        return "@unknown-user"

    def _channel_name(self, target: int, here: int) -> str:
        channel = self._guild and self._guild.get_channel_or_thread(target)
        if isinstance(channel, discord.Thread) and channel.is_private() and target != here:
            return "private-thread"  # anyone can type its id, and its title may be a secret
        return channel.name if channel else "unknown-channel"


def _forwarded(data: Payload) -> list[Payload]:
    return [snapshot["message"] for snapshot in data.get("message_snapshots") or ()]


def _attachments(data: Payload) -> tuple[Attachment, ...]:
    where = {"channel": str(data["channel_id"]), "message": str(data["id"])}
    return tuple(
        Attachment(
            name=file.get("filename") or "",
            media_type=file.get("content_type") or "",
            size=file.get("size"),
            description=file.get("description") or "",
            source={"url": file.get("url"), "id": str(file.get("id")), **where},
        )
        for part in (data, *_forwarded(data))
        for file in part.get("attachments") or ()
    )


def name_of(user: Payload, member: Payload | None) -> str:
    return str((member or {}).get("nick") or user.get("global_name") or user.get("username", ""))
