"""Read the notes that are about people, and the digests of rooms, under the audience rule."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from denizen.core.audience import Reader
from denizen.core.store.prepared import Rows, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Digest, Entry, Line, Supersession

DUE, KEPT = "due", "kept"
"""The details of a promise: its date, and whether it has been in a prompt since then."""

_HAS_TEXT = col(Entry.text).is_not(None)
_ABOUT = Rows(
    Entry,
    Entry.bot == given("bot"),
    one_of(Entry.subject, given("subjects")),
    col(Entry.subject).is_not(None),
    _HAS_TEXT,
    order=col(Entry.id).desc(),
    most=given("most"),
)


def about(
    session: Session, bot: str, reader: Reader, accounts: Collection[str], most: int
) -> list[Entry]:
    """Return the newest notes on a person that no readable note replaces, oldest first."""
    found = _ABOUT.all(session, reader.on_entries, bot=bot, subjects=accounts, most=2 * most)
    return current(session, reader, found)[:most][::-1]


def current(session: Session, reader: Reader, notes: list[Entry]) -> list[Entry]:
    """Return those of some notes that no readable note replaces."""
    if not notes:
        return []
    later = select(Entry.replaces).where(one_of(Entry.replaces, [note.id for note in notes]))
    later = later.where(col(Entry.replaces).is_not(None), _HAS_TEXT, reader.entries())
    replaced = set(session.exec(later))
    return [note for note in notes if note.id not in replaced]


def latest(session: Session, bot: str, reader: Reader, scope: str, most: int) -> list[Entry]:
    """Return the newest learned notes and digests of one audience, oldest first."""
    query = select(Entry).where(Entry.bot == bot, Entry.scope == scope, Entry.kind == "passage")
    query = query.where(Entry.author == "self", _HAS_TEXT, reader.entries())
    found = session.exec(query.order_by(col(Entry.id).desc()).limit(most))
    return current(session, reader, list(found))[::-1]


def earlier_lines(
    session: Session, bot: str, reader: Reader, accounts: Collection[str], most: int
) -> list[Line]:
    """Return the lines of a person's `human` block that a newer fact replaced, oldest first."""
    heir = aliased(Line)
    updated = select(Supersession.old_id).join(heir, col(heir.id) == Supersession.new_id)
    updated = updated.where(Supersession.old_id == Line.id, col(heir.text) != Line.text)
    query = select(Line).where(Line.home == bot, one_of(Line.subject, accounts))
    query = query.where(Line.label == "human", col(Line.text).is_not(None), reader.lines())
    # What the operator corrected was wrong, and was not true before either.
    query = query.where(updated.where(heir.origin == "learned", reader.lines(heir)).exists())
    return list(session.exec(query.order_by(col(Line.id).desc()).limit(most)))[::-1]


def digests_between(
    session: Session, bot: str, reader: Reader, start: datetime, end: datetime
) -> list[tuple[Digest, Entry]]:
    """Return the readable digests of the days that overlap a span of time, oldest first."""
    query = select(Digest, Entry).join(Entry, col(Entry.id) == Digest.entry_id)
    query = query.where(Digest.bot == bot, col(Digest.done).is_(True), Digest.ends > start)
    query = query.where(Digest.starts < end, _HAS_TEXT, reader.entries())
    return list(session.exec(query.order_by(col(Digest.starts), col(Digest.id))))
