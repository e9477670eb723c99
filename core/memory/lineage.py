"""How forgetting follows a message into the events that came of it, from bot to bot."""

from collections.abc import Iterable

from sqlmodel import Session, col, select

from denizen.core.store.database import batches
from denizen.core.store.tables import Entry, Source


def with_events(session: Session, entry_ids: Iterable[int]) -> set[int]:
    """These entries, and every event that came of them, however many steps away."""
    found = set(entry_ids)
    newest = set(found)
    derived = select(Entry.id).join(Source, col(Source.passage_id) == Entry.id)
    derived = derived.where(Entry.author == "event")
    while newest:
        steps = (derived.where(col(Source.message_id).in_(ids)) for ids in batches(newest))
        newest = {key for step in steps for key in session.exec(step)} - found
        found |= newest
    return found
