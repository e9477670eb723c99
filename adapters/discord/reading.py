"""A Discord message in the core's terms: whom it addresses, and what it says."""

import re
from datetime import UTC, datetime
from typing import Literal

import discord

from denizen.adapters.discord.audience import Place
from denizen.adapters.discord.client import Payload
from denizen.core.message import Message

HIDDEN = (
    "[Discord hid the text of this message. It shows the text only when the bot itself is "
    "mentioned, rather than its role, or when a reply has its ping on.]"
)
WORDLESS = "[A message with no text, such as a file or a sticker.]"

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


class Reader:
    """Reads the messages of one server, or of DMs."""

    def __init__(self, me: int, guild: discord.Guild | None, *, direct: bool, sees_all: bool):
        self._me = me
        self._guild = guild
        self._direct = direct
        self._sees_all = sees_all

    def addresses_bot(self, data: Payload) -> bool:
        author = self.author(data)
        if author == "self" or data.get("type", _PLAIN) not in (_PLAIN, _REPLY):
            return False
        if author == "bot" and not data.get("content"):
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
        self, data: Payload, place: Place, *, addressed: bool, member_of: tuple[str, ...] | None
    ) -> Message:
        parent = replied_to(data)
        return Message(
            id=data["id"],
            platform="discord",
            user=data["author"]["id"],
            name=_name(data["author"], data.get("member")),
            text=self.text(data),
            community=place.community,
            room=place.room,
            thread=place.thread,
            audience=place.audience,
            time=data.get("timestamp") or discord.utils.snowflake_time(int(data["id"])),
            addressed=addressed,
            author=self.author(data),
            refers_to=(parent,) if parent else (),
            member_of=member_of,
            route={"channel": str(data["channel_id"]), "message": str(data["id"])},
        )

    def text(self, data: Payload) -> str:
        if data.get("content"):
            return _TAG.sub(lambda tag: self._readable(tag, data), data["content"])
        return WORDLESS if self._direct or self._sees_all or self._mentions_bot(data) else HIDDEN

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
                return f"@{_name(user, user.get('member'))}"
        return "@unknown-user"

    def _channel_name(self, target: int, here: int) -> str:
        channel = self._guild and self._guild.get_channel_or_thread(target)
        if isinstance(channel, discord.Thread) and channel.is_private() and target != here:
            return "private-thread"  # anyone can type its id, and its title may be a secret
        return channel.name if channel else "unknown-channel"


def _name(user: Payload, member: Payload | None) -> str:
    return str((member or {}).get("nick") or user.get("global_name") or user.get("username", ""))
