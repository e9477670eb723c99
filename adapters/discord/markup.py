"""Markdown to Discord's dialect. Most of it is the same, so the source is changed in place."""

import re

from markdown_it.tree import SyntaxTreeNode
from rich.cells import cell_len

from denizen.core.platform.markdown import blocks, columns, parser

_PARSER = parser("table")
_CODE_OR_IMAGE = re.compile(r"\\.|```.*?```|`[^`]+`|!\[(?P<label>[^\[\]]*)\]\(", re.DOTALL)


def mention(user: str) -> str:
    """Return the markup that notifies a person, or nothing for one who wrote by a webhook."""
    return f"<@{user}>" if user.isascii() and user.isdecimal() else ""


def to_discord(markdown: str) -> str:
    source = markdown.replace("\r\n", "\n").replace("\r", "\n")
    lines = source.split("\n")
    for block in reversed(blocks(_PARSER, source)):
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
    if any(node.type == "image" for node in block.walk()):
        return _CODE_OR_IMAGE.sub(_as_link, source)
    return source


def _as_link(found: re.Match[str]) -> str:
    return found[0] if found["label"] is None else f"[{found['label'] or 'image'}]("


def _table(table: SyntaxTreeNode) -> str:
    """Render a table as aligned columns in a code block, since Discord draws no tables."""
    rows = [list(map(_plain, row.children)) for row in table.walk() if row.type == "tr"]
    rows.insert(1, ["-" * cell_len(title) for title in rows[0]])
    text = "\n".join(columns(rows, "  "))
    return "```\n" + text.replace("```", "'''") + "\n```"


def _plain(node: SyntaxTreeNode) -> str:
    if node.type in ("text", "code_inline"):
        return node.content
    text = "".join(map(_plain, node.children))
    address = node.attrs.get("href") or node.attrs.get("src")
    return f"{text} ({address})" if address and address != text else text
