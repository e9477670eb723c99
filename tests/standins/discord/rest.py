"""Discord's REST API: the routes that a chat bot uses, with their limits and error codes."""

import json
import time
from collections import defaultdict, deque

from aiohttp import web

from tests.standins.discord.world import (
    ATTACH,
    CONNECT,
    HISTORY,
    PUBLIC_THREAD,
    REACT,
    SEND,
    SEND_IN_THREADS,
    VIEW,
    VOICE,
)

BOT = web.RequestKey("bot", object)


def answer(data, status=200, headers=None):
    """discord.py parses only a bare `application/json`, and retries a 429 only with `Via`."""
    headers = {"Content-Type": "application/json", "Via": "1.1 google"} | (headers or {})
    return web.Response(body=json.dumps(data).encode(), status=status, headers=headers)


def too_many(wait):
    body = {"message": "You are being rate limited.", "retry_after": wait, "global": False}
    return answer(body, 429, {"Retry-After": str(int(wait) + 1)})


class ApiError(Exception):
    def __init__(self, status, code, message, field=None):
        self.status = status
        self.body = {"code": code, "message": message}
        if field:
            self.body |= {
                "message": "Invalid Form Body",
                "errors": {field: {"_errors": [{"code": "INVALID", "message": message}]}},
            }


class Rest:
    def __init__(self, server):
        self.server = server
        self.nonce_window = 180
        self.burst, self.period = 5, 1.0
        """Posts that one bot may make in one channel, and in how many seconds."""
        self.faults = defaultdict(deque)
        """Handler name to what befalls its next requests: a status, a response or "lose"."""
        self.missing = set()
        """Names of handlers that answer 404, as if there were no such route."""
        self.log = []
        """(handler name, status) of each request."""
        self._nonces = {}
        self._buckets = {}

    def app(self):
        app = web.Application(middlewares=[self._guard])
        app.router.add_get("/gateway", self.gateway)
        app.router.add_get("/users/@me", self.me)
        app.router.add_get("/oauth2/applications/@me", self.application)
        app.router.add_get("/guilds/{guild}/members/{user}", self.member)
        app.router.add_get("/channels/{channel}", self.channel)
        app.router.add_get("/channels/{channel}/messages", self.history)
        app.router.add_post("/channels/{channel}/messages", self.post)
        app.router.add_delete("/channels/{channel}/messages/{message}", self.delete)
        app.router.add_get("/channels/{channel}/messages/{message}", self.message)
        app.router.add_put(
            "/channels/{channel}/messages/{message}/reactions/{emoji}/@me", self.react
        )
        app.router.add_post("/channels/{channel}/typing", self.typing)
        app.router.add_get("/channels/{channel}/threads/archived/public", self.archived)
        app.router.add_get("/guilds/{guild}", self.guild)
        app.router.add_get("/guilds/{guild}/channels", self.channels)
        app.router.add_get("/guilds/{guild}/threads/active", self.active)
        app.router.add_post("/users/@me/channels", self.open_dm)
        self.server.interactions.add_routes(app.router)
        return app

    @web.middleware
    async def _guard(self, request, handler):
        name = getattr(request.match_info.handler, "__name__", "")
        fault = self.faults[name].popleft() if self.faults[name] else None
        try:
            response = await self._respond(request, handler, name, fault)
        except ApiError as error:
            response = answer(error.body, error.status)
        self.log.append((name, response.status))
        if fault == "lose" and response.status == 429:
            self.faults[name].appendleft(fault)
        elif fault == "lose" and request.transport:
            request.transport.abort()
        return response

    async def _respond(self, request, handler, name, fault):
        token = request.headers.get("Authorization", "")
        request[BOT] = token.startswith("Bot ") and self.server.by_token(token[4:])
        if not request[BOT]:
            raise ApiError(401, 0, "401: Unauthorized")
        if name in self.missing:
            raise ApiError(404, 0, "404: Not Found")
        if isinstance(fault, web.Response):
            return fault
        if isinstance(fault, int):
            return too_many(0.1) if fault == 429 else answer({"message": "Error"}, fault)
        return await handler(request)

    def _channel(self, request):
        channel = self.server.channels.get(request.match_info["channel"])
        if channel is None:
            raise ApiError(404, 10003, "Unknown Channel")
        if not channel.permissions(request[BOT]) & VIEW:
            raise ApiError(403, 50001, "Missing Access")
        return channel

    async def gateway(self, request):
        return answer({"url": self.server.gateway.url})

    async def me(self, request):
        return answer(request[BOT].json())

    async def application(self, request):
        bot = request[BOT]
        return answer(
            {
                "id": bot.id,
                "name": bot.name,
                "description": "",
                "icon": None,
                "bot_public": False,
                "bot_require_code_grant": False,
                "owner": bot.json() | {"id": "1"},
                "verify_key": "",
                "flags": 1 << 19 if bot.content_intent else 0,
            }
        )

    async def member(self, request):
        guild = self.server.guilds[request.match_info["guild"]]
        user = self.server.users.get(request.match_info["user"])
        if user not in guild.members:
            raise ApiError(404, 10007, "Unknown Member")
        return answer(guild.member(user))

    async def channel(self, request):
        return answer(self._channel(request).json())

    async def guild(self, request):
        whole = self._guild_json(request)
        return answer({key: whole[key] for key in ("id", "name", "owner_id", "roles")})

    async def channels(self, request):
        return answer(self._guild_json(request)["channels"])

    async def active(self, request):
        return answer({"threads": self._guild_json(request)["threads"], "members": []})

    def _guild_json(self, request):
        return self.server.guild_json(self.server.guilds[request.match_info["guild"]], request[BOT])

    async def archived(self, request):
        parent = self._channel(request)
        threads = self.server.threads(parent.guild, request[BOT], archived=True)
        found = [t.json() for t in threads if t.parent is parent and t.type == PUBLIC_THREAD]
        return answer({"threads": found[::-1], "members": [], "has_more": False})

    async def open_dm(self, request):
        person = self.server.users.get(str((await request.json())["recipient_id"]))
        if person is None:
            raise ApiError(400, 50033, "Invalid Recipient(s)")
        return answer(self.server.dm_channel(person, request[BOT]).json())

    async def typing(self, request):
        self._channel(request)
        return web.Response(status=204)

    def _said(self, request):
        said = self._channel(request).messages.get(request.match_info["message"])
        if said is None:
            raise ApiError(404, 10008, "Unknown Message")
        return said

    async def message(self, request):
        return answer(self._said(request).json(request[BOT], sees_all=request[BOT].content_intent))

    async def react(self, request):
        said, emoji = self._said(request), request.match_info["emoji"]
        if not said.channel.permissions(request[BOT]) & REACT:
            raise ApiError(403, 50013, "Missing Permissions")
        if emoji not in ("👍", "🎉"):
            raise ApiError(400, 10014, "Unknown Emoji")
        said.reactions.add(emoji)
        return web.Response(status=204)

    async def history(self, request):
        bot, channel = request[BOT], self._channel(request)
        limit, after = int(request.query.get("limit", 50)), request.query.get("after")
        if channel.type == VOICE and not channel.permissions(bot) & CONNECT:
            raise ApiError(403, 50001, "Missing Access")
        if not 1 <= limit <= 100:
            raise ApiError(400, 50035, "int value should be less than or equal to 100.", "limit")
        found = list(channel.messages.values()) if channel.permissions(bot) & HISTORY else []
        if before := request.query.get("before"):
            found = [m for m in found if int(m.id) < int(before)]
        found = [m for m in found if int(m.id) > int(after)][:limit] if after else found[-limit:]
        return answer([said.json(bot, sees_all=bot.content_intent) for said in reversed(found)])

    async def post(self, request):
        bot, channel, body = request[BOT], self._channel(request), await self._body(request)
        now = time.monotonic()
        used, reset = self._buckets.get((bot, channel), (0, 0))
        used, reset = (used + 1, reset) if now < reset else (1, now + self.period)
        if used > self.burst:
            return too_many(reset - now)
        self._buckets[bot, channel] = used, reset
        headers = {
            "X-RateLimit-Bucket": "posts",
            "X-RateLimit-Limit": str(self.burst),
            "X-RateLimit-Remaining": str(self.burst - used),
            "X-RateLimit-Reset": str(time.time() + reset - now),
            "X-RateLimit-Reset-After": f"{reset - now + 0.001:.3f}",
        }
        said, when = self._nonces.get((bot, body.get("nonce")), (None, 0))
        if not (said and body.get("enforce_nonce") and now - when < self.nonce_window):
            said = self._create(bot, channel, body)
            if said.nonce:
                self._nonces[bot, said.nonce] = said, now
        return answer(said.json(bot, sees_all=False) | {"nonce": said.nonce}, headers=headers)

    async def _body(self, request):
        """Read a message, which with files is a form. They are put under `files`."""
        if request.content_type != "multipart/form-data":
            return await request.json()
        form = await request.post()
        body = json.loads(form["payload_json"]) | {"files": []}
        for about in body["attachments"]:
            part = form[f"files[{about['id']}]"]
            data = part.file.read()
            if len(data) > 10 * 2**20:
                raise ApiError(413, 40005, "Request entity too large")
            if len(about.get("description", "")) > 1024:
                raise ApiError(400, 50035, "Must be 1024 or fewer in length.", "attachments")
            body["files"].append(file := self.server.upload(part.filename, data, part.content_type))
            file["description"] = about.get("description")
        return body

    def _create(self, bot, channel, body):
        content, permissions = body.get("content", "").strip(), channel.permissions(bot)
        if any(person.blocks_bots for person in channel.people):
            raise ApiError(403, 50007, "Cannot send messages to this user")
        if not all(self.server.share_a_guild(bot, person) for person in channel.people):
            raise ApiError(403, 50278, "Cannot send messages to this user: no mutual guilds")
        if not permissions & (SEND_IN_THREADS if channel.parent else SEND):
            raise ApiError(403, 50013, "Missing Permissions")
        if body.get("files") and not permissions & ATTACH:
            raise ApiError(403, 50013, "Missing Permissions")
        if not (content or body.get("files")):
            raise ApiError(400, 50006, "Cannot send an empty message")
        if len(content.encode("utf-16-le")) > 4000:
            raise ApiError(400, 50035, "Must be 2000 or fewer in length.", "content")
        if len(str(body.get("nonce", ""))) > 25:
            raise ApiError(400, 50035, "Must be 25 or fewer in length.", "nonce")
        parent = None
        if reference := body.get("message_reference"):
            if not permissions & HISTORY:
                raise ApiError(403, 160002, "Cannot reply without permission to read history")
            parent = channel.messages.get(str(reference["message_id"]))
            if parent is None and reference.get("fail_if_not_exists", True):
                raise ApiError(400, 50035, "Unknown message", "message_reference")
        pings = {}
        if (allowed := body.get("allowed_mentions")) is not None:
            pings = {"parse": allowed.get("parse", ()), "ping_reply": allowed.get("replied_user")}
            pings["allowed"] = allowed.get("users", ())
        extra = {"flags": body.get("flags", 0)}
        return self.server.say(
            bot,
            channel,
            content,
            reply_to=parent,
            nonce=body.get("nonce"),
            extra=extra,
            files=body.get("files", ()),
            **pings,
        )

    async def delete(self, request):
        said = self._said(request)
        if said.author is not request[BOT]:
            raise ApiError(403, 50013, "Missing Permissions")
        self.server.delete(said)
        return web.Response(status=204)
