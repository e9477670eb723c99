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


class SlackServer:
    def __init__(self):
        self.sockets = Sockets()
        self.workspace = Workspace(self.sockets.publish)
        self.methods = Methods(self.workspace)
        self.bot_token = f"xoxb-{secrets.token_hex(12)}"
        self.app_token = f"xapp-{secrets.token_hex(12)}"
        kinds = ("channels", "groups", "im", "mpim")
        self.scopes = {"app_mentions:read", "chat:write", "users:read"}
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
        self._windows = defaultdict(deque)

    async def __aenter__(self):
        app = web.Application()
        app.router.add_route("*", "/api/{method}", self._serve)
        app.router.add_get("/link", self.sockets.serve)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self._address = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.settings = {
            "bot_token": self.bot_token,
            "app_token": self.app_token,
            "api_base": f"http://{self._address}/api/",
        }
        return self

    async def __aexit__(self, *exception):
        self.sockets.close()
        await self._runner.cleanup()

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
        if method.startswith("chat.") and "chat:write" not in self.scopes:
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
