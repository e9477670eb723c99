"""The people, channels and messages of a workspace, and the events that they cause."""

import itertools
import secrets
import time
from dataclasses import dataclass, field

TEAM = "T1"


@dataclass
class Channel:
    id: str
    name: str
    type: str
    """As in an event's `channel_type`: channel, group, mpim or im."""
    members: list
    connected: bool = False
    archived: bool = False
    messages: dict = field(default_factory=dict)

    def info(self):
        return {
            "id": self.id,
            "name": self.name,
            "is_im": self.type == "im",
            "is_mpim": self.type == "mpim",
            "is_private": self.type in ("group", "mpim"),
            "is_ext_shared": self.connected,
            "is_archived": self.archived,
        }

    def replies(self, ts):
        return [m for m in self.messages.values() if m.get("thread_ts") == ts != m["ts"]]


class Workspace:
    def __init__(self, publish):
        self.publish = publish
        self.users = {}
        self.channels = {}
        self.groups = {}
        self.files = {}
        self.reactions = set()
        """The bot's, as (channel, ts, name)."""
        self.sessions = {}
        """The status of each agent session, by (channel, thread)."""
        self.ephemeral = []
        """(channel, user, text) of each message that only one person saw."""
        self._serial = itertools.count(1)
        self._microseconds = 0
        self._salt = secrets.token_hex(2).upper()
        self.bot = self.add_user("moss", is_bot=True)
        self.bot_id = self._id("B")

    def add_user(self, name, **fields):
        user = self._id("U")
        self.users[user] = {
            "id": user,
            "team_id": TEAM,
            "name": name.lower(),
            "tz": "Europe/London",
            "profile": {"display_name": name, "real_name": name},
            **fields,
        }
        return user

    def change_user(self, user, **fields):
        self.users[user].update(fields)
        self.publish({"type": "user_change", "user": self.users[user]}, None)

    def add_channel(self, name, type="channel", members=(), **fields):
        channel = self._id("D" if type == "im" else "C")
        self.channels[channel] = Channel(channel, name, type, [self.bot, *members], **fields)
        return channel

    def join(self, channel, user):
        room = self.channels[channel]
        if user not in room.members:
            room.members.append(user)
            self.publish({"type": "member_joined_channel", "channel": channel, "user": user}, room)

    def say(self, channel, user, text, thread_ts=None, *, age=0, silent=False, **fields):
        """Store a message and return its `ts`. With `silent`, Slack sends no event."""
        room = self.channels[channel]
        ts = self._ts(age)
        message = {"type": "message", "text": text, "ts": ts, **fields}
        if user:
            message |= {"user": user, "team": self.users[user]["team_id"]}
        if thread_ts in room.messages:  # with no such parent, Slack posts in the channel
            parent = room.messages[thread_ts]
            message["thread_ts"] = parent["thread_ts"] = thread_ts
            message["parent_user_id"] = parent.get("user")
            parent |= {"latest_reply": ts, "reply_count": parent.get("reply_count", 0) + 1}
        room.messages[ts] = message
        if not silent:
            if f"<@{self.bot}>" in text and room.type in ("channel", "group"):
                self.publish({**message, "type": "app_mention", "channel": channel}, room)
            self._message_event(room, message)
        return ts

    def change(self, channel, ts, **fields):
        room = self.channels[channel]
        before, after = room.messages[ts], {**room.messages[ts], **fields}
        room.messages[ts] = after
        change = {"subtype": "message_changed", "message": after, "previous_message": before}
        self._message_event(room, {**change, "ts": self._ts(), "hidden": True})

    def delete(self, channel, ts):
        room = self.channels[channel]
        if room.replies(ts):
            self.change(
                channel, ts, subtype="tombstone", user="USLACKBOT", text="This message was deleted."
            )
        else:
            gone = {"subtype": "message_deleted", "previous_message": room.messages.pop(ts)}
            self._message_event(room, {**gone, "deleted_ts": ts, "ts": self._ts(), "hidden": True})

    def react(self, channel, ts, user, name, *, removed=False):
        """Have a person add a reaction by its Slack name, or take it off."""
        room = self.channels[channel]
        event = {
            "type": "reaction_removed" if removed else "reaction_added",
            "user": user,
            "reaction": name,
            "item": {"type": "message", "channel": channel, "ts": ts},
            "item_user": room.messages[ts].get("user"),
            "event_ts": self._ts(),
        }
        self.publish(event, room)

    def posts(self):
        """The bot's messages as (channel, message), oldest first."""
        found = [
            (room.id, message)
            for room in self.channels.values()
            for message in room.messages.values()
            if message.get("user") == self.bot
        ]
        return sorted(found, key=lambda post: post[1]["ts"])

    def _message_event(self, room, fields):
        event = {**fields, "type": "message", "channel": room.id, "channel_type": room.type}
        self.publish(event, room)

    def _id(self, prefix):
        return f"{prefix}{self._salt}{next(self._serial):05}"

    def _ts(self, age=0):
        self._microseconds = max(self._microseconds + 1, time.time_ns() // 1000)
        seconds, fraction = divmod(self._microseconds, 1_000_000)
        return f"{seconds - age}.{fraction:06}"
