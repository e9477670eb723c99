"""See the body of a model request as it leaves, and its status, without litellm's translation.

litellm reports neither, and takes another kind of client for each provider. All of them send
through httpx, so its `send` is wrapped, as tracing libraries do. It is idle outside `watching`.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any


@dataclass
class Exchange:
    """The last JSON request that was sent. A login may come before it."""

    body: str | None = None
    status: int | None = None
    error: str = ""
    """The body of a response that failed. litellm keeps its message, and drops its code."""


_seen: ContextVar[Exchange | None] = ContextVar("exchange", default=None)


@contextmanager
def watching() -> Iterator[Exchange]:
    """Record what this task sends meanwhile."""
    for name in ("httpx", "httpx2"):  # OpenAI's client may use either
        if library := sys.modules.get(name):
            _wrap(library)
    token = _seen.set(exchange := Exchange())
    try:
        yield exchange
    finally:
        _seen.reset(token)


@cache
def _wrap(library: Any) -> None:
    send = library.AsyncClient.send

    @wraps(send)
    async def watched(client: Any, request: Any, *args: Any, **options: Any) -> Any:
        exchange, body = _seen.get(), None
        with suppress(library.RequestNotRead, UnicodeDecodeError):
            if exchange and request.content.startswith(b"{"):
                body = request.content.decode()
        if not (exchange and body):
            return await send(client, request, *args, **options)
        exchange.body, exchange.status, exchange.error = body, None, ""
        response = await send(client, request, *args, **options)
        exchange.status = response.status_code
        if response.is_error:
            await response.aread()
            exchange.error = response.text
        return response

    library.AsyncClient.send = watched
