"""The log of causes, and what traces are made of."""

from datetime import datetime

from sqlmodel import Field

from denizen.core.store.tables import Row, Table, now


class LogEntry(Row, table=True):
    """One line of the log: ids and kinds, never people's text. A trigger refuses any UPDATE."""

    __tablename__ = "happening"
    __table_args__ = ({"sqlite_autoincrement": True},)
    bot: str
    kind: str
    name: str = ""
    """Of the operator's or our choosing: a tool, an event's type, a schedule."""
    cause: int | None = None
    """An earlier line. It is no foreign key, since that line may be forgotten or expire."""
    job_id: int | None = Field(default=None, index=True)
    turn_id: int | None = Field(default=None, index=True)
    row_id: int | None = None
    """In the table that `kind` implies."""
    time: datetime = Field(default_factory=now)


class Piece(Row, table=True):
    """A run of bytes, or a list of other pieces. It is stored once, however many hold it."""

    digest: bytes = Field(unique=True, index=True)
    uses: int
    data: bytes


class Moment(Table, table=True):
    """What a traced turn began from, so that it can be played again."""

    turn_id: int = Field(primary_key=True, foreign_key="trace.turn_id", ondelete="CASCADE")
    version: str
    """Of the bot's file."""
    piece_id: int | None
    """Only a reply has one."""


class Holder(Table, table=True):
    """An index from an entry or line to the few traces that may hold it."""

    __table_args__ = ({"sqlite_with_rowid": False},)
    bucket: int = Field(primary_key=True)
    turn_id: int = Field(
        primary_key=True, foreign_key="trace.turn_id", ondelete="CASCADE", index=True
    )
