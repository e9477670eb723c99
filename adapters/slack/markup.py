"""Markdown to Slack's mrkdwn, and Slack's escapes back to readable text."""

import re
from collections.abc import Mapping
from itertools import zip_longest

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

# A reference's definition may land in another part of the reply, so both stay as written.
_PARSER = (
    MarkdownIt("commonmark", {"html": False, "maxNesting": 50})
    .enable(["strikethrough", "table"])
    .disable("reference")
)
_MARKS = {"strong": "*", "em": "_", "s": "~"}
_LINKABLE = re.compile(r"(https?://|mailto:)[^\s|]+$", re.IGNORECASE)
_CONTROL = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")


def escape(text: str) -> str:
    """Every ping is written in angle brackets, so this also disarms them."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def to_mrkdwn(markdown: str) -> str:
    return _blocks(SyntaxTreeNode(_PARSER.parse(markdown))).strip() or escape(markdown)


def _blocks(parent: SyntaxTreeNode, gap: str = "\n\n") -> str:
    return gap.join(_block(node) for node in parent.children)


def _block(node: SyntaxTreeNode) -> str:
    match node.type:
        case "heading":
            title = _spans(node.children[0], inside="*")
            return title and f"*{title}*"
        case "fence" | "code_block":
            return _code(node.content)
        case "blockquote":
            return "\n".join(f"> {line.removeprefix('> ')}" for line in _blocks(node).split("\n"))
        case "bullet_list" | "ordered_list":
            return "\n".join(_item(item) for item in node.children)
        case "table":
            return _code(_table(node))
        case "hr":
            return "───"
        case _:
            return "".join(_spans(inline) for inline in node.children)


def _item(item: SyntaxTreeNode) -> str:
    text = f"{item.info}{item.markup} " if item.info else "• "
    in_code = False
    for number, line in enumerate(_blocks(item, "\n").split("\n")):
        fence = line == "```"
        text += ("" if number == 0 else "\n" if in_code or fence else "\n    ") + line
        in_code ^= fence or line.endswith(" ```")
    return text


def _code(text: str) -> str:
    # mrkdwn has one length of fence, so a fence inside the code is broken with a zero-width space.
    body = escape(text.rstrip("\n")).replace("```", "`\u200b`\u200b`")
    return f"```\n{body}\n```"


def _table(table: SyntaxTreeNode) -> str:
    rows = [
        [cell.children[0].content for cell in row.children]
        for section in table.children
        for row in section.children
    ]
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    return "\n".join(" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _spans(parent: SyntaxTreeNode, inside: str = "") -> str:
    """`inside` holds the marks that are already open, which mrkdwn cannot nest."""
    return "".join(_span(node, inside) for node in parent.children)


def _span(node: SyntaxTreeNode, inside: str) -> str:
    match node.type:
        case "softbreak" | "hardbreak":
            return "\n"
        case "code_inline":
            return f"`{escape(node.content)}`"
        case "link" | "image":
            target = str(node.attrs.get("href") or node.attrs.get("src") or "")
            return _link(target, _spans(node, inside="*_~").replace("\n", " "))
        case "strong" | "em" | "s":
            return _emphasis(node, inside)
        case _:
            return escape(node.content)


def _emphasis(node: SyntaxTreeNode, inside: str) -> str:
    mark = _MARKS[node.type]
    text = _spans(node, inside + mark)
    before, after = node.previous_sibling, node.next_sibling
    if (before and before.type == "text" and before.content[-1:].isalnum()) or (
        after and after.type == "text" and after.content[:1].isalnum()
    ):  # Slack styles only whole words, and 2*3*4 is arithmetic
        return f"*{text}*" if node.markup == "*" else text
    if mark in inside:
        return text
    return "\n".join(line and f"{mark}{line}{mark}" for line in text.split("\n"))


def _link(target: str, label: str) -> str:
    url = escape(target)
    if not _LINKABLE.match(target):  # `[all](!channel)` would otherwise become a ping
        return f"{label} ({url})" if label and url and label != url else label or url
    return f"<{url}|{label}>" if label and label != url else f"<{url}>"


def references(text: str) -> list[str]:
    """The people (`@U1`) and channels (`#C1`) that a Slack message names."""
    return list(dict.fromkeys(m[1] for m in _CONTROL.finditer(text) if m[1][0] in "@#"))


def to_text(text: str, names: Mapping[str, str]) -> str:
    """A Slack message as its readers see it. `names` is keyed as `references` returns."""

    def readable(control: re.Match[str]) -> str:
        target, label = control[1], control[2]
        if target[0] in "@#":
            return target[0] + (escape(names.get(target, "")) or label or target[1:])
        if target[0] == "!":
            return label or "@" + target[1:].partition("^")[0]
        if not label:
            return target
        return label if target in (f"mailto:{label}", label) else f"[{label}]({target})"

    text = _CONTROL.sub(readable, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
