"""The HTTP side: tokens, scopes, rate limits, and the faults that a test asks for."""

import asyncio
import math
import secrets
import time
from collections import Counter, defaultdict, deque

from aiohttp import web

from tests.standins.slack.methods import Methods, SlackError
from tests.standins.slack.sockets import Sockets
from tests.standins.slack.workspace import Workspace

POST = "chat.postMessage"
OPEN = "apps.connections.open"
_NEEDS = {
    "chat": "chat:write",
    "conversations.open": "im:write",
    "agents": "assistant:write",
    "files": "files:write",
    "files.info": "files:read",
    "reactions": "reactions:write",
    "usergroups": "usergroups:read",
}


class SlackServer:
    def __init__(self):
        self.sockets = Sockets()
        self.workspace = Workspace(self.sockets.publish)
        self.methods = Methods(self.workspace)
        self.bot_token = f"xoxb-{secrets.token_hex(12)}"
        self.app_token = f"xapp-{secrets.token_hex(12)}"
        kinds = ("channels", "groups", "im", "mpim")
        self.scopes = {"app_mentions:read", "chat:write", "users:read"}
        self.scopes |= {"commands", "files:read", "im:write", "reactions:write", "usergroups:read"}
        self.scopes |= {"files:write", "reactions:read"}  # an agent has assistant:write too
        self.scopes |= {f"{kind}:{right}" for kind in kinds for right in ("read", "history")}
        self.limits = {}
        """A method's (calls, seconds). Posts are counted for each channel, as on Slack."""
        self.faults = defaultdict(deque)
        """What happens to a method's next calls: an HTTP status, an error code, "lose" (do it,
        then cut the connection) or "late" (cut it, and do it at `land_late_calls`)."""
        self.broken = {}
        """A status or an error code that a method gives every time."""
        self.gates = {}
        """An `asyncio.Event` for which a method's calls wait."""
        self.calls = Counter()
        self.last_arguments = {}
        self._late = []
        self._commands = {}
        self._windows = defaultdict(deque)

    async def __aenter__(self):
        app = web.Application(client_max_size=2**25)
        app.router.add_post("/upload/{file}", self._take_upload)
        app.router.add_route("*", "/api/{method}", self._serve)
        app.router.add_get("/link", self.sockets.serve)
        app.router.add_get("/files-pri/{file}", self._download)
        app.router.add_post("/commands/{trigger}", self._respond)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self._address = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.methods.address = f"http://{self._address}"
        self.settings = {
            "bot_token": self.bot_token,
            "app_token": self.app_token,
            "api_base": f"http://{self._address}/api/",
        }
        return self

    async def __aexit__(self, *exception):
        self.sockets.close()
        await self._runner.cleanup()

    def upload(self, name, data, mimetype, **fields):
        """A file, to be given to `say` under `files`."""
        file = f"F{secrets.token_hex(4).upper()}"
        url = f"http://{self._address}/files-pri/{file}"
        info = {"id": file, "name": name, "mimetype": mimetype, "size": len(data)}
        self.workspace.files[file] = (info | {"url_private_download": url} | fields, data)
        return self.workspace.files[file][0]

    def command(self, channel, user, text, *, expired=False):
        """Type the slash command. Returns its trigger id."""
        trigger = secrets.token_hex(8)
        self._commands[trigger] = [] if expired else [(channel, user)] * 5
        fields = {"channel_id": channel, "user_id": user, "text": text, "trigger_id": trigger}
        self.sockets.command(
            fields | {"response_url": f"http://{self._address}/commands/{trigger}"}
        )
        return trigger

    async def _download(self, request):
        allowed = request.headers.get("Authorization") == f"Bearer {self.bot_token}"
        if not (allowed and "files:read" in self.scopes):
            return web.Response(text="<html>Sign in to Slack</html>", content_type="text/html")
        info, data = self.workspace.files[request.match_info["file"]]
        if "moved_to" in info:
            raise web.HTTPFound(info["moved_to"])
        return web.Response(body=data, content_type=info["mimetype"])

    async def _take_upload(self, request):
        fault = self.faults["upload"].popleft() if self.faults["upload"] else None
        if isinstance(fault, int):
            return web.Response(status=fault)
        self.methods.uploads[request.match_info["file"]]["data"] = await request.read()
        if fault == "lose":
            request.transport.abort()
        return web.Response(text="OK")

    async def _respond(self, request):
        """A response URL may be used five times."""
        fault = self.faults["respond"].popleft() if self.faults["respond"] else None
        uses, body = self._commands[request.match_info["trigger"]], await request.json()
        if isinstance(fault, int) or not uses:
            return web.Response(status=fault or 404, text="expired_url")
        assert body["response_type"] == "ephemeral"
        self.workspace.ephemeral.append((*uses.pop(), body["text"]))
        if fault == "lose":
            request.transport.abort()
        return web.Response(text="ok")

    def gate(self, method):
        return self.gates.setdefault(method, asyncio.Event())

    def land_late_calls(self):
        while self._late:
            self._answer(*self._late.pop(0))

    async def _serve(self, request):
        method, args = request.match_info["method"], dict(request.query)
        try:
            is_json = request.content_type == "application/json" and request.can_read_body
            args |= await (request.json() if is_json else request.post())
        except ConnectionError:  # the caller was killed
            return web.Response(status=400)
        self.calls[method] += 1
        self.last_arguments[method] = args
        if method in self.gates:
            await self.gates[method].wait()
        if error := self._check_token(method, request.headers.get("Authorization", "")):
            return self._failure(error)
        if wait := self._over_limit(method, args):
            return self._failure(429, wait)
        fault = self.faults[method].popleft() if self.faults[method] else self.broken.get(method)
        if fault is None:
            return self._answer(method, args)
        if fault == "lose":
            self._answer(method, args)
        if fault == "late":
            self._late.append((method, args))
        if fault in ("lose", "late") and request.transport:
            request.transport.abort()
        return self._failure(fault)

    def _answer(self, method, args):
        if method == OPEN:
            body = {"url": f"ws://{self._address}/link?ticket={self.sockets.ticket()}"}
        elif handler := getattr(self.methods, method.replace(".", "_"), None):
            try:
                body = handler(args)
            except SlackError as error:
                return self._failure(str(error))
        else:
            return self._failure("unknown_method")
        headers = {"X-OAuth-Scopes": ",".join(sorted(self.scopes))}
        return web.json_response({"ok": True, **body}, headers=headers)

    def _check_token(self, method, authorization):
        token = authorization.removeprefix("Bearer ")
        if token not in (self.bot_token, self.app_token):
            return "invalid_auth" if token else "not_authed"
        if (token == self.app_token) != (method == OPEN):
            return "not_allowed_token_type"
        needed = _NEEDS.get(method) or _NEEDS.get(method.partition(".")[0])
        if needed and needed not in self.scopes:
            return "missing_scope"
        return None

    def _over_limit(self, method, args):
        if method not in self.limits:
            return 0
        calls, seconds = self.limits[method]
        window = self._windows[method, args.get("channel") if method == POST else None]
        now = time.monotonic()
        while window and window[0] <= now - seconds:
            window.popleft()
        if len(window) >= calls:
            return math.ceil(window[0] + seconds - now)
        window.append(now)
        return 0

    def _failure(self, fault, wait=1):
        if fault == 429:
            body = {"ok": False, "error": "ratelimited"}
            return web.json_response(body, status=429, headers={"Retry-After": str(wait)})
        if isinstance(fault, int):
            return web.Response(status=fault, text="Something went wrong")
        return web.json_response({"ok": False, "error": fault})
