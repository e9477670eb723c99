"""Parse a reply for an adapter's converter. A stranger can make the model write anything."""

from collections.abc import Iterable, Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

_DEEPEST = 24
_MOST_CELLS = 1000
_WIDEST_COLUMN = 40


def parser(*extensions: str) -> MarkdownIt:
    """Make a parser that leaves link references as written, since a reply may be split."""
    options = {"html": False, "maxNesting": _DEEPEST + 1}
    return MarkdownIt("commonmark", options).enable(extensions).disable("reference")


def blocks(parser: MarkdownIt, markdown: str) -> list[SyntaxTreeNode]:
    """Parse text into blocks, or into none if it would be slow or lose words: post it as is."""
    lines = [line.count("|") for line in markdown.splitlines()]
    if len(lines) * max(lines, default=0) > max(_MOST_CELLS, len(markdown)):
        return []  # the parser fills each short row of a table with empty cells
    tokens = parser.parse(markdown)
    if any(depth >= _DEEPEST for depth in _depths(tokens, 0)):
        return []
    return SyntaxTreeNode(tokens).children


def columns(rows: Sequence[Sequence[str]], gap: str) -> list[str]:
    """Return a table's lines, aligned. A very long cell sticks out, and widens no other row."""
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    return [gap.join(map(str.ljust, row, widths)).rstrip() for row in rows]


def utf16_length(text: str) -> int:
    """Count UTF-16 units, the largest count that a platform might mean by "characters"."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _depths(tokens: Iterable[Token], above: int) -> Iterator[int]:
    for token in tokens:
        yield (depth := above + token.level)
        yield from _depths(token.children or (), depth + 1)
