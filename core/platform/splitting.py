"""Split a Markdown reply into posts, at the places a person would."""

from collections.abc import Callable, Iterator

import regex

_FENCE = regex.compile(r"^ {0,3}(`{3,}(?=[^`\n]*$)|~{3,})(.*)$", regex.MULTILINE)
_INLINE_SPAN = regex.compile(
    r"\[[^\[\]\n]*\]\([^\s]*\)|https?://\S+|`[^`\n]+`|(\*\*|__|~~|\*)(?=\S)[^\n]{1,200}?(?<=\S)\1"
)
_BREAKS = [  # best first
    regex.compile(r"\n[ \t]*\n"),
    regex.compile(r"\n"),
    regex.compile(r"(?<=\D[.!?…][\"'”’)]?) |(?<=[。！？])"),
    regex.compile(r" |(?<=[、，])"),
]
_TABLE_HEADER = regex.compile(r"^[^\n|]*+\|[^\n]*+\n(?=[^\n]*-)[ |:-]++(?:\n|\Z)", regex.MULTILINE)
_NEXT_ROW = regex.compile(r"\n[^\n|]*+\|[^\n]*")
_GRAPHEME = regex.compile(r"\X")
_LONGEST_SPAN = 2000


def split_reply(text: str, fits: Callable[[str], bool], most: int | None = None) -> list[str]:
    """Split a reply into at most `most` parts that fit. Cut code and tables reopen."""
    parts: list[str] = []
    rest, reopen = text.strip(), ""
    while rest and len(parts) != most:
        limit = _longest_prefix(rest, reopen, fits)
        # Links can make the whole shorter than a prefix; a far longer rest is not worth measuring.
        if len(rest) <= limit + _LONGEST_SPAN and fits(reopen + rest):
            parts.append(reopen + rest)
            break
        cut = _best_cut(rest, limit)
        if not fits(_closed(reopen + rest[:cut])):
            cut = _longest_prefix(rest[:cut], reopen, fits)
        cut = _before_header(rest, cut)
        head, rest = reopen + rest[:cut], rest[cut:]
        if part := _closed(head):
            parts.append(part)
        header = _table_header(head, rest, fits)
        reopen, rest = (header, rest.lstrip("\n")) if header else _carry_fence(head, rest)
    return parts


def _before_header(text: str, cut: int) -> int:
    """Move a cut that would part a table's header from its first row to before the table."""
    for header in _TABLE_HEADER.finditer(text, 0, cut + _LONGEST_SPAN):
        if 0 < header.start() < cut <= header.end() and not _open_fence(text[:cut]):
            return int(header.start())
    return cut


def _table_header(head: str, rest: str, fits: Callable[[str], bool]) -> str:
    """Return the header of a table that goes on in `rest`, if it fits above the next row."""
    header, row = _TABLE_HEADER.search(head.rpartition("\n\n")[2]), _NEXT_ROW.match(rest)
    if not (header and row) or _open_fence(head):
        return ""
    lines = header[0].rstrip("\n")
    return f"{lines}\n" if fits(lines + row[0]) else ""


def _open_fence(text: str) -> regex.Match[str] | None:
    opened = None
    for fence in _FENCE.finditer(text):
        if opened is None:
            opened = fence
        elif fence[1].startswith(opened[1]) and not fence[2].strip():
            opened = None
    return opened


def _closed(text: str) -> str:
    fence = _open_fence(text)
    if fence is None:
        return text.rstrip()
    if not text[fence.end() :].strip() and _reopening(fence).strip() == "".join(fence[0].split()):
        return text[: fence.start()].rstrip()  # the code starts in the next part
    return f"{text.rstrip()}\n{fence[1]}"


def _carry_fence(head: str, rest: str) -> tuple[str, str]:
    """Return what the next part must begin with, and the text that follows it."""
    fence = _open_fence(head)
    if fence is None or not _reopening(fence):
        return "", rest.lstrip()
    rest = rest.lstrip("\n")
    closing = _FENCE.match(rest)
    if closing and closing[1].startswith(fence[1]) and not closing[2].strip():
        return "", rest[closing.end() :].lstrip()
    return _reopening(fence), rest


def _reopening(fence: regex.Match[str]) -> str:
    """Return the line that reopens a fence, kept short to leave room for the code."""
    language = fence[2].strip() if regex.fullmatch(r"\s*\S{1,20}\s*", fence[2]) else ""
    return f"{fence[1]}{language}\n" if len(fence[1]) <= 10 else ""


def _longest_prefix(text: str, reopen: str, fits: Callable[[str], bool]) -> int:
    def prefix_fits(length: int) -> bool:
        return fits(_closed(reopen + text[:length]))

    low, high = 1, 256
    while high < len(text) and prefix_fits(high):
        low, high = high, high * 2
    high = min(high, len(text))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if prefix_fits(middle) else (low, middle - 1)
    return low


def _best_cut(text: str, limit: int) -> int:
    spans = [span.span() for span in _INLINE_SPAN.finditer(text[: limit + _LONGEST_SPAN])]

    def cuts(pattern: regex.Pattern[str]) -> Iterator[int]:
        return (m.start() for m in pattern.finditer(text[: limit + 2]) if 0 < m.start() <= limit)

    def outside_spans(cut: int) -> bool:
        return not any(start < cut < end for start, end in spans)

    for shortest in (limit // 2, 0):  # a stub of a post is worse than a plainer break
        for pattern in _BREAKS:
            cut = max(filter(outside_spans, cuts(pattern)), default=0)
            if cut > shortest:
                return cut
    graphemes = list(cuts(_GRAPHEME))
    return (
        max(filter(outside_spans, graphemes), default=0)
        or max(cuts(_BREAKS[-1]), default=0)
        or max(graphemes, default=limit)
    )
