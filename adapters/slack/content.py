"""What a Slack message shows: its text, blocks and attachments, as one piece of mrkdwn."""

from collections.abc import Iterable
from typing import Any

from denizen.adapters.slack.api import Json
from denizen.adapters.slack.markup import escape, references

_PARTS = {
    "actions": ("elements",),
    "alert": ("text",),
    "card": ("title", "subtitle", "hero_image", "body", "subtext", "actions"),
    "carousel": ("elements",),
    "container": ("title", "rich_text_title", "subtitle", "child_blocks"),
    "context": ("elements",),
    "context_actions": (),
    "divider": (),
    "header": ("text",),
    "input": ("label", "element", "hint"),
    "plan": ("title", "tasks"),
    "rich_text": ("elements",),
    "section": ("text", "fields", "accessory"),
    "task_card": ("title", "status", "details", "output", "sources"),
}
"""The blocks that only hold other things, with the fields that show, in order."""
_REFERENCES = {
    "broadcast": ("!", "range"),
    "channel": ("#", "channel_id"),
    "user": ("@", "user_id"),
    "usergroup": ("!subteam^", "usergroup_id"),
}
_CONTROLS = ("select", "picker", "_input", "checkboxes", "radio_buttons", "overflow")


def words(raw: Json, *, previews: bool = False) -> str:
    """Return all that a message shows, and the previews of its web links only if asked."""
    parts = [own_words(raw)]
    for attachment in raw.get("attachments") or ():
        shown = _attachment(attachment)
        if attachment.get("is_share") or attachment.get("is_msg_unfurl"):
            parts.append(shown and f"Forwarded:\n{_quoted(shown)}")
        elif not _is_preview(attachment, raw):
            parts.append(shown)
        elif previews:
            parts.append(shown and f"Link preview:\n{_quoted(shown)}")
    return "\n\n".join(filter(None, parts))


def own_words(raw: Json) -> str:
    """Return a message's body. Where there are blocks, Slack shows `text` only in notifications."""
    text, blocks = raw.get("text") or "", raw.get("blocks") or []
    typed = not raw.get("bot_id") and all(block.get("type") == "rich_text" for block in blocks)
    return text if text and typed else _shown(blocks) or text


def mentioned(raw: Json) -> list[str]:
    """Return the users whom a message itself mentions, and not those in what it forwards."""
    names = references(f"{raw.get('text') or ''} {own_words(raw)}")
    return [name[1:] for name in names if name[0] == "@"]


def has_content(raw: Json) -> bool:
    return bool(words(raw).strip() or raw.get("files"))


def _is_preview(attachment: Json, raw: Json) -> bool:
    unfurled = any(attachment.get(key) for key in ("from_url", "original_url", "is_app_unfurl"))
    # A table that a person pastes comes as an attachment that has only blocks.
    return unfurled or not (raw.get("bot_id") or raw.get("app_id") or attachment.get("blocks"))


def _attachment(attachment: Json) -> str:
    parts = [
        attachment.get("pretext"),
        attachment.get("author_name"),
        _link(attachment.get("title_link"), attachment.get("title") or ""),
        attachment.get("text"),
        *(
            ": ".join(str(field[key]) for key in ("title", "value") if field.get(key) is not None)
            for field in attachment.get("fields") or ()
        ),
        _shown(attachment.get("blocks")),
        *(_unread("File", file.get("name")) for file in attachment.get("files") or ()),
        attachment.get("image_url") and _unread("Image", None),
        _shown(attachment.get("actions")),
        attachment.get("footer"),
    ]
    return _lines(parts) or attachment.get("fallback") or ""


def _shown(node: Any) -> str:
    """Render a block, an element, a text object or a list of them. An unknown kind is named."""
    if isinstance(node, list):
        return _lines(map(_shown, node))
    if not isinstance(node, dict):
        return "" if node is None else escape(str(node))
    kind = node.get("type") or ("task_card" if "task_id" in node else "")
    if kind in _PARTS:
        return _shown([node.get(field) for field in _PARTS[kind]])
    if kind in _REFERENCES:
        sign, field = _REFERENCES[kind]
        return f"<{sign}{escape(str(node.get(field)))}>"
    if kind.startswith("rich_text_") and kind != "rich_text_input":
        return _rich_text(kind, node)
    if kind.endswith(_CONTROLS):
        return _control(node)
    return _leaf(kind, node)


def _leaf(kind: str, node: Json) -> str:
    match kind:
        case "mrkdwn":
            return str(node.get("text") or "")
        case "emoji":
            return f":{_shown(node.get('name'))}:"
        case "image":
            return _unread("Image", _shown(node.get("alt_text") or node.get("title")))
        case "video":
            title = _link(node.get("title_url"), _shown(node.get("title")))
            return _lines([_unread("Video", title), _shown(node.get("description"))])
        case "button" | "workflow_button" | "icon_button":
            return f"[Button: {_link(node.get('url'), _shown(node.get('text')))}]"
        case "table" | "data_table" | "layout":
            rows = [row for row in node.get("rows") or () if isinstance(row, list)]
            lines = [" | ".join(map(_shown, row)) for row in rows]
            if lines:
                return _lines([_shown(node.get("caption") or node.get("label")), *lines])
    said = next((node[key] for key in ("text", "label", "fallback") if node.get(key)), None)
    if kind in ("raw_number", "color") and said is None:
        said = node.get("value")
    if said is not None or node.get("url") or "text" in node:
        return _link(node.get("url"), _shown(said))
    return _unread(f"Slack {escape(kind).replace('_', ' ')}", _shown(node.get("title")))


def _rich_text(kind: str, node: Json) -> str:
    parts = list(map(_shown, node.get("elements") or ()))
    if kind == "rich_text_list":
        indent, ordered = "    " * int(node.get("indent") or 0), node.get("style") == "ordered"
        items = enumerate(parts, 1 + int(node.get("offset") or 0))
        return _lines(f"{indent}{f'{n}.' if ordered else '•'} {item}" for n, item in items)
    text = "".join(parts).rstrip("\n")
    if kind == "rich_text_preformatted":
        return f"```\n{text}\n```"
    return _quoted(text) if kind == "rich_text_quote" else text


def _control(node: Json) -> str:
    """Render a menu, a picker or an input as its value or its hint, then its options."""
    value = next((v for k, v in node.items() if k.startswith("initial_")), node.get("placeholder"))
    options = ", ".join(_shown(option.get("text")) for option in node.get("options") or ())
    return f"[Input: {'; '.join(filter(None, [_shown(value), options])) or 'empty'}]"


def _link(url: str | None, label: str) -> str:
    if not url:
        return label
    return f"<{escape(url)}|{label}>" if label else f"<{escape(url)}>"


def _unread(what: str, label: str | None) -> str:
    return f"[{what}, not read: {label}]" if label else f"[{what}, not read]"


def _quoted(text: str) -> str:
    return "> " + text.replace("\n", "\n> ")


def _lines(parts: Iterable[str | None]) -> str:
    return "\n".join(filter(None, parts))
