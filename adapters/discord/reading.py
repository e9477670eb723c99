"""A Discord message in the core's terms: whom it addresses, and what it says."""

import re
from datetime import UTC, datetime
from typing import Literal

import discord

from denizen.adapters.discord.audience import Place
from denizen.adapters.discord.client import Payload
from denizen.adapters.discord.content import extras, notice, quoted
from denizen.core.base.message import Attachment, Message
from denizen.core.platform.relays import relayed_user
from denizen.core.work.command_syntax import parse_command

HIDDEN = (
    "[Discord hid the text of this message. It shows the text only when the bot itself is "
    "mentioned, rather than its role, or when a reply has its ping on.]"
)
HIDDEN_PARENT = "[Discord hid the message that this replies to, with any files in it.]"
WORDLESS = "[A message with no text, or with only something that cannot be read.]"

Heard = Literal["addressed", "overheard", "context"]

_PLAIN, _REPLY = discord.MessageType.default.value, discord.MessageType.reply.value
_SPEECH = (
    *(_PLAIN, _REPLY),
    *(discord.MessageType.chat_input_command.value, discord.MessageType.context_menu_command.value),
)
_CROSSPOST = 1 << 1
_TAG = re.compile(
    r"<(?P<kind>@!?|@&|#)(?P<id>[0-9]{1,20})>"
    r"|<a?(?P<emoji>:\w+:)[0-9]+>"
    r"|<t:(?P<time>[0-9]{1,10})(?::[a-zA-Z])?>"
)


def replied_to(data: Payload) -> str | None:
    """Return the id of the message that this one answers. Forwards and pins do not count."""
    reference = data.get("message_reference") or {}
    if data.get("type", _PLAIN) not in (_PLAIN, _REPLY) or reference.get("type"):
        return None
    return str(reference["message_id"]) if reference.get("message_id") else None


def user_of(data: Payload) -> str:
    """Return the id of a message's author. Each name that writes by a webhook has its own."""
    author = data["author"]
    if not _is_relayed(data):
        return str(author["id"])
    return relayed_user(data["webhook_id"], author.get("username", ""), author.get("avatar") or "")


def _is_relayed(data: Payload) -> bool:
    """Tell a webhook's own post from a command's answer or a followed channel's post."""
    answers = data.get("webhook_id") == data.get("application_id")
    return bool(data.get("webhook_id")) and not answers and not data.get("flags", 0) & _CROSSPOST


class MessageParser:
    """Reads the messages of one server, or of DMs."""

    def __init__(self, me: int, guild: discord.Guild | None, *, direct: bool, sees_all: bool):
        self._me = me
        self._guild = guild
        self._direct = direct
        self._sees_all = sees_all

    def is_speech(self, data: Payload) -> bool:
        """Tell whether someone else wrote this, unlike a pin or a join."""
        author = self.author(data)
        if author == "self" or data.get("type", _PLAIN) not in _SPEECH:
            return False
        return author == "person" or bool(self.words(data) or _attachments(data))

    def addresses_bot(self, data: Payload) -> bool:
        # A bot's bare embed under one of our posts is a log or a preview, and asks nothing.
        if not self.is_speech(data) or (self.author(data) == "bot" and not data.get("content")):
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
        # PluralKit and bridges own their webhooks. One made by hand is a monitor's, unless it asks.
        asks = self._mentions_bot(data)
        if _is_relayed(data) and (asks or (data.get("application_id") and data.get("content"))):
            return "person"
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
            user=user_of(data),
            name=name_of(data["author"], data.get("member")),
            text=self.text(data, previews=heard == "context"),
            community=place.community,
            room=place.room,
            room_name=place.room_name,
            parent_room=place.parent_room,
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

    def text(self, data: Payload, *, previews: bool = False) -> str:
        if words := self.words(data, previews=previews):
            hidden = self._is_hidden(data.get("referenced_message")) and not parse_command(words)
            return f"{words}\n\n{HIDDEN_PARENT}" if hidden else words
        if _attachments(data):
            return ""
        return HIDDEN if self._is_hidden(data) else WORDLESS

    def _is_hidden(self, data: Payload | None) -> bool:
        """Tell whether Discord left a message's content out, for want of the intent."""
        if not data or self._direct or self._sees_all or self._mentions_bot(data):
            return False
        return not (self.words(data) or _attachments(data))

    def words(self, data: Payload, *, previews: bool = False) -> str:
        """Return all that a message shows, with a forum post's title and what it forwards.

        A link's preview is added after a message is sent, so it is read only in earlier ones.
        """
        kind = data.get("type", _PLAIN)
        parts = [
            "" if kind in _SPEECH else notice(kind),
            self._title(data),
            self._content(data, data, previews),
            *(quoted("Forwarded", self._content(part, data, True)) for part in _forwarded(data)),
        ]
        return "\n\n".join(filter(None, parts))

    def _title(self, data: Payload) -> str:
        """Return the title of the forum post that this message opens, if it opens one.

        Only a forum post's first message has the id of the thread that it is in.
        """
        opens = data["id"] == data["channel_id"]
        thread = self._guild.get_thread(int(data["id"])) if self._guild and opens else None
        return thread.name if thread else ""

    def _content(self, part: Payload, data: Payload, previews: bool) -> str:
        shown = filter(None, [part.get("content"), *extras(part, previews=previews)])
        return _TAG.sub(lambda tag: self._readable(tag, data | part), "\n\n".join(shown))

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
