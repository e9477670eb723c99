"""Render memory as XML elements. People's text and names are escaped, so they forge none."""

import re
from datetime import datetime
from functools import cache
from importlib.resources import files

from denizen.core.memory.blocks import Block
from denizen.core.store.tables import Entry

_LONGEST_NAME = 80


@cache
def prompt_text(name: str) -> str:
    return (files(__package__) / "prompts" / f"{name}.md").read_text("utf-8").strip()


def escape(text: str) -> str:
    # "<|" is gone with "<", so a chat template's own tokens cannot be typed either.
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def defuse(text: str) -> str:
    """For a prompt with no elements: only a chat template's own tokens need breaking."""
    return re.sub(r"<(?=\S)", "< ", text)


def inert(text: str, most: int) -> str:
    """Someone's words for a post: one line of code, with no mention, link or markup left live."""
    plain = one_line(text)[:most].translate(str.maketrans("`<>\\", "'‹›∖"))
    broken = re.sub(r"[@#]|:(?=//)|(?<=www)(?=\.)", "\\g<0>\u200b", plain)
    return f"`{broken or '?'}`"


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def element(tag: str, body: str, /, **attributes: object) -> str:
    """The body must be escaped already."""
    written = "".join(
        f' {key.rstrip("_")}="{one_line(escape(str(value))).replace(chr(34), "&quot;")}"'
        for key, value in attributes.items()
        if value not in (None, "")
    )
    gap = "\n" if "\n" in body or body.startswith("<") else ""
    return f"<{tag}{written}>{gap}{body}{gap}</{tag}>"


def one_line(text: str) -> str:
    return re.sub(r"\s+", " ", text).strip()


def minute(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M}"


def speaker(entry: Entry) -> str:
    if entry.author in ("self", "operator"):
        return "you" if entry.author == "self" else "operator"
    if entry.author == "event":
        return f"[{entry.details.get('trigger', 'event')}]"
    return one_line(entry.name)[:_LONGEST_NAME] or entry.account or "someone"


def entry_element(
    entry: Entry, text: str, tags: list[str] | None = None, *, link: bool = False
) -> str:
    """`text` is the entry's own, escaped and perhaps clipped."""
    if entry.kind == "file":
        return element("file", text, path=entry.name, page=entry.details.get("page"))
    if entry.kind == "passage":
        tagged = ", ".join(tags or [])
        return element("passage", text, via=entry.account, date=entry.time.date(), tags=tagged)
    whose = {{"self": "to", "event": "for"}.get(entry.author, "id"): entry.account}
    flag = {
        "automatic": "true" if entry.author == "event" else None,
        "bot": "true" if entry.author == "bot" else None,
        "staff": "true" if entry.details.get("staff") else None,
        "link": entry.details.get("link") if link else None,
    }
    return element("message", text, from_=speaker(entry), **whose, **flag, time=minute(entry.time))


def block_element(block: Block, editable: bool, **attributes: object) -> str:
    spec = block.spec
    # The operator's own lines are trusted, and reach the model as they were written.
    written = {line.text for line in block.lines if line.origin == "file"}
    return element(
        "block",
        "\n".join(text if text in written else escape(text) for text in block.texts),
        label=spec.label,
        **attributes,
        description=spec.description,
        size=f"{len(block.text)}/{spec.limit}" if editable else None,
        read_only=None if editable else "true",
    )
