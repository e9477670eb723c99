"""Tell markup that a model uses from markup that it talks about, by where it stands in the text."""

import re

FENCE = (
    r"^[ \t>]*(?P<fence>`{3,}|~{3,})(?P<language>[^`\n]*)\n"
    r"(?P<code>(?s:.*?))\s{0,40}(?P=fence)"
)
CODE = rf"{FENCE}|(?<!`)(?P<ticks>`{{1,3}})(?!`)[^\n]{{1,2000}}?(?P=ticks)"
"""A fenced block or an inline code span. It needs `re.MULTILINE`."""

_SENTENCE_END = re.compile(
    r"(?<!e\.g)(?<!i\.e)(?<!^\d)(?<!^\d\d)[.!?…。！？][\"”)*]?\Z"
    r"|[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]\Z"
)
_TAG_END = re.compile(r"\|>\Z|</[\w:]+>\Z")
_SUBJECT = re.compile(
    r" +(?:is|are|was|and|or|tags?|tokens?|blocks?|marks|opens|starts|begins|ends|closes|means"
    r"|wraps|holds|tells|contains|signals|indicates|denotes|introduces|encloses|elements?"
    r"|[-–—=])\s|\s*(?:\.\.\.|…)\s*[<\[◁]|[,:)\"'”]\s"
)
_NEARBY = 300


def lead_in(text: str, at: int) -> str:
    """Return the last line of text that stands before a position."""
    return text[max(0, at - _NEARBY) : at].rstrip().rpartition("\n")[2]


def is_introduced(text: str, at: int) -> bool:
    """Return whether a colon presents what stands at this position."""
    return lead_in(text, at).rstrip("*_").endswith((":", "："))


def starts_line(text: str, at: int) -> bool:
    return not text[max(0, at - _NEARBY) : at].rpartition("\n")[2].strip()


def stands_apart(text: str, at: int) -> bool:
    """Return whether a position is outside any sentence, and no colon introduces it."""
    before = lead_in(text, at)
    outside = starts_line(text, at) or _SENTENCE_END.search(before) or _TAG_END.search(before)
    return bool(outside) and not is_introduced(text, at)


def is_subject(text: str, end: int) -> bool:
    """Return whether a sentence goes on about the tag that ends here, as in "<think> is a tag"."""
    return _SUBJECT.match(text, end) is not None
