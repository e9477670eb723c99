"""Change who may read a message or a passage."""

from sqlmodel import Session

from denizen.core.memory import erasure
from denizen.core.store.tables import Entry


def set_audience(session: Session, entry: Entry, scope: str) -> None:
    """Give an entry another audience, and have the summaries that hold it made again."""
    entry.scope = scope
    erasure.outdate_summaries(session, [entry])
