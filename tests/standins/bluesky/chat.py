"""A stand-in for Bluesky's chat service, which is not published. The real PDS proxies to it.

Requests and answers are checked against the SDK's models of the `chat.bsky` lexicons.
"""

import base64
import json
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from itertools import count

import regex
from aiohttp import web

from tests.standins.bluesky.account import facet, stamp

DEFS = "chat.bsky.convo.defs#"
PAGE = 5  # small, so that every test of any length turns pages


class Refusal(Exception):
    pass


@dataclass
class Convo:
    id: str
    members: list
    group: bool
    messages: list = field(default_factory=list)
    locked: bool = False
    muted: bool = False

    def said_by(self, account):
        return [m["text"] for m in self.messages if m["sender"]["did"] == account.did]


class ChatService:
    def __init__(self):
        self.calls = Counter()
        self.faults = defaultdict(deque)
        """For each method, its next statuses, or "late": a 504, until `land_late`."""
        self.reachable = {}
        """The accounts with which a chat can be opened, by DID."""
        self.convos, self._log, self._revs = {}, [], count(1)
        self._late = []

    async def __aenter__(self):
        app = web.Application()
        app.router.add_get("/.well-known/did.json", self._identity)
        app.router.add_route("*", "/xrpc/chat.bsky.convo.{method}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self._port = self._runner.addresses[0][1]
        self.did = f"did:web:localhost%3A{self._port}"
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    def open(self, *members, group=False):
        convo = Convo(f"c{self._rev()}", list(members), group)
        self.convos[convo.id] = convo
        self.reachable |= {member.did: member for member in members}
        self._record(convo, "logBeginConvo")
        return convo

    def say(self, convo, sender, text, *, to=None, **fields):
        if to:
            text = f"@{to.handle} {text}"
            fields["facets"] = [facet(0, len(to.handle) + 1, "mention", did=to.did)]
        rev = self._rev()
        message = {"$type": f"{DEFS}messageView", "id": f"m{rev}", "rev": rev, "text": text}
        message |= {"sender": {"did": sender.did}, "sentAt": stamp(), **fields}
        convo.messages.append(message)
        self._record(convo, "logCreateMessage", message=message)
        return message

    def delete(self, convo, message):
        stub = {key: message[key] for key in ("id", "rev", "sender", "sentAt")}
        stub["$type"] = f"{DEFS}deletedMessageView"
        self._record(convo, "logDeleteMessage", message=stub)

    def react(self, convo, message, sender, emoji, *, removed=False):
        reaction = {"value": emoji, "sender": {"did": sender.did}, "createdAt": stamp()}
        kind = "logRemoveReaction" if removed else "logAddReaction"
        self._record(convo, kind, message=message, reaction=reaction)

    def land_late(self):
        while self._late:
            self._sendMessage(*self._late.pop(0))

    def _rev(self):
        return f"{next(self._revs):013}"

    def _record(self, convo, kind, **fields):
        event = {"$type": DEFS + kind, "convoId": convo.id, "rev": self._rev(), **fields}
        self._log.append(({member.did for member in convo.members}, event))

    async def _identity(self, request):
        service = {"id": "#bsky_chat", "type": "BskyChatService"}
        service["serviceEndpoint"] = f"http://localhost:{self._port}"
        return web.json_response({"id": self.did, "service": [service]})

    async def _handle(self, request):
        from atproto_client import models

        method = request.match_info["method"]
        self.calls[method] += 1
        fault = self.faults[method].popleft() if self.faults[method] else None
        if isinstance(fault, int):
            return web.json_response({"error": "Failed"}, status=fault)
        token = request.headers["authorization"].split(".")[1]
        claims = json.loads(base64.urlsafe_b64decode(token + "=="))
        assert (claims["aud"], claims["lxm"]) == (self.did, f"chat.bsky.convo.{method}")
        assert claims["exp"] - claims["iat"] <= 60  # which bounds how late a message can land
        if fault == "late":
            self._late.append((claims["iss"], await request.json()))
            return web.json_response({"error": "UpstreamTimeout"}, status=504)
        lexicon = getattr(models, f"ChatBskyConvo{method[0].upper()}{method[1:]}")
        try:
            if request.method == "POST":
                given = await request.json()
                lexicon.Data.model_validate(given)
            else:
                given = dict(request.query)
                if "members" in given:
                    given["members"] = request.query.getall("members")
                if "limit" in given:
                    given["limit"] = int(given["limit"])
                lexicon.Params.model_validate(given)
            answer = getattr(self, f"_{method}")(claims["iss"], given)
        except (Refusal, ValueError) as error:
            code = str(error) if isinstance(error, Refusal) else "InvalidRequest"
            return web.json_response({"error": code, "message": str(error)}, status=400)
        getattr(lexicon, "Response", models.ChatBskyConvoDefs.MessageView).model_validate(answer)
        return web.json_response(answer)

    def _convo(self, caller, given):
        convo = self.convos.get(given["convoId"])
        if convo is None or caller not in [member.did for member in convo.members]:
            raise Refusal("InvalidConvo")
        return convo

    def _getLog(self, caller, given):
        """With no cursor, it starts at the present."""
        cursor = given.get("cursor") or self._rev()
        logs = [e for readers, e in self._log if caller in readers and e["rev"] > cursor][:PAGE]
        return {"logs": logs, "cursor": logs[-1]["rev"] if logs else cursor}

    def _getConvo(self, caller, given):
        convo = self._convo(caller, given)
        kind = {"$type": f"{DEFS}directConvo"}
        if convo.group:
            kind = {"$type": f"{DEFS}groupConvo", "name": "group", "createdAt": stamp()}
            kind |= {"lockStatus": "unlocked", "lockStatusModerationOverride": False}
            kind |= {"memberCount": len(convo.members), "memberLimit": 50}
        members = [{"did": member.did, "handle": member.handle} for member in convo.members]
        view = {"id": convo.id, "rev": self._rev(), "muted": convo.muted, "unreadCount": 0}
        return {"convo": {**view, "members": members[:2], "kind": kind}}  # a group lists only some

    def _getConvoForMembers(self, caller, given):
        dids = {caller, *given["members"]}
        if not dids <= set(self.reachable):
            raise Refusal("MessagesDisabled")
        direct = (convo for convo in self.convos.values() if not convo.group)
        convo = next((c for c in direct if {member.did for member in c.members} == dids), None)
        convo = convo or self.open(*(self.reachable[did] for did in dids))
        return self._getConvo(caller, {"convoId": convo.id})

    def _getMessages(self, caller, given):
        newest_first = reversed(self._convo(caller, given).messages)
        page = [m for m in newest_first if m["rev"] < given.get("cursor", "z")][:PAGE]
        return {"messages": page, **({"cursor": page[-1]["rev"]} if page else {})}

    def _sendMessage(self, caller, given):
        convo, message = self._convo(caller, given), dict(given["message"])
        text = message.pop("text")
        if convo.locked:
            raise Refusal("ConvoLocked")
        if len(regex.findall(r"\X", text)) > 1000 or len(text.encode()) > 10_000:
            raise Refusal("InvalidRequest")
        if "replyTo" in message:
            wanted = message["replyTo"]["messageId"]
            message["replyTo"] = next((m for m in convo.messages if m["id"] == wanted), None)
            if message["replyTo"] is None:
                raise Refusal("ReplyTargetNotFound")
        return self.say(convo, self.reachable[caller], text, **message)
