"""Cut text where a reader would, losing nothing: the pieces join to make it again."""

import re

PAGE = 3000
_BREAKS = [
    re.compile(pattern)
    for pattern in (r"\n(?=#{1,6} )|\f", r"\n\s*?\n", r"[.!?]\s|[。！？]", r"\n", r"\s")
]


def cut(text: str, size: int) -> list[str]:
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
