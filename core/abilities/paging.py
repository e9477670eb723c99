"""Cut long text into pages where a reader would. The pages join to make the text again."""

import re
from collections.abc import Iterator

from denizen.core.agent.markup import escape
from denizen.core.models import tokens

PAGE = 3000
_BREAKS = [
    re.compile(pattern)
    for pattern in (r"\n(?=#{1,6} )|\f", r"\n\s*?\n", r"[.!?]\s|[。！？]", r"\n", r"\s")
]


def cut(text: str, size: int) -> list[str]:
    """Cut text into pieces of at most this many characters."""
    pieces, start = [], 0
    while len(text) - start > size:
        end = start + size
        for pattern in _BREAKS:
            if found := list(pattern.finditer(text, start + size // 2, end)):
                end = found[-1].end()
                break
        pieces.append(text[start:end])
        start = end
    return [*pieces, text[start:]]


def pages(text: str, budget: int) -> Iterator[str]:
    """Yield pages that each take at most this many tokens in a prompt."""
    page, room = "", budget
    for piece in cut(text, max(20, budget // 6)):  # a character can take several tokens
        size = tokens.count(escape(piece))
        if size > room and page:
            yield page
            page, room = "", budget
        page += piece
        room -= size
    yield page
