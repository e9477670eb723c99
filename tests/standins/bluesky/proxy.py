"""A loopback proxy between one bot and the PDS, where faults are injected."""

import itertools
import json
import os
from collections import Counter, defaultdict, deque

import aiohttp
from aiohttp import web

_visitors = itertools.count(os.getpid() * 85)  # processes of one run share the servers


class Proxy:
    """Methods go by the last part of their name, such as `putRecord`."""

    def __init__(self, network):
        self.calls = Counter()
        self.faults = defaultdict(deque)
        """For each method, what befalls its next calls: a status, or "lose" for the response."""
        self.unlisted = set()
        """URIs that are left out of the notifications, as if the AppView were behind."""
        self.repeat_next_listing = False
        self.last_token = None
        self.written = []
        """The URIs of the bot's records, in the order that the PDS accepted them."""
        self._pds, self._appview = network.pds, network.appview
        # Only a label: it gives each bot its own share of the PDS's limit for one address.
        self._visitor = f"192.0.2.{next(_visitors) % 254 + 1}"

    async def __aenter__(self):
        self._http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True))
        app = web.Application(client_max_size=5_000_000)
        app.router.add_route("*", "/xrpc/{method}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()
        await self._http.close()

    def drop_connections(self):
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()

    async def _handle(self, request):
        method = request.match_info["method"].rpartition(".")[2]
        self.calls[method] += 1
        self.last_token = request.headers.get("authorization", "").removeprefix("Bearer ")
        try:
            body = await request.read()
        except ConnectionError:
            return web.Response(status=400)
        fault = self.faults[method].popleft() if self.faults[method] else None
        if isinstance(fault, int):
            error = "RateLimitExceeded" if fault == 429 else "InternalServerError"
            headers = {"Retry-After": "1"} if fault == 429 else {}
            return web.json_response({"error": error, "message": ""}, status=fault, headers=headers)
        response = await self._forward(request, method, body)
        if fault == "lose" and request.transport:
            request.transport.abort()
        return response

    async def _forward(self, request, method, body):
        headers = _only(request.headers, "authorization", "content-type", "atproto-")
        headers["X-Forwarded-For"] = self._visitor
        async with self._http.request(
            request.method, self._pds + request.raw_path, data=body or None, headers=headers
        ) as answer:
            content = await answer.read()
        if answer.status == 200:
            content = self._revise(method, content)
        headers = _only(answer.headers, "content-type", "ratelimit-", "retry-after")
        return web.Response(body=content, status=answer.status, headers=headers)

    def _revise(self, method, content):
        # The AppView gives its images a made-up public address.
        content = content.replace(b"https://bsky.public.url", self._appview.encode())
        if method in ("putRecord", "createRecord"):
            self.written.append(json.loads(content)["uri"])
        elif method in ("createSession", "refreshSession"):
            # The SDK moves to the PDS that the DID document names, which would leave us out.
            named = self._pds.replace("127.0.0.1", "localhost")
            return content.replace(named.encode(), self.url.encode())
        elif method == "listNotifications" and (self.unlisted or self.repeat_next_listing):
            page = json.loads(content)
            shown = [item for item in page["notifications"] if item["uri"] not in self.unlisted]
            page["notifications"] = shown * (2 if self.repeat_next_listing else 1)
            self.repeat_next_listing = False
            return json.dumps(page).encode()
        return content


def _only(headers, *prefixes):
    return {name: value for name, value in headers.items() if name.lower().startswith(prefixes)}
