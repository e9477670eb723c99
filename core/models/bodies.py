"""See the body of a model request as it leaves, after litellm has translated it.

litellm reports no bytes, and takes another kind of client for each provider. All of them send
through httpx, so its `send` is wrapped, as tracing libraries do. It is idle outside `watching`.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

_seen: ContextVar[list[str] | None] = ContextVar("bodies", default=None)


@contextmanager
def watching() -> Iterator[list[str]]:
    """The JSON bodies that this task posts meanwhile. A login may come first; the last is ours."""
    for name in ("httpx", "httpx2"):  # OpenAI's client may use either
        if library := sys.modules.get(name):
            _wrap(library)
    bodies: list[str] = []
    token = _seen.set(bodies)
    try:
        yield bodies
    finally:
        _seen.reset(token)


@cache
def _wrap(library: Any) -> None:
    send = library.AsyncClient.send

    @wraps(send)
    async def watched(client: Any, request: Any, *args: Any, **options: Any) -> Any:
        if (bodies := _seen.get()) is not None:
            with suppress(library.RequestNotRead, UnicodeDecodeError):
                if request.content.startswith(b"{"):
                    bodies.append(request.content.decode())
        return await send(client, request, *args, **options)

    library.AsyncClient.send = watched
