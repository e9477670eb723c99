"""Events and reminders. Their text is in an entry, where forgetting and the audience rule reach."""

from datetime import datetime

from sqlalchemy import Index, UniqueConstraint
from sqlmodel import Field

from denizen.core.base.via import Via
from denizen.core.store.tables import Row, ViaColumn


class Event(Row, table=True):
    """One occasion for one bot to act. It has a job, or else it waits for a schedule."""

    __table_args__ = (
        UniqueConstraint("key", "bot", "collector", name="uq_event_key"),
        Index("ix_event_waiting", "bot", "collected_by", "name"),
        {"sqlite_autoincrement": True},
    )
    bot: str
    key: str
    kind: str
    """`event`, `schedule`, `reminder`, `question` or `answer`."""
    name: str = ""
    """The event's type, or the schedule's name."""
    sender: str = ""
    via: Via = Field(sa_type=ViaColumn)
    """As on a job, so that what a simulation began stays in it."""
    entry_id: int | None = Field(default=None, foreign_key="entry.id", index=True)
    job_id: int | None = Field(default=None, foreign_key="job.id", index=True)
    depth: int = 0
    origin: int | None = Field(default=None, index=True)
    """The job with which its chain began."""
    line_id: int | None = None
    """In the log."""
    collector: str = ""
    """The schedule that it waits for."""
    collected_by: int | None = None
    """A turn."""
    awaited: bool = False
    """The turn that asked this question is waiting for the answer."""
    answer_id: int | None = Field(default=None, foreign_key="entry.id")


class Reminder(Row, table=True):
    """A pending reminder. It is deleted when it is cancelled or falls due for the last time."""

    __table_args__ = (Index("ix_reminder_due", "bot", "due"), {"sqlite_autoincrement": True})
    bot: str
    via: Via = Field(sa_type=ViaColumn)
    entry_id: int = Field(foreign_key="entry.id")
    due: datetime
    depth: int
    turn_id: int
