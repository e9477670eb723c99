"""Markdown to Discord's dialect. Most of it is the same, so the source is changed in place."""

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

LIMIT = 2000

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")


def length(text: str) -> int:
    """In UTF-16 units, the largest of the counts that Discord might mean by "characters"."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def to_discord(markdown: str) -> str:
    source = markdown.replace("\r\n", "\n").replace("\r", "\n")
    lines = source.split("\n")
    for block in reversed(SyntaxTreeNode(_PARSER.parse(source)).children):
        if block.map:
            start, end = block.map
            lines[start:end] = [_rewritten(block, "\n".join(lines[start:end]))]
    return "\n".join(lines).strip()


def _rewritten(block: SyntaxTreeNode, source: str) -> str:
    if block.type == "table":
        return _table(block)
    if block.type == "hr":
        return "───"
    if block.type == "heading" and block.tag > "h3":
        title = block.children[0].content.replace("**", "")
        return f"**{title}**" if title else source
    for node in block.walk():
        if node.type == "image":
            label = f"[{node.content}](" if node.content else "[image]("
            source = source.replace(f"![{node.content}](", label, 1)
    return source


def _table(table: SyntaxTreeNode) -> str:
    """Aligned columns in a code block, since Discord draws no tables."""
    rows = [list(map(_plain, row.children)) for row in table.walk() if row.type == "tr"]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(["```", *lines, "```"])


def _plain(node: SyntaxTreeNode) -> str:
    if node.type in ("text", "code_inline"):
        return node.content.replace("```", "'''")
    text = "".join(map(_plain, node.children))
    address = node.attrs.get("href") or node.attrs.get("src")
    return f"{text} ({address})" if address and address != text else text
