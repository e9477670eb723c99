"""One MCP server, over stdio or streamable HTTP, kept running for as long as a bot names it."""

import asyncio
import json
import logging
import mimetypes
import re
import sys
import time
from base64 import b64decode
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from pydantic import SecretStr

from denizen.config.tools import McpSettings
from denizen.core.abilities.tools import relay
from denizen.core.abilities.tools.api import TurnContext
from denizen.core.abilities.tools.outside import Interrupted
from denizen.core.agent.tools import Arguments, Output, Tool
from denizen.core.base.backoff import backoff
from denizen.core.base.errors import OperatorError, ToolError
from denizen.core.base.files import File
from denizen.core.base.processes import OutputLog
from denizen.core.base.secrets import redact

if TYPE_CHECKING:
    from httpx2 import Response
    from mcp import Client
    from mcp.client import MCPMessage, SendNext
    from mcp_types import CallToolResult

log = logging.getLogger(__name__)

_START_SECONDS = 180  # `npx` and `uvx` may have a download to do
_FIRST_WAIT_SECONDS = 20
_ANSWER_SECONDS = 20
_STEADY_SECONDS = 60
_MOST_PAGES = 50
_LARGEST_MESSAGE = 10_000_000
_LONGEST_DESCRIPTION = 2000
# The SDK's own errors for an answer that it could not read. They have no class of their own.
_NO_ANSWER = (
    *("SSE stream failed", "Failed to parse", "Unexpected content type"),
    *("Server returned an error response", "server answered a request with 202"),
)
_BY_STATUS = {
    401: "check its headers",
    403: "check its headers",
    404: "check its url",
    405: "check its url; the older SSE transport is not supported",
}


class McpServer:
    def __init__(self, settings: McpSettings, folder: Path) -> None:
        self._settings, self._folder = settings, folder
        self._url = settings.url.get_secret_value() if settings.url else ""
        place = urlsplit(self._url).hostname or " ".join((settings.command or [])[:3])
        self.name = f"the MCP server {place}"
        self._client: Client | None = None
        self._tools: list[Tool] = []
        self._output: OutputLog | None = None
        self._calls = 0
        self._status = 0
        self._closed = False
        self._problem = ""
        self._tried, self._suspect = asyncio.Event(), asyncio.Event()
        self._wait_until = asyncio.get_running_loop().time() + _FIRST_WAIT_SECONDS
        self._task = asyncio.create_task(self._keep_running())

    async def tools(self) -> Sequence[Tool]:
        """Return the server's tools, waiting a little for its first start but not a restart."""
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._wait_until):
                await self._tried.wait()
        return self._tools

    async def first_tools(self) -> Sequence[Tool]:
        """Wait for the first start however long it takes, and raise if it failed."""
        await self._tried.wait()
        if self._problem:
            raise OperatorError(f"{self.name} cannot be used ({self._problem})")
        return self._tools

    async def close(self) -> None:
        self._closed = True
        self._task.cancel()
        await asyncio.gather(self._task, return_exceptions=True)

    async def _keep_running(self) -> None:
        for library in ("jsonschema", "mcp"):  # slow, so not on the event loop
            await asyncio.to_thread(import_module, library)
        failures = 0
        while not self._closed:
            started, self._status = time.monotonic(), 0
            try:
                async with asyncio.timeout(_START_SECONDS) as starting, self._connect() as client:
                    starting.reschedule(None)
                    await self._watch(client)
            except Exception as error:  # the edge of a connection
                if self._closed:
                    return
                if time.monotonic() - started > _STEADY_SECONDS:
                    failures, self._problem = 0, ""
                failures += 1
                if (reason := self._reason(error)) != self._problem:
                    log.warning("%s is down (%s); turns go on without it", self.name, reason)
                self._problem = reason
            self._tried.set()
            await asyncio.sleep(backoff(failures))

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator["Client"]:
        import httpx2
        from mcp import Client
        from mcp.client.stdio import StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        async with AsyncExitStack() as stack:
            if self._settings.command:
                launch = StdioServerParameters(
                    command=sys.executable,
                    args=["-IS", relay.__file__, str(_LARGEST_MESSAGE), *self._settings.command],
                    env=_plain(self._settings.env),
                    cwd=self._folder,
                )
                self._output = OutputLog(self.name)
                transport = stdio_client(launch, stack.enter_context(self._output.file))
            else:
                http = httpx2.AsyncClient(
                    headers={"Accept-Encoding": "identity"} | _plain(self._settings.headers),
                    event_hooks={"response": [_bound, self._note_status]},
                    timeout=httpx2.Timeout(_ANSWER_SECONDS, read=None),  # a call has its own limit
                )
                await stack.enter_async_context(http)
                transport = streamable_http_client(
                    self._url,
                    http_client=http,
                    keep_open_on_network_error=True,
                    max_sse_event_size=_LARGEST_MESSAGE,
                )
            async with Client(
                transport, cache=None, validate_tool_results=False, middleware=[_mend_listing]
            ) as client:
                yield client

    async def _note_status(self, response: "Response") -> None:
        """Record the HTTP status, since the SDK's error does not tell a bad key from an outage."""
        if response.request.method == "POST":
            self._status = response.status_code

    async def _watch(self, client: "Client") -> None:
        """List the tools again and again, and raise once the server is dead or stuck."""
        try:
            while True:
                if not self._calls:  # a server may do one thing at a time
                    self._suspect.clear()
                    async with asyncio.timeout(_ANSWER_SECONDS):
                        self._client, self._tools = client, await self._list(client)
                    self._tried.set()
                elif self._suspect.is_set():
                    await asyncio.sleep(0.2)
                with suppress(TimeoutError):
                    async with asyncio.timeout(60 if self._url else 5):
                        await self._suspect.wait()
        finally:
            self._client, self._tools = None, []

    async def _list(self, client: "Client") -> list[Tool]:
        tools: dict[str, Tool] = {}
        cursors: list[str | None] = [None]
        for _ in range(_MOST_PAGES):
            page = await client.list_tools(cursor=cursors[-1])
            for listed in page.tools:
                tools[listed.name] = Tool(
                    listed.name,
                    (listed.description or "")[:_LONGEST_DESCRIPTION],
                    listed.input_schema,
                    partial(self._call, listed.name),
                    partial(self._check, listed.input_schema),
                    read_only=False,  # a server's own hint is not the operator's word
                )
            # A cursor is opaque, so "" is one too; but some servers end with it, again and again.
            if page.next_cursor in cursors:
                break
            cursors.append(page.next_cursor)
        return list(tools.values())

    async def _check(self, schema: dict[str, Any], arguments: Arguments) -> object:
        from jsonschema.exceptions import UnknownType, best_match
        from jsonschema.validators import validator_for
        from referencing import Registry
        from referencing.exceptions import Unresolvable

        self._connected()
        # With a registry of its own, it fetches no `$ref` from the network.
        validator = validator_for(schema)(schema, registry=Registry())
        problem = None
        # What Python cannot read, such as a JavaScript pattern, is left to the server.
        with suppress(re.error, Unresolvable, UnknownType, TypeError, AttributeError):
            problem = best_match(validator.iter_errors(arguments))
        if problem:
            raise ToolError(f"{'.'.join(map(str, problem.path)) or 'arguments'}: {problem.message}")
        return arguments

    async def _call(self, name: str, arguments: Arguments, _: TurnContext) -> Output:
        from mcp.shared.exceptions import ConnectionClosedError, MCPError

        client, answered = self._connected(), False
        self._calls += 1
        try:
            result = await client.call_tool(name, arguments)
            answered = True
        except MCPError as error:
            if isinstance(error, ConnectionClosedError) or str(error).startswith(_NO_ANSWER):
                raise Interrupted("the tool's server went away, or sent too much.") from None
            raise ToolError(str(error)) from None
        finally:
            self._calls -= 1
            if not answered:
                self._suspect.set()
        if result.is_error:
            raise ToolError(_as_text(result))
        found = [_as_file(block, f"{name}-{at}") for at, block in enumerate(result.content, 1)]
        rest = [block for block, file in zip(result.content, found, strict=True) if not file]
        text = _as_text(result.model_copy(update={"content": rest}))
        return Output(text, [file for file in found if file])

    def _connected(self) -> "Client":
        if self._client is None:
            raise ToolError("the tool's server is down; go on without it.")
        return self._client

    def _reason(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        reason = "it does not answer" if isinstance(error, TimeoutError) else str(error)
        if self._status >= 400:
            reason += f"; status {self._status}, so {_BY_STATUS.get(self._status, 'check on it')}"
        if self._output and self._output.last_line:
            reason += f"; it last said: {self._output.last_line}"
        return redact(reason or type(error).__name__)[:400]


async def _mend_listing(message: "MCPMessage[Any]", call_next: "SendNext") -> dict[str, Any]:
    """Mend the top of each listed schema, since the SDK refuses a whole list over one of them."""
    result = await call_next(message)
    for listed in result.get("tools") or () if message.method == "tools/list" else ():
        listed.pop("outputSchema", None)  # results are passed on as text
        given = listed.get("inputSchema")
        schema = (given if isinstance(given, dict) else {}) | {"type": "object"}
        parts = schema.get("properties")
        schema["properties"] = {
            name: part if isinstance(part, dict) else {}
            for name, part in (parts.items() if isinstance(parts, dict) else ())
        }
        if not isinstance(schema.get("required", []), list):
            del schema["required"]
        listed["inputSchema"] = schema
    return result


async def _bound(response: "Response") -> None:
    """Limit a response's size. The SDK limits a stream's events, but not other bodies."""
    import httpx2

    assert isinstance(response.stream, httpx2.AsyncByteStream)
    body = response.stream

    class Bounded(httpx2.AsyncByteStream):
        async def __aiter__(self) -> AsyncIterator[bytes]:
            size = 0
            async for chunk in body:
                if (size := size + len(chunk)) > _LARGEST_MESSAGE:
                    raise httpx2.ReadError("the answer is too large")
                yield chunk

        async def aclose(self) -> None:
            await body.aclose()

    if not response.headers.get("Content-Type", "").lower().startswith("text/event-stream"):
        response.stream = Bounded()


def _as_file(block: Any, stem: str) -> File | None:
    """Return an image, a sound or a binary resource, unless it is marked as not for the user."""
    source = getattr(block, "resource", block)
    encoded = getattr(source, "blob", None) or getattr(source, "data", None)
    audience = block.annotations and block.annotations.audience
    if not encoded or (audience and "user" not in audience):
        return None
    name = unquote(urlsplit(str(getattr(source, "uri", ""))).path).rpartition("/")[2]
    if "." not in name:
        name = stem + (mimetypes.guess_extension(source.mime_type or "") or "")
    try:
        return File(name, b64decode(encoded))
    except ValueError:
        return None


def _as_text(result: "CallToolResult") -> str:
    parts = [
        getattr(getattr(block, "resource", block), "text", None)
        or f"[{block.type} {getattr(block, 'uri', 'not shown')}]"
        for block in result.content
        if getattr(block, "text", None) != ""
    ]
    if not parts and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(parts) or "Done."


def _plain(values: dict[str, SecretStr]) -> dict[str, str]:
    return {name: value.get_secret_value() for name, value in values.items()}
