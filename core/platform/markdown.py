"""Parse a reply for an adapter's converter. A stranger can make the model write anything."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import regex
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis, strikethrough
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from rich.cells import cell_len

_DEEPEST = 24
_MOST_CELLS = 1000
_WIDEST_COLUMN = 40
_UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    r"\u3001-\u303f\u30fc\uff01-\uff65]"
)
"""Scripts that put no space after a word, and their punctuation."""


def parser(*extensions: str) -> MarkdownIt:
    """Make a parser that leaves link references as written, since a reply may be split."""
    options = {"html": False, "maxNesting": _DEEPEST + 1}
    made = MarkdownIt("commonmark", options).enable(extensions).disable("reference")
    made.inline.ruler.at("emphasis", partial(_delimiters, emphasis.tokenize))
    made.inline.ruler.at("strikethrough", partial(_delimiters, strikethrough.tokenize))
    return made


def _delimiters(
    rule: Callable[[StateInline, bool], bool], state: StateInline, silent: bool
) -> bool:
    """Scan emphasis marks, without CommonMark's need for a space in scripts that have none."""
    start, known = state.pos, len(state.delimiters)
    if not rule(state, silent):
        return False
    before, after = (
        state.src[start - 1 : start],
        state.src[state.pos : min(state.pos + 1, state.posMax)],
    )
    if state.src[start] != "_" and _UNSPACED.search(before + after):
        for delimiter in state.delimiters[known:]:
            delimiter.open, delimiter.close = bool(after.strip()), bool(before.strip())
    return True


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
    widths = [min(max(map(cell_len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    return [gap.join(map(_padded, row, widths)).rstrip() for row in rows]


def _padded(cell: str, width: int) -> str:
    return cell + " " * (width - cell_len(cell))


def addressed(mention: str, text: str) -> str:
    """Put a mention before converted text: on a line of its own, if a block comes first."""
    return mention + (" " if text[:1].isalpha() else "\n") + text if mention else text


def utf16_length(text: str) -> int:
    """Count UTF-16 units, the largest count that a platform might mean by "characters"."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _depths(tokens: Iterable[Token], above: int) -> Iterator[int]:
    for token in tokens:
        yield (depth := above + token.level)
        yield from _depths(token.children or (), depth + 1)
