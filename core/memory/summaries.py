"""Summaries of a conversation's older spans, each made once from its raw messages."""

import re
from collections.abc import Callable, Sequence

from sqlmodel import Session, col

from denizen.core.store.prepared import Rows, given
from denizen.core.store.tables import Summary

SECTIONS = ("People", "Facts", "Open promises", "Decisions")
MOST_SPANS = 24
_HEADING = re.compile(rf"^[#*\s]*((?a:{'|'.join(SECTIONS)}))[*\s]*(?::[*\s]*(.*))?$", re.IGNORECASE)
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")
_NOTHING = re.compile(r"^\W*+(none|nothing|n/?a)?\W*+$", re.IGNORECASE)

_NEWEST = Rows(
    Summary,
    Summary.conversation_id == given("conversation"),
    order=col(Summary.last).desc(),
    most=MOST_SPANS,
)

Sections = dict[str, list[str]]


def newest(session: Session, conversation_id: int) -> list[Summary]:
    """Return a conversation's latest summaries, newest first.

    Older spans are no longer shown, but their messages are still searched.
    """
    return _NEWEST.all(session, conversation=conversation_id)


def parse(text: str) -> Sections:
    """Read a model's summary leniently. With no headings at all, its lines are facts."""
    lines = text.splitlines()
    sections: Sections = {name: [] for name in SECTIONS}
    current = None if any(map(_HEADING.match, lines)) else "Facts"
    for line in lines:
        if heading := _HEADING.match(line):
            current, line = heading[1].capitalize(), heading[2] or ""
        item = _BULLET.sub("", line).strip()
        if current and not _NOTHING.match(item) and item not in sections[current]:
            sections[current].append(item)
    return sections


def render(sections: Sections) -> str:
    return "\n".join(
        "\n".join([f"{name}:", *(f"- {item}" for item in sections[name])])
        for name in SECTIONS
        if sections[name]
    )


def combine(summaries: Sequence[Summary], budget: int, tokens: Callable[[str], int]) -> str:
    """Join spans section by section. When short of room, old facts go before old promises."""
    items = [
        (age / (3 if name in ("Open promises", "Decisions") else 1), age, index, name, item)
        for age, summary in enumerate(summaries, start=1)
        for name, section in parse(summary.text or "").items()
        for index, item in enumerate(section)
    ]
    kept: dict[tuple[str, str], tuple[int, int]] = {}
    budget -= tokens(":\n".join(SECTIONS))
    for _, age, index, name, item in sorted(items):
        if (name, item) not in kept and (size := tokens(item) + 2) <= budget:
            kept[name, item] = (-age, index)
            budget -= size
    oldest_first = sorted(kept, key=kept.__getitem__)
    return render({name: [item for at, item in oldest_first if at == name] for name in SECTIONS})
