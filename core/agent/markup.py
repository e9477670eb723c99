"""Render the parts of a prompt as elements. People's text is escaped, so it forges none."""

import re
from datetime import datetime, tzinfo
from functools import cache
from importlib.resources import files

from denizen.core.store.tables import Entry, Line

_LONGEST_NAME = 80
_OPENS_A_TAG = re.compile(r"<(?=[^\s\d=<-]|\s{1,20}[/a-zA-Z][\w\s=\"'-]{0,80}>|\s{1,20}[/|])")
_LOOKS_ESCAPED = re.compile(r"&(?=(?:amp;)*+lt;)")
_ESCAPED_AMPERSAND = re.compile(r"&amp;(?=(?:amp;)*+lt;)")
_COPIED = re.compile(r"&(?:amp;)*+lt;/?\w*")
_DATED = re.compile(r"\A\[\d{4}-\d\d-\d\d[^\]\n]*\] ")


@cache
def prompt_text(name: str) -> str:
    return (files(__package__) / "prompts" / f"{name}.md").read_text("utf-8").strip()


def escape(text: str) -> str:
    """Keep a text from opening a tag, or a chat template's token. All else stays as typed."""
    return _OPENS_A_TAG.sub("&lt;", _LOOKS_ESCAPED.sub("&amp;", text))


def unescape(text: str) -> str:
    return _ESCAPED_AMPERSAND.sub("&", text.replace("&lt;", "<"))


def restore(reply: str, prompt: str) -> str:
    """Undo our escaping in what a reply copied from its prompt, and nowhere else."""
    return _COPIED.sub(lambda found: unescape(found[0]) if found[0] in prompt else found[0], reply)


def defuse(text: str) -> str:
    """For a prompt with no elements: only a chat template's own tokens need breaking."""
    return re.sub(r"<(?=\S)", "< ", text)


def inert(text: str, most: int) -> str:
    """Someone's words for a post: one line of code, with no mention, link or markup left live."""
    plain = one_line(text)[:most].translate(str.maketrans("`<>\\", "'‹›∖"))
    broken = re.sub(r"[@#]|:(?=//)|(?<=www)(?=\.)", "\\g<0>\u200b", plain)
    return f"`{broken or '?'}`"


def element(tag: str, body: str, /, **attributes: object) -> str:
    """The body must be escaped already."""
    written = "".join(
        f' {key.rstrip("_")}="{_attribute(str(value))}"'
        for key, value in attributes.items()
        if value not in (None, "")
    )
    gap = "\n" if "\n" in body or body.startswith("<") else ""
    return f"<{tag}{written}>{gap}{body}{gap}</{tag}>"


def _attribute(value: str) -> str:
    return one_line(escape(value)).replace('"', "&quot;").replace(">", "&gt;")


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


def dated_line(line: Line, text: str, zone: tzinfo, remark: str = "") -> str:
    """Put a learned line's date, and a remark such as its teller, before its escaped text."""
    if line.is_operators:
        return text
    marks = [f"{line.told_at.astimezone(zone):%Y-%m-%d}", *filter(None, [remark])]
    return f"[{', '.join(marks)}] {one_line(text)}"


def undated(text: str) -> str:
    """Take off what `dated_line` put on, which a model may copy when it edits a block."""
    return _DATED.sub("", text)
