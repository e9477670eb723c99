"""Tagged passages, written by the bot or the operator."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, select

from denizen.core.memory.rewriting import Author
from denizen.core.search import fulltext, vectors
from denizen.core.search.words import NEGATIONS, STOP_WORDS, terms
from denizen.core.store.tables import Entry, Source, Tag, now

# Stop words that change what a sentence claims, or whom it is about.
_TELLING = NEGATIONS | {
    *("was", "were", "will", "would", "might", "before", "after", "from", "to", "until"),
    *("i", "my", "you", "your", "he", "his", "she", "her", "they", "their", "we", "our"),
}
_NEARLY_ALL = 0.75


@dataclass(frozen=True)
class Passage:
    text: str
    tags: frozenset[str] = frozenset()
    time: datetime = field(default_factory=now)
    details: dict[str, Any] = field(default_factory=dict)


def clean_tags(tags: Iterable[str]) -> frozenset[str]:
    return frozenset(filter(None, (tag.strip().casefold() for tag in tags)))


def insert(session: Session, bot: str, passage: Passage, author: Author) -> Entry:
    """A near-duplicate from the same person, for the same readers, is merged and not added."""
    entry = _near_duplicate(session, bot, passage.text, author)
    if entry is None:
        entry = Entry(
            bot=bot,
            kind="passage",
            ref=f"p-{uuid.uuid4().hex[:12]}",
            author="self" if author.origin == "learned" else "operator",
            account=author.account,
            text=passage.text,
            scope=author.scope,
            time=passage.time,
            conversation_id=author.conversation_id,
            turn_id=author.turn_id,
        )
        session.add(entry)
        session.flush()
        fulltext.add(session, [entry])
    elif len(_claim(passage.text)) > len(_claim(entry.text or "")):
        set_text(session, entry, passage.text)
    entry.details = {**entry.details, **passage.details}
    for tag in passage.tags:
        session.merge(Tag(entry_id=entry.id, tag=tag))
    for message_id in set(author.sources(passage.text)) - set(sources_of(session, [entry.id])):
        session.add(Source(message_id=message_id, passage_id=entry.id))
    return entry


def set_text(session: Session, entry: Entry, text: str) -> None:
    entry.text = text
    fulltext.remove(session, [entry.id])
    fulltext.add(session, [entry])
    vectors.invalidate(session, entry)


def tags_of(session: Session, entry_ids: Sequence[int]) -> dict[int, list[str]]:
    tags: dict[int, list[str]] = defaultdict(list)
    for row in session.exec(select(Tag).where(col(Tag.entry_id).in_(entry_ids)).order_by(Tag.tag)):
        tags[row.entry_id].append(row.tag)
    return tags


def sources_of(session: Session, passage_ids: Sequence[int]) -> list[int]:
    query = select(Source.message_id).where(col(Source.passage_id).in_(passage_ids))
    return list(session.exec(query))


def _near_duplicate(session: Session, bot: str, text: str, author: Author) -> Entry | None:
    # Words decide, because embeddings put "the code is 1234" right beside "the code is 4321".
    peers = [
        col(Entry.kind) == "passage",
        col(Entry.scope) == author.scope,
        col(Entry.account) == author.account,
        col(Entry.author) == ("self" if author.origin == "learned" else "operator"),
    ]
    for entry_id in fulltext.match(session, bot, text, peers, limit=10):
        entry = session.get_one(Entry, entry_id)
        if _says_the_same(text, entry.text or ""):
            return entry
    return None


def _claim(text: str) -> list[str]:
    return [t for t in terms(text) if t not in STOP_WORDS or t in _TELLING or len(t) == 1]


def _says_the_same(one: str, other: str) -> bool:
    """Whether one has all of the other's words, in order, and adds little and denies nothing."""
    shorter, longer = sorted((_claim(one), _claim(other)), key=len)
    remaining, extra = iter(longer), set(longer) - set(shorter)
    return (
        len(shorter) >= _NEARLY_ALL * len(longer)
        and all(term in remaining for term in shorter)
        and not extra & _TELLING
        and not any(term.isdigit() for term in extra)
    )
