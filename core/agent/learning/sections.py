"""Fit the lines of several days into one budget, so that no day is lost and no line is cut."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from denizen.core.agent.markup import escape, one_line
from denizen.core.models import tokens
from denizen.core.store.tables import Entry

_LINE_TOKENS, _COUNT_TOKENS = 120, 8


@dataclass
class Section:
    """A title and its lines, of which as many are shown as there is room for."""

    title: str
    lines: list[str]
    priority: list[int]
    """The indexes of the lines, with the most wanted first."""
    left_out: int = 0
    """How many further lines there were to choose from."""
    taken: int = field(default=0, init=False)

    @classmethod
    def of_digest(cls, digest: Entry) -> "Section":
        texts = escape(digest.text or "").splitlines()
        title, *lines = [one_line(tokens.clip(text, _LINE_TOKENS)) for text in texts] or [""]
        # Reversing the bits of an index spreads the first choices over the whole day.
        spread = sorted(range(len(lines)), key=lambda index: f"{index:08b}"[::-1])
        return cls(title, [f"  {line}" for line in lines] or [""], spread or [0])

    @cached_property
    def costs(self) -> list[int]:
        """Return the tokens of each line by priority. The first also pays for the title."""
        first, *rest = (tokens.count(self.lines[index]) + 1 for index in self.priority)
        return [first + tokens.count(self.title) + _COUNT_TOKENS, *rest]

    @property
    def shown(self) -> list[int]:
        return sorted(self.priority[: self.taken])

    def render(self) -> str:
        more = len(self.lines) + self.left_out - self.taken
        count = [f"  (at least {more} more)"] if more else []
        return "\n".join([self.title, *(self.lines[index] for index in self.shown), *count])


def share(sections: Sequence[Section], budget: int) -> int:
    """Give the sections one more line each, in turns, while any fits. Returns the tokens left."""
    while sections:
        grown = []
        for section in sections:
            if section.taken < len(section.lines) and section.costs[section.taken] <= budget:
                budget -= section.costs[section.taken]
                section.taken += 1
                grown.append(section)
        sections = grown
    return budget
