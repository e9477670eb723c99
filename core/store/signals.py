"""Signals: the facts that tell how a message was answered, and how the answer was received.

A signal holds ids and a kind, never text. It is read through its message, so it has that
message's audience, and it is deleted with any row that it names.
"""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Index
from sqlmodel import Field, Session, col, delete

from denizen.core.store.sql import one_of
from denizen.core.store.tables import Row, now

LIKED, DISLIKED, CORRECTED = "liked", "disliked", "corrected"
UNANSWERED, SILENT, PASSED_OVER, OUTDATED = "unanswered", "silent", "passed_over", "outdated"
HANDLED, ANSWERED, EDITED = "handled", "answered", "edited"
"""What the operator did: dealt with a message, gave its right answer, or edited a passage."""


class Signal(Row, table=True):
    __table_args__ = (
        Index("ix_signal_kind", "bot", "kind", "time"),
        Index("ix_signal_account", "bot", "account"),
    )
    bot: str
    kind: str
    message_id: int | None = Field(default=None, foreign_key="entry.id", index=True)
    """The message that was answered, or was not."""
    job_id: int | None = Field(default=None, foreign_key="job.id", index=True)
    """In its place, the job of a parked message, which is not in the history."""
    reply_id: int | None = Field(default=None, foreign_key="entry.id", index=True)
    source_id: int | None = Field(default=None, foreign_key="entry.id", index=True)
    """The message in which staff corrected the bot, or the passage that the operator wrote."""
    account: str | None = None
    """Who gave it."""
    value: str = ""
    """The emoji of a reaction, or `rating`."""
    time: datetime = Field(default_factory=now)


def erase(session: Session, entry_ids: Collection[int]) -> None:
    """Delete the signals that name any of these entries."""
    for column in (Signal.message_id, Signal.reply_id, Signal.source_id):
        session.exec(delete(Signal).where(one_of(column, entry_ids)))


def forget(session: Session, bot: str, accounts: Collection[str]) -> None:
    """Delete the signals that these accounts gave."""
    session.exec(delete(Signal).where(col(Signal.bot) == bot, one_of(Signal.account, accounts)))
