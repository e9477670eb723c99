"""What a Discord holds: accounts, servers, channels and messages, and who may see which."""

import base64
import re
import secrets
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

ADMINISTRATOR, VIEW, SEND, MANAGE_MESSAGES, HISTORY = 1 << 3, 1 << 10, 1 << 11, 1 << 13, 1 << 16
REACT, CONNECT, SEND_IN_THREADS = 1 << 6, 1 << 20, 1 << 38
ATTACH = 1 << 15
USUAL = ATTACH | REACT | VIEW | SEND | HISTORY | SEND_IN_THREADS
TEXT, DM, VOICE, PUBLIC_THREAD, PRIVATE_THREAD, FORUM = 0, 1, 2, 11, 12, 15
_CONTENT = ("embeds", "components", "poll", "message_snapshots")
"""What needs the Message Content intent, besides text and attachments."""
EPOCH = 1420070400000


def time_of(snowflake):
    return datetime.fromtimestamp(((int(snowflake) >> 22) + EPOCH) / 1000, UTC).isoformat()


@dataclass(eq=False)
class User:
    id: str
    name: str
    token: str | None = None
    """Only a bot has one."""
    content_intent: bool = False
    """The switch in the developer portal."""
    blocks_bots: bool = False

    def json(self):
        return {
            "id": self.id,
            "username": self.name,
            "global_name": None,
            "discriminator": "0",
            "avatar": None,
            "bot": self.token is not None,
        }


@dataclass(eq=False)
class Guild:
    id: str
    roles: dict = field(default_factory=dict)
    members: dict = field(default_factory=dict)
    """User to role ids."""
    nicks: dict = field(default_factory=dict)

    def member(self, user):
        return {
            "user": user.json(),
            "roles": self.members.get(user, []),
            "nick": self.nicks.get(user),
            "joined_at": time_of(self.id),
            "flags": 0,
        }


@dataclass(eq=False)
class Channel:
    id: str
    name: str
    type: int = TEXT
    guild: Guild | None = None
    parent: "Channel | None" = None
    allow: dict = field(default_factory=dict)
    """Role or user id to permission bits."""
    deny: dict = field(default_factory=dict)
    nsfw: bool = False
    archived: bool = False
    people: tuple = ()
    """The two sides of a DM."""
    messages: dict = field(default_factory=dict)
    last_message_id: str | None = None

    def permissions(self, user):
        if self.guild is None:
            return USUAL if user in self.people else 0
        if self.parent:
            return self.parent.permissions(user)
        if user not in self.guild.members:
            return 0
        roles = self.guild.members[user]
        bits = 0
        for role in (self.guild.id, *roles):
            bits |= int(self.guild.roles[role]["permissions"])
        for targets in ([self.guild.id], roles, [user.id]):
            for target in targets:
                bits &= ~self.deny.get(target, 0)
            for target in targets:
                bits |= self.allow.get(target, 0)
        return bits

    def json(self):
        if self.guild is None:
            return {"id": self.id, "type": DM, "recipients": [self.people[0].json()]}
        data = {
            "id": self.id,
            "type": self.type,
            "name": self.name,
            "guild_id": self.guild.id,
            "last_message_id": self.last_message_id,
        }
        if self.parent:
            metadata = {
                "archived": self.archived,
                "auto_archive_duration": 1440,
                "archive_timestamp": time_of(self.id),
            }
            return data | {
                "parent_id": self.parent.id,
                "owner_id": "1",
                "message_count": len(self.messages),
                "member_count": 2,
                "thread_metadata": metadata,
            }
        overwrites = [
            {
                "id": target,
                "type": 0 if target in self.guild.roles else 1,
                "allow": str(self.allow.get(target, 0)),
                "deny": str(self.deny.get(target, 0)),
            }
            for target in self.allow | self.deny
        ]
        if self.type == VOICE:
            data |= {"bitrate": 64000, "user_limit": 0}
        return data | {"position": 0, "nsfw": self.nsfw, "permission_overwrites": overwrites}


@dataclass(eq=False)
class Said:
    id: str
    channel: Channel
    author: User
    content: str
    type: int = 0
    reply_to: "Said | None" = None
    nonce: str | None = None
    edited: bool = False
    users: list = field(default_factory=list)
    """Who was pinged; likewise `roles` and `everyone`."""
    roles: list = field(default_factory=list)
    everyone: bool = False
    files: list = field(default_factory=list)
    reactions: set = field(default_factory=set)
    extra: dict = field(default_factory=dict)

    def json(self, viewer, *, sees_all, live=False, nested=False):
        """Only the gateway's copy has the server, the member and the nonce."""
        guild = self.channel.guild
        readable = sees_all or guild is None or viewer is self.author or viewer in self.users
        data = {
            "id": self.id,
            "channel_id": self.channel.id,
            "type": self.type,
            "author": self.author.json(),
            "content": self.content if readable else "",
            "timestamp": time_of(self.id),
            "edited_timestamp": datetime.now(UTC).isoformat() if self.edited else None,
            "mentions": [user.json() for user in self.users],
            "mention_roles": self.roles,
            "mention_everyone": self.everyone,
            "attachments": [dict(file) for file in self.files] if readable else [],
            "embeds": [],
            **{key: value for key, value in self.extra.items() if readable or key not in _CONTENT},
        }
        if parent := self.reply_to:
            data["message_reference"] = {"message_id": parent.id, "channel_id": self.channel.id}
            if not nested:
                exists = parent.id in self.channel.messages
                copy = parent.json(viewer, sees_all=sees_all, nested=True)
                data["referenced_message"] = copy if exists else None
        if live and guild:
            data["guild_id"] = guild.id
            if "webhook_id" not in data:
                data["member"] = guild.member(self.author)
        if live and self.nonce:
            data["nonce"] = self.nonce
        return data


class World:
    def __init__(self):
        self.users = {}
        self.guilds = {}
        self.channels = {}
        self._last_id = 0

    def snowflake(self):
        self._last_id = max(self._last_id + 1, (int(time.time() * 1000) - EPOCH) << 22)
        return str(self._last_id)

    def add_user(self, name, *, bot=False):
        user = User(self.snowflake(), name)
        if bot:
            head = base64.b64encode(user.id.encode()).decode().rstrip("=")
            user.token = f"{head}.standin.{secrets.token_hex(8)}"
        self.users[user.id] = user
        return user

    def by_token(self, token):
        return next((user for user in self.users.values() if token and user.token == token), None)

    def share_a_guild(self, *users):
        return any(set(users) <= set(guild.members) for guild in self.guilds.values())

    def find_pings(
        self, said, *, ping_reply=True, parse=("users", "roles", "everyone"), allowed=()
    ):
        named = re.findall(r"<@!?(\d+)>", said.content)
        users = [user for user in named if "users" in parse or user in allowed]
        said.users = [self.users[user] for user in users if user in self.users]
        if said.reply_to and ping_reply:
            said.users.append(said.reply_to.author)
        said.roles = re.findall(r"<@&(\d+)>", said.content) if "roles" in parse else []
        said.everyone = "everyone" in parse and bool(re.search("@everyone|@here", said.content))

    def guild_json(self, guild, bot):
        channels = [channel for channel in self.channels.values() if channel.guild is guild]
        return {
            "id": guild.id,
            "name": "server",
            "owner_id": "1",
            "unavailable": False,
            "member_count": len(guild.members),
            "roles": list(guild.roles.values()),
            "members": [guild.member(bot)],
            "channels": [channel.json() for channel in channels if not channel.parent],
            "threads": [c.json() for c in self.threads(guild, bot)],
        }

    def threads(self, guild, bot, *, archived=False):
        threads = [c for c in self.channels.values() if c.guild is guild and c.parent]
        return [c for c in threads if c.archived == archived and c.permissions(bot) & VIEW]
