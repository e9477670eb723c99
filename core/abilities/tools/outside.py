"""What the tools that run outside this process have in common."""

from collections.abc import Sequence
from typing import Protocol

from denizen.core.agent.tools import Tool
from denizen.core.base.errors import ToolError

MOST_CHARACTERS = 200_000
"""How much of a result is kept for paging."""


class Interrupted(ToolError):
    """A call began and gave no answer, so nobody knows what it did."""


class Source(Protocol):
    """A file or a server, whose tools run in another process."""

    async def tools(self) -> Sequence[Tool]:
        """Return the tools that can be called now. Trouble is logged, and never raised."""

    async def close(self) -> None: ...


def capped(text: str) -> str:
    note = "\n[The rest was dropped: the result is too long.]"
    return text if len(text) <= MOST_CHARACTERS else text[: MOST_CHARACTERS - len(note)] + note
