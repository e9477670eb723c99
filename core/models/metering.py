"""Report calls that cost money but bring no `Answer`: embeddings, transcripts, refusals.

They are made far below the job that causes them, by code that knows of no bot. So the job sets a
meter for its task, which the tasks that it starts inherit.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from denizen.core.models import catalog, servers
from denizen.core.models.library import load_litellm


@dataclass(frozen=True)
class Usage:
    kind: str
    """`embedding`, `transcription`, or `unused` for a chat model's answer that was of no use."""
    model: str
    prompt_tokens: int
    completion_tokens: int
    usd: float | None
    seconds: float
    cached_tokens: int = 0


Meter = Callable[[Usage], Awaitable[None]]
_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)


@contextmanager
def metered_by(meter: Meter) -> Iterator[None]:
    token = _meter.set(meter)
    try:
        yield
    finally:
        _meter.reset(token)


async def report(usage: Usage) -> None:
    if meter := _meter.get():
        await meter(usage)


async def report_response(kind: str, name: str, api_base: str | None, response: Any) -> None:
    """Report an embedding or a transcription by litellm. On one's own server it is free."""
    known = catalog.facts(name)
    if not known and (name.startswith("ollama") or servers.is_own(api_base)):
        return
    used, usd = getattr(response, "usage", None), None
    count = used.get("total_tokens") if isinstance(used, dict) else getattr(used, "total_tokens", 0)
    if known:
        with suppress(Exception):  # litellm raises a bare one for a price that it lacks
            call_type = "aembedding" if kind == "embedding" else "atranscription"
            usd = load_litellm().completion_cost(response, model=name, call_type=call_type)
    await report(Usage(kind, name, count or 0, 0, usd, 0.0))
