"""The Web API methods. Each is named as Slack names it, with underscores for dots."""

import json
import re
import secrets

from tests.standins.slack.workspace import TEAM

MAX_TEXT = 4000
_EMOJI = ("hourglass_flowing_sand", "tada", "thumbsup")
_TYPES = {"public_channel": "channel", "private_channel": "group", "mpim": "mpim", "im": "im"}


class SlackError(Exception):
    """Answered as `{"ok": false, "error": code}`."""


def _flag(args, name):
    return args.get(name) in (True, "1", "true")


class Methods:
    def __init__(self, workspace):
        self._workspace = workspace
        self.page_size = 1000
        """Slack may give fewer items than were asked for."""
        self.keeps_metadata = True
        self.address = ""
        self.uploads = {}
        """Those that were begun and not completed, by file id."""

    def auth_test(self, args):
        space = self._workspace
        bot = {"user": "moss", "user_id": space.bot, "bot_id": space.bot_id}
        return {"team_id": TEAM, "url": "https://acme.slack.test/", **bot}

    def usergroups_users_list(self, args):
        if args.get("usergroup") not in self._workspace.groups:
            raise SlackError("no_such_subteam")
        return {"users": self._workspace.groups[args["usergroup"]]}

    def files_info(self, args):
        if args["file"] not in self._workspace.files:
            raise SlackError("file_not_found")
        return {"file": self._workspace.files[args["file"]][0]}

    def files_getUploadURLExternal(self, args):
        if not int(args["length"]):
            raise SlackError("missing_argument")
        if len(args.get("alt_txt", "")) > 1000:
            raise SlackError("alt_txt_too_large")
        file = f"F{secrets.token_hex(4).upper()}"
        self.uploads[file] = {"id": file, "name": args["filename"], "alt_txt": args.get("alt_txt")}
        return {"file_id": file, "upload_url": f"{self.address}/upload/{file}"}

    def files_completeUploadExternal(self, args):
        """Works once for each upload. The message that it makes is not named in the answer."""
        room, space = self._room({"channel": args["channel_id"]}), self._workspace
        ids = [file["id"] for file in json.loads(args["files"])]
        if not all("data" in self.uploads.get(file, ()) for file in ids):
            raise SlackError("file_not_found")
        files = [self.uploads.pop(file) for file in ids]
        space.files |= {file["id"]: (file, file.pop("data")) for file in files}
        fields = {"subtype": "file_share", "files": files, "bot_id": space.bot_id}
        ts = space.say(room.id, space.bot, "", args.get("thread_ts"), **fields)
        for file in files:
            file["shares"] = {"public": {room.id: [{"ts": ts}]}}
        return {"files": [{"id": file} for file in ids]}

    def files_delete(self, args):
        info, space = self.files_info(args)["file"], self._workspace
        del space.files[info["id"]]
        for channel, message in space.posts():
            if info in message.get("files", ()):
                message["files"].remove(info)
                if not message["files"]:
                    space.delete(channel, message["ts"])
        return {}

    def agents_sessions_setStatus(self, args):
        if args.get("thread_ts") not in self._room({"channel": args["channel_id"]}).messages:
            raise SlackError("invalid_arguments")
        if args["status"] not in ("active", "processing", "suspended", "closed"):
            raise SlackError("invalid_arguments")
        self._workspace.sessions[args["channel_id"], args["thread_ts"]] = args["status"]
        return {"status": args["status"]}

    def conversations_open(self, args):
        space, user = self._workspace, self.users_info({"user": args["users"]})["user"]["id"]
        dms = (r.id for r in space.channels.values() if r.type == "im" and user in r.members)
        return {"channel": {"id": next(dms, None) or space.add_channel("", "im", [user])}}

    def reactions_add(self, args):
        if (reaction := self._reaction(args)) in self._workspace.reactions:
            raise SlackError("already_reacted")
        self._workspace.reactions.add(reaction)
        return {}

    def reactions_remove(self, args):
        if (reaction := self._reaction(args)) not in self._workspace.reactions:
            raise SlackError("no_reaction")
        self._workspace.reactions.remove(reaction)
        return {}

    def _reaction(self, args):
        if args.get("timestamp") not in self._room(args).messages:
            raise SlackError("message_not_found")
        if args["name"] not in _EMOJI:
            raise SlackError("invalid_name")
        return args["channel"], args["timestamp"], args["name"]

    def chat_postEphemeral(self, args):
        self._workspace.ephemeral.append((self._room(args).id, args["user"], args["text"]))
        return {}

    def users_info(self, args):
        if args.get("user") not in self._workspace.users:
            raise SlackError("user_not_found")
        return {"user": self._workspace.users[args["user"]]}

    def users_list(self, args):
        users = [user for user in self._workspace.users.values() if user["team_id"] == TEAM]
        return self._page("members", users, args)

    def users_conversations(self, args):
        types = [_TYPES[name] for name in args.get("types", "public_channel").split(",")]
        rooms = [
            room.info()
            for room in self._workspace.channels.values()
            if room.type in types
            and self._workspace.bot in room.members
            and not (room.archived and _flag(args, "exclude_archived"))
        ]
        return self._page("channels", rooms, args)

    def conversations_info(self, args):
        return {"channel": self._room(args).info()}

    def conversations_members(self, args):
        return self._page("members", self._room(args).members, args)

    def conversations_history(self, args):
        listed = [
            message
            for message in self._room(args).messages.values()
            if message.get("thread_ts") in (None, message["ts"])
            or message.get("subtype") == "thread_broadcast"
        ]
        return self._page("messages", self._shown(self._between(listed, args)[::-1], args), args)

    def conversations_replies(self, args):
        room = self._room(args)
        if args.get("ts") not in room.messages:
            raise SlackError("thread_not_found")
        thread = [room.messages[args["ts"]], *self._between(room.replies(args["ts"]), args)]
        return self._page("messages", self._shown(thread, args), args)

    def chat_postMessage(self, args):
        room, space, text = self._room(args), self._workspace, args.get("text")
        if room.archived:
            raise SlackError("is_archived")
        if not text:
            raise SlackError("no_text")
        fields, warning = {"bot_id": space.bot_id}, {}
        if metadata := args.get("metadata"):
            metadata = json.loads(metadata) if isinstance(metadata, str) else metadata
            named = re.fullmatch(r"[\w-]+", metadata.get("event_type", ""))
            if self.keeps_metadata and named and isinstance(metadata.get("event_payload"), dict):
                fields["metadata"] = metadata
            else:
                warning = {"warning": "invalid_metadata_schema"}
        text = text[: 10 * MAX_TEXT]
        for start in range(0, len(text), MAX_TEXT):  # Slack cuts a long text up, anywhere
            piece = text[start : start + MAX_TEXT]
            ts = space.say(room.id, space.bot, piece, args.get("thread_ts"), **fields)
        return {"channel": room.id, "ts": ts, "message": room.messages[ts], **warning}

    def chat_delete(self, args):
        room = self._room(args)
        message = room.messages.get(args.get("ts"))
        if message is None or message.get("subtype") == "tombstone":
            raise SlackError("message_not_found")
        if message.get("user") != self._workspace.bot:
            raise SlackError("cant_delete_message")
        self._workspace.delete(room.id, message["ts"])
        return {"channel": room.id, "ts": message["ts"]}

    def _room(self, args):
        room = self._workspace.channels.get(args.get("channel"))
        if room is None:
            raise SlackError("channel_not_found")
        if self._workspace.bot not in room.members:
            raise SlackError("not_in_channel" if room.type == "channel" else "channel_not_found")
        return room

    def _between(self, messages, args):
        ends = float(args.get("oldest") or 0), float(args.get("latest") or "inf")
        return [
            message
            for message in sorted(messages, key=lambda message: message["ts"])
            if ends[0] < float(message["ts"]) < ends[1]
            or (_flag(args, "inclusive") and float(message["ts"]) in ends)
        ]

    def _shown(self, messages, args):
        messages, space = [dict(message) for message in messages], self._workspace
        for message in messages:
            for channel, ts, name in space.reactions:
                if (channel, ts) == (args["channel"], message["ts"]):
                    message.setdefault("reactions", []).append({"name": name, "users": [space.bot]})
        if _flag(args, "include_all_metadata"):
            return messages
        return [{k: v for k, v in message.items() if k != "metadata"} for message in messages]

    def _page(self, field, items, args):
        """A cursor names the next item, so that new messages do not shift the pages."""
        keys = [item if isinstance(item, str) else item.get("ts") or item["id"] for item in items]
        if args.get("cursor") and args["cursor"] not in keys:
            raise SlackError("invalid_cursor")
        start = keys.index(args["cursor"]) if args.get("cursor") else 0
        end = start + min(int(args.get("limit") or 100), self.page_size)
        cursor = keys[end] if end < len(keys) else ""
        return {
            field: items[start:end],
            "has_more": bool(cursor),
            "response_metadata": {"next_cursor": cursor},
        }
