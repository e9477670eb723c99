"""Tagged passages, written by the bot or the operator."""

import re
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy.orm import aliased
from sqlmodel import Session, col, exists, select

from denizen.core.memory import sources
from denizen.core.memory.sources import Author
from denizen.core.search import fulltext, vectors
from denizen.core.search.words import NEGATIONS, terms
from denizen.core.store.prepared import Filter
from denizen.core.store.tables import Entry, Tag, now

# Most stop words change what a sentence claims, or whom it is about. These do not.
_FILLER = re.compile(
    r"\ba (?=\w)|\b(?i:an|the|is|are|am|that|also|just|really|very|still|currently|actually)\b"
)
_SIGNS = re.compile(r"[+#%$€£¥<>=]|(?<=\w)-(?!\w)|(?<!\w)-(?=\d)")
_NEARLY_ALL = 0.75
_LONGEST_TAG = 200
_LATER = aliased(Entry)


@dataclass(frozen=True)
class Passage:
    text: str
    tags: frozenset[str] = frozenset()
    time: datetime = field(default_factory=now)
    details: dict[str, Any] = field(default_factory=dict)
    subject: str | None = None
    """The account that it is about."""
    replaces: int | None = None


def clean_tags(tags: Iterable[str]) -> frozenset[str]:
    return frozenset(filter(None, (tag.strip().casefold()[:_LONGEST_TAG] for tag in tags)))


def insert(session: Session, bot: str, passage: Passage, author: Author) -> Entry:
    """Store a passage. A learned near-duplicate, from the same person and audience, is merged."""
    entry = _near_duplicate(session, bot, passage, author)
    if entry is None:
        entry = Entry(
            bot=bot,
            kind="passage",
            ref=f"p-{uuid.uuid4().hex[:12]}",
            author="self" if author.origin == "learned" else "operator",
            account=author.account,
            name=author.name,
            subject=passage.subject,
            replaces=passage.replaces,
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
        entry.conversation_id = author.conversation_id  # its new words narrow with their room
    entry.details = {**entry.details, **passage.details}
    for tag in passage.tags:
        session.merge(Tag(entry_id=entry.id, tag=tag))
    sources.record(session, entry, passage.text, author)
    sources.record_labels(session, entry, " ".join(passage.tags), author)
    return entry


def set_text(session: Session, entry: Entry, text: str) -> None:
    entry.text = text
    fulltext.remove(session, [entry.id])
    fulltext.add(session, [entry])
    vectors.invalidate(session, entry)


def sources_of(session: Session, passage_ids: Sequence[int]) -> list[int]:
    return sources.cited_by(session, Entry, passage_ids)


def _near_duplicate(session: Session, bot: str, passage: Passage, author: Author) -> Entry | None:
    # The operator's own text is never merged away, nor is a note that could be anyone's.
    if author.origin != "learned" or author.account is None or passage.replaces:
        return None
    text = passage.text
    # Words decide, because embeddings put "the code is 1234" right beside "the code is 4321".
    peers = [
        col(Entry.kind) == "passage",
        col(Entry.scope) == author.scope,
        col(Entry.account) == author.account,
        col(Entry.author) == "self",
        col(Entry.subject) == passage.subject,
        ~exists().where(col(_LATER.replaces) == Entry.id),  # a fact may become true again
    ]
    if not _claim(text):
        return session.exec(
            select(Entry).where(Entry.bot == bot, Entry.text == text, *peers)
        ).first()
    words = fulltext.Words(bot, text, [author.account])
    for entry_id in fulltext.match(session, words, Filter(*peers), limit=10):
        entry = session.get_one(Entry, entry_id)
        if _says_the_same(text, entry.text or ""):
            return entry
    return None


def _claim(text: str) -> list[str]:
    return terms(_FILLER.sub(" ", text))


def _says_the_same(one: str, other: str) -> bool:
    """Tell whether one text only goes on a little from the other.

    A word added inside may change the whole sense.
    """
    shorter, longer = sorted((_claim(one), _claim(other)), key=len)
    extra = longer[len(shorter) :]
    return (
        len(shorter) >= _NEARLY_ALL * len(longer)
        and longer[: len(shorter)] == shorter
        and not any(term in NEGATIONS or term.isdigit() for term in extra)
        and _SIGNS.findall(one) == _SIGNS.findall(other)
    )
