"""Read the notes that are about people, and the digests of rooms, under the audience rule."""

from collections.abc import Collection
from datetime import datetime
from itertools import chain
from typing import Any

from sqlalchemy.orm import aliased
from sqlmodel import Session, col, exists, select

from denizen.core.audience import Reader
from denizen.core.store.prepared import Prepared, Rows, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Digest, Entry, Line, Supersession, Tag

DUE, KEPT = "due", "kept"
"""The details of a promise: its date, and whether it has been in a prompt since then."""
PROMISE = "promise"
"""The tag of a promise."""
_SEARCHED = 10_000  # of an audience's newest entries, since an imported past may hold no note

_HAS_TEXT = col(Entry.text).is_not(None)
# One account at a time, so that the index gives the order and the newest are all that is read.
_ON_ONE = (Entry.bot == given("bot"), Entry.subject == given("subject"), _HAS_TEXT)
_ABOUT = Rows(Entry, *_ON_ONE, order=col(Entry.id).desc(), most=given("most"))
_PROMISES = Rows(
    Entry, *_ON_ONE, exists().where(col(Tag.entry_id) == Entry.id, col(Tag.tag) == PROMISE)
)
_REPLACED = Prepared(select(Entry.replaces).where(one_of(Entry.replaces, given("ids")), _HAS_TEXT))


def about(
    session: Session, bot: str, reader: Reader, accounts: Collection[str], most: int
) -> list[Entry]:
    """Return the newest notes on a person that no readable note replaces, oldest first."""
    found = _on_each(session, _ABOUT, reader, accounts, bot=bot, most=2 * most)
    return current(session, reader, found[-2 * most :])[-most:]


def current(session: Session, reader: Reader, notes: list[Entry]) -> list[Entry]:
    """Return those of some notes that no readable note replaces."""
    ids = [note.id for note in notes]
    replaced = set(_REPLACED.column(session, reader.on_entries, ids=ids) if ids else ())
    return [note for note in notes if note.id not in replaced]


def promises(session: Session, bot: str, reader: Reader, accounts: Collection[str]) -> list[Entry]:
    """Return the promises to a person that have yet to be brought up, oldest first."""
    found = _on_each(session, _PROMISES, reader, accounts, bot=bot)
    return current(session, reader, [note for note in found if not note.details.get(KEPT)])


def _on_each(
    session: Session,
    query: Rows[Entry],
    reader: Reader,
    accounts: Collection[str],
    **values: object,
) -> list[Entry]:
    """Run a query for each account's notes, and return them all, oldest first."""
    found = (query.all(session, reader.on_entries, subject=key, **values) for key in accounts)
    return sorted(chain.from_iterable(found), key=lambda note: note.id)


def latest(session: Session, bot: str, reader: Reader, scope: str, most: int) -> list[Entry]:
    """Return the newest notes that people told one audience, oldest first."""
    recent = select(Entry.id).where(Entry.bot == bot, Entry.scope == scope)
    recent = recent.order_by(col(Entry.id).desc()).limit(_SEARCHED).correlate(None)
    query = select(Entry).where(col(Entry.id).in_(recent), Entry.kind == "passage", _HAS_TEXT)
    query = query.where(Entry.author == "self", col(Entry.account).is_not(None), reader.entries())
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
    session: Session, bot: str, reader: Reader, start: datetime, end: datetime, most: int
) -> list[tuple[Digest, Entry]]:
    """Return the latest digests of the days and weeks that overlap a span, oldest first."""
    return _digests(session, bot, reader, most, Digest.ends > start, Digest.starts < end)


def days_of_week(session: Session, reader: Reader, week: Digest) -> list[Entry]:
    """Return the digests of the days of one room's week, oldest first."""
    within = [Digest.room == week.room, Digest.ends > week.starts, Digest.ends <= week.ends]
    return _days(_digests(session, week.bot, reader, None, *within))


def latest_days(session: Session, bot: str, reader: Reader, scope: str, most: int) -> list[Entry]:
    """Return the digests of one audience's latest days, oldest first."""
    return _days(_digests(session, bot, reader, most, Entry.scope == scope))


def _days(found: list[tuple[Digest, Entry]]) -> list[Entry]:
    return [entry for period, entry in found if not period.is_week]


def _digests(
    session: Session, bot: str, reader: Reader, most: int | None, *where: Any
) -> list[tuple[Digest, Entry]]:
    query = select(Digest, Entry).join(Entry, col(Entry.id) == Digest.entry_id)
    query = query.where(Digest.bot == bot, col(Digest.done).is_(True), *where)
    query = query.where(_HAS_TEXT, reader.entries())
    latest_first = query.order_by(col(Digest.ends).desc(), col(Digest.id).desc()).limit(most)
    return list(session.exec(latest_first))[::-1]
