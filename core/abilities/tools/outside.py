"""The one shape that Python, MCP, built-in and platform tools all take."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

from denizen.core.abilities.tools.api import TurnContext
from denizen.core.agent.tools import Signature
from denizen.core.base.errors import ToolError

Arguments = dict[str, Any]
MOST_CHARACTERS = 200_000
"""How much of a result is kept for paging."""
_signature = lru_cache(maxsize=256)(Signature)


class Interrupted(ToolError):
    """A call began and gave no answer, so nobody knows what it did."""


@dataclass(frozen=True)
class OutsideTool:
    name: str
    description: str
    parameters: dict[str, Any]
    read_only: bool
    check: Callable[[Arguments], Awaitable[object]]
    """Raises `ToolError` if the call cannot begin. Equal calls give equal values."""
    call: Callable[[Arguments, TurnContext], Awaitable[str]]
    """Cancelled at the time limit."""


class Source(Protocol):
    """A file or a server, whose tools run in another process."""

    async def tools(self) -> Sequence[OutsideTool]:
        """Those that can be called now. Trouble is logged, and never raised."""

    async def close(self) -> None: ...


def from_function(function: Callable[..., Awaitable[str]], turn: object = None) -> OutsideTool:
    """For our own async functions, which run in this process and are safe to run again."""
    signature = _signature(function)

    async def check(arguments: Arguments) -> object:
        return signature.check(arguments)

    async def call(arguments: Arguments, _: TurnContext) -> str:
        return str(await function(**signature.bind(arguments, turn)))

    return OutsideTool(
        function.__name__, signature.description, signature.parameters, True, check, call
    )


def capped(text: str) -> str:
    note = "\n[The rest was dropped: the result is too long.]"
    return text if len(text) <= MOST_CHARACTERS else text[: MOST_CHARACTERS - len(note)] + note
