"""Show a tool's result as text that can forge nothing, a page at a time."""

from denizen.core.abilities import paging
from denizen.core.agent.markup import element, escape
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import Tool, tool
from denizen.core.base.errors import ToolError

_FRAME_TOKENS = 80


class Results:
    """The long results of one turn."""

    def __init__(self, turn: TurnState) -> None:
        self._turn = turn
        self._kept: list[tuple[str, int]] = []

    @property
    def tool(self) -> Tool:
        return tool(read_result).bound_to(self)

    def show(self, text: str, characters: int) -> str:
        """Render a result, or else keep it and render its first page."""
        if self._first_page(text[:characters]) == text:
            return element("result", escape(text))
        self._kept.append((text, characters))
        return self.page(len(self._kept), 0)

    def page(self, number: int, start: int) -> str:
        if not 0 < number <= len(self._kept):
            raise ToolError(f"there is no long result {number} in this turn.")
        text, characters = self._kept[number - 1]
        if not 0 <= start < len(text):
            raise ToolError(f"start must be from 0 to {len(text) - 1}.")
        shown = self._first_page(text[start : start + characters])
        end = start + len(shown)
        more = f"read_result(result={number}, start={end})" if end < len(text) else None
        return element("result", escape(shown), part=f"{start}-{end} of {len(text)}", more=more)

    def _first_page(self, text: str) -> str:
        """Return as much as fits this call's share of a step, which the loop would clip."""
        answers = self._turn.progress.answers
        calls = len(answers[-1].message.get("tool_calls") or []) if answers else 1
        budget = self._turn.model.window // 5 // max(calls, 1) - _FRAME_TOKENS
        return next(paging.pages(text, budget))


async def read_result(turn: Results, result: int, start: int) -> str:
    """Read on in a long result of this turn, from the character at start."""
    return turn.page(result, start)
