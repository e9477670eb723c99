"""Show a tool's result as text that can forge nothing, a page at a time."""

from denizen.core.agent.markup import element, escape
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import Tool, tool
from denizen.core.base.errors import ToolError
from denizen.core.models import tokens

_FRAME_TOKENS = 80


class Pages:
    """The long results of one turn."""

    def __init__(self, turn: TurnState) -> None:
        self._turn = turn
        self._kept: list[tuple[str, int]] = []

    @property
    def tool(self) -> Tool:
        plain = tool(read_result)
        return Tool(
            plain.name, plain.description, plain.parameters, lambda a, _: plain.run(a, self)
        )

    def first(self, text: str, characters: int) -> str:
        if self._fitting(text[:characters]) == text:
            return element("result", escape(text))
        self._kept.append((text, characters))
        return self.page(len(self._kept), 0)

    def page(self, number: int, start: int) -> str:
        if not 0 < number <= len(self._kept):
            raise ToolError(f"there is no long result {number} in this turn.")
        text, characters = self._kept[number - 1]
        if not 0 <= start < len(text):
            raise ToolError(f"start must be from 0 to {len(text) - 1}.")
        shown = self._fitting(text[start : start + characters])
        end = start + len(shown)
        more = f"read_result(result={number}, start={end})" if end < len(text) else None
        return element("result", escape(shown), part=f"{start}-{end} of {len(text)}", more=more)

    def _fitting(self, text: str) -> str:
        """The loop would cut the middle out of a page that is over this call's share of a step."""
        answers = self._turn.progress.answers
        calls = len(answers[-1].message.get("tool_calls") or []) if answers else 1
        budget = self._turn.bot.model.window // 5 // max(calls, 1) - _FRAME_TOKENS
        while len(text) > 20 and (size := tokens.count(escape(text))) > budget:
            text = text[: max(20, int(len(text) * min(0.9, budget / size)))]
        return text


async def read_result(turn: Pages, result: int, start: int) -> str:
    """Read on in a long result of this turn, from the character at start."""
    return turn.page(result, start)
