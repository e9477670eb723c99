"""Markdown to Slack's mrkdwn, and Slack's escapes back to readable text."""

import re
from collections.abc import Mapping

from markdown_it.tree import SyntaxTreeNode

from denizen.core.platform.markdown import blocks, columns, parser

_PARSER = parser("strikethrough", "table")
_MARKS = {"strong": "*", "em": "_", "s": "~"}
_LINKABLE = re.compile(r"(https?://|mailto:)[^\s|]+$", re.IGNORECASE)
_CONTROL = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")


def escape(text: str) -> str:
    """Escape text for Slack. Every ping is written in angle brackets, so this disarms them too."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def mention(user: str) -> str:
    """Return the markup that notifies a person, or nothing for an id that is not a member's."""
    found = re.fullmatch(r"(?:\w+:)?([UW]\w+)", user, re.ASCII)
    return f"<@{found[1]}>" if found else ""


def to_mrkdwn(markdown: str) -> str:
    return _blocks(blocks(_PARSER, markdown)).strip() or escape(markdown)


def _blocks(nodes: list[SyntaxTreeNode], gap: str = "\n\n") -> str:
    return gap.join(map(_block, nodes))


def _block(node: SyntaxTreeNode) -> str:
    match node.type:
        case "heading":
            title = _spans(node.children[0], inside="*")
            return title and f"*{title}*"
        case "fence" | "code_block":
            return _code(node.content)
        case "blockquote":
            lines = _blocks(node.children).split("\n")
            return "\n".join(f"> {line.removeprefix('> ')}" for line in lines)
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
    for number, line in enumerate(_blocks(item.children, "\n").split("\n")):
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
    return "\n".join(columns(rows, " | "))


def _spans(parent: SyntaxTreeNode, inside: str = "") -> str:
    """Render a node's children as mrkdwn.

    `inside` holds the marks that are already open, which mrkdwn cannot nest.
    """
    texts = ["", *(node.content if node.type == "text" else "" for node in parent.children), ""]
    return "".join(
        _span(node, inside, in_word=before[-1:].isalnum() or after[:1].isalnum())
        for before, node, after in zip(texts, parent.children, texts[2:], strict=False)
    )


def _span(node: SyntaxTreeNode, inside: str, *, in_word: bool) -> str:
    match node.type:
        case "softbreak" | "hardbreak":
            return "\n"
        case "code_inline":
            return f"`{escape(node.content)}`"
        case "link" | "image":
            target = str(node.attrs.get("href") or node.attrs.get("src") or "")
            return _link(target, _spans(node, inside="*_~").replace("\n", " "))
        case "strong" | "em" | "s":
            return _emphasis(node, inside, in_word=in_word)
        case _:
            return escape(node.content)


def _emphasis(node: SyntaxTreeNode, inside: str, *, in_word: bool) -> str:
    mark = _MARKS[node.type]
    text = _spans(node, inside + mark)
    if in_word:  # Slack styles only whole words, and 2*3*4 is arithmetic
        return f"*{text}*" if node.markup == "*" and text.isascii() else text
    if mark in inside:
        return text
    return "\n".join(line and f"{mark}{line}{mark}" for line in text.split("\n"))


def _link(target: str, label: str) -> str:
    url = escape(target)
    if not _LINKABLE.match(target):  # `[all](!channel)` would otherwise become a ping
        return f"{label} ({url})" if label and url and label != url else label or url
    return f"<{url}|{label}>" if label and label != url else f"<{url}>"


def references(text: str) -> list[str]:
    """Return the people (`@U1`) and channels (`#C1`) that a Slack message names."""
    return list(dict.fromkeys(m[1] for m in _CONTROL.finditer(text) if m[1][0] in "@#"))


def to_text(text: str, names: Mapping[str, str]) -> str:
    """Return a Slack message as its readers see it. `names` is keyed as `references` returns."""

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
