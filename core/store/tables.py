"""Every table. A change here needs a migration beside it, and a test compares the two.

Erased rows stay, with `text` set to NULL, so that nothing older or redelivered comes back.
"""

from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any

import sqlalchemy
from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Dialect,
    Index,
    Integer,
    TextClause,
    TypeDecorator,
    UniqueConstraint,
    text,
)
from sqlalchemy.orm import registry
from sqlmodel import AutoString, Field, SQLModel

from denizen.core.base.via import Via


def now() -> datetime:
    return datetime.now(UTC)


class Table(SQLModel, registry=registry()):
    """The base of every table. Its registry is apart from that of a program that embeds Denizen."""

    @classmethod
    def __table_cls__(cls, *parts: Any, **options: Any) -> sqlalchemy.Table:
        """Make the table with 64-bit integers, so that Postgres matches SQLite."""
        for part in parts:
            if isinstance(part, Column) and isinstance(part.type, Integer):
                part.type = BigInteger().with_variant(Integer(), "sqlite")
        return sqlalchemy.Table(*parts, **options)

    if not TYPE_CHECKING:

        def __init__(self, **values):
            """Set the fields directly. SQLModel's constructor takes about a millisecond a row."""
            fixed, factories = _defaults(type(self))
            self.__dict__.update(fixed, **{name: make() for name, make in factories.items()})
            self.__dict__.update(values)


@cache
def _defaults(table: type[Table]) -> tuple[dict[str, Any], dict[str, Any]]:
    optional = {name: one for name, one in table.model_fields.items() if not one.is_required()}
    factories = {name: one.default_factory for name, one in optional.items() if one.default_factory}
    return {name: one.default for name, one in optional.items()}, factories


class ViaColumn(TypeDecorator[Via]):
    impl = AutoString
    cache_ok = True

    def process_result_value(self, value: str | None, dialect: Dialect) -> Via | None:
        return None if value is None else Via(value)


class Row(Table):
    id: int = Field(default=None, primary_key=True)


# Ids are used as watermarks and in other processes, so SQLite must never hand one out twice.
_NO_REUSE = {"sqlite_autoincrement": True}
LIVE = text("text IS NOT NULL AND NOT buried")
UNLEARNED = text("unlearned")
# Not `state = 'waiting'`: SQLite would then plan each query that binds a state anew, at every run.
UNFINISHED = text("state <> 'done'")


def _added(default: str | bool) -> Any:
    """Declare a column that a migration added, and so gave a default for the rows before it."""
    stored = sqlalchemy.literal(default) if isinstance(default, bool) else text(f"'{default}'")
    return Field(default=default, sa_column_kwargs={"server_default": stored})


def _partial_index(name: str, *columns: str, where: TextClause) -> Index:
    return Index(name, *columns, sqlite_where=where, postgresql_where=where)


class Account(Table, table=True):
    __table_args__ = (
        Index("ix_account_called", "bot", "called", "name"),
        Index("ix_account_person", "bot", "person", "key"),
    )
    bot: str = Field(primary_key=True)
    key: str = Field(primary_key=True)
    person: str
    """The same for accounts that are linked."""
    name: str = ""
    called: str = ""
    """The first term of the name, by which search finds the people whom a query names."""
    timezone: str | None = None
    communities: list[str] = Field(default_factory=list, sa_type=JSON)
    remember: bool = True


class Conversation(Row, table=True):
    __table_args__ = (
        UniqueConstraint("bot", "key", name="uq_conversation_key"),
        Index("ix_conversation_room", "platform", "room", "audience"),
    )
    bot: str
    key: str
    platform: str
    room: str | None
    room_name: str | None = None
    """What people call the room, as last heard."""
    parent_room: str | None = None
    """The room whose settings hold here, if this one has none of its own."""
    thread: str | None
    audience: str
    scope: str
    narrowed: bool = False
    """The room has fewer readers now: `scope` is theirs, and no new message joins."""
    paused: bool = False
    length: int = 0


class Entry(Row, table=True):
    """A message in history, or a passage in the archive."""

    __table_args__ = (
        UniqueConstraint("bot", "ref", "platform", name="uq_entry_ref"),
        Index("ix_entry_place", "conversation_id", "place"),
        Index("ix_entry_account", "bot", "account", "id"),
        Index("ix_entry_scope", "bot", "scope"),
        Index("ix_entry_time", "bot", "time"),
        _partial_index("ix_entry_unlearned", "bot", "conversation_id", where=UNLEARNED),
        _partial_index(
            "ix_entry_subject", "bot", "subject", "id", where=text("subject IS NOT NULL")
        ),
        _partial_index("ix_entry_replaces", "replaces", where=text("replaces IS NOT NULL")),
        _NO_REUSE,
    )
    bot: str
    kind: str
    """`message` or `passage`."""
    platform: str = ""
    ref: str
    """The id that people see: the platform's, for a message."""
    author: str
    """`person`, `bot`, `self` or `operator`."""
    account: str | None = None
    """Who said a message, or told a note; for a reply, whom it was for."""
    name: str = ""
    text: str | None
    scope: str
    time: datetime
    details: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    conversation_id: int | None = Field(default=None, foreign_key="conversation.id")
    place: int | None = None
    """A message's number in its conversation."""
    turn_id: int | None = Field(default=None, index=True)
    subject: str | None = None
    """The account that a note is about."""
    replaces: int | None = None
    """The earlier note that this one brings up to date."""
    unlearned: bool = _added(False)
    """Whether a message waits for the learning pass."""


class Tag(Table, table=True):
    entry_id: int = Field(primary_key=True, foreign_key="entry.id")
    tag: str = Field(primary_key=True, index=True)


class Vector(Row, table=True):
    __table_args__ = (
        UniqueConstraint("entry_id", "space", name="uq_vector_entry"),
        Index("ix_vector_order", "bot", "space", "id"),
        _NO_REUSE,
    )
    bot: str
    space: str
    """Names the embedder, so that vectors of two are never compared."""
    entry_id: int = Field(foreign_key="entry.id")
    data: bytes


class Line(Row, table=True):
    """One line of a block. An edit adds lines that supersede others, and changes none."""

    __table_args__ = (
        Index("ix_line_block", "home", "subject", "label"),
        _partial_index("ix_line_live", "home", "subject", "scope", where=LIVE),
        _NO_REUSE,
    )
    home: str
    """The bot's name, or empty in a block that several bots share."""
    label: str
    subject: str = ""
    """The account, in a block that is kept for each person."""
    heading: bool = False
    """The description of a block that the bot created, which exists for whoever can read this."""
    text: str | None
    position: float
    scope: str
    origin: str
    """`file`, `operator` or `learned`."""
    role: str = _added("person")
    """On whose word a learned line was written: `operator`, `staff`, `person`, or the `bot`'s."""
    account: str | None = None
    name: str = _added("")
    """With `account`, who told a learned line."""
    said: datetime | None = None
    """When it was told, which may be long before it was learned."""
    buried: bool = False
    """Superseded for all who can read it, so no turn need look at it. False is always safe."""
    created: datetime = Field(default_factory=now)
    conversation_id: int | None = Field(default=None, foreign_key="conversation.id", index=True)
    turn_id: int | None = Field(default=None, index=True)

    @property
    def told_at(self) -> datetime:
        return self.said or self.created

    @property
    def is_operators(self) -> bool:
        """Tell whether the operator wrote it: in a file, by a command, or in an owner's turn."""
        return self.origin != "learned" or self.role == "operator"


class Supersession(Table, table=True):
    old_id: int = Field(primary_key=True, foreign_key="line.id")
    new_id: int = Field(primary_key=True, foreign_key="line.id", index=True)


class Source(Row, table=True):
    """A message that a line or a passage came from, or that a reply (`passage_id`) repeats."""

    message_id: int = Field(foreign_key="entry.id", index=True)
    line_id: int | None = Field(default=None, foreign_key="line.id", index=True)
    passage_id: int | None = Field(default=None, foreign_key="entry.id", index=True)
    cited: bool = _added(True)
    """False for a message that the writer was only shown, and may have drawn on."""


class Digest(Row, table=True):
    """One day or week of one room. Its text is a passage, which is made when that has ended."""

    __table_args__ = (
        UniqueConstraint("bot", "room", "starts", "ends", name="uq_digest_period"),
        Index("ix_digest_due", "bot", "done", "ends"),
    )
    bot: str
    room: str
    """The key that the room's conversations share."""
    conversation_id: int = Field(foreign_key="conversation.id")
    """Any one of those conversations."""
    starts: datetime
    ends: datetime
    done: bool = False
    entry_id: int | None = Field(default=None, foreign_key="entry.id", index=True)

    @property
    def is_week(self) -> bool:
        return (self.ends - self.starts).days > 1


class Mood(Row, table=True):
    __table_args__ = (Index("ix_mood_order", "bot", "id"),)
    bot: str
    mood: str
    intensity: float
    time: datetime
    turn_id: int | None = None


class Summary(Row, table=True):
    """The summary of one span of raw messages. With no text, it waits to be made."""

    conversation_id: int = Field(foreign_key="conversation.id", index=True)
    first: int
    last: int
    text: str | None = None


class Job(Row, table=True):
    """A piece of work. The jobs of one lane run in order, one at a time."""

    __table_args__ = (
        # In this order, so that SQLite never goes through all of a bot's jobs for a few waiting.
        UniqueConstraint("key", "bot", name="uq_job_key"),
        Index("ix_job_lane", "state", "lane", "id"),
        _partial_index("ix_job_due", "state", "due", where=UNFINISHED),
        _partial_index("ix_job_account", "account", where=UNFINISHED),
        _NO_REUSE,
    )
    bot: str
    kind: str
    key: str
    lane: str
    via: Via = Field(sa_type=ViaColumn)
    """The surface that it came in by, so that only a process which has that surface takes it."""
    state: str = "waiting"
    """`waiting`, `held`, `parked` or `done`."""
    room: str = ""
    account: str | None = None
    conversation_id: int | None = Field(default=None, foreign_key="conversation.id")
    payload: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    created: datetime = Field(default_factory=now)
    due: datetime = Field(default_factory=now)
    attempts: int = 0
    failures: int = 0
    """Attempts that failed for a reason other than an outage."""
    reason: str | None = None


class Turn(Row, table=True):
    __table_args__ = (
        Index("ix_turn_account", "bot", "account", "time"),
        Index("ix_turn_place", "conversation_id", "account", "time"),
        _NO_REUSE,
    )
    bot: str
    kind: str
    """`reply`, `sleep` or `fold`."""
    job_id: int = Field(foreign_key="job.id")
    conversation_id: int | None = Field(default=None, foreign_key="conversation.id")
    account: str | None = None
    from_bot: bool = False
    time: datetime = Field(default_factory=now)


class Trace(Table, table=True):
    """A turn's model requests, by their pieces, and the rows whose text they hold."""

    turn_id: int = Field(primary_key=True, foreign_key="turn.id")
    requests: list[dict[str, Any]] = Field(sa_type=JSON)
    entries: list[int] = Field(sa_type=JSON)
    lines: list[int] = Field(sa_type=JSON)


class Spend(Row, table=True):
    """One model call. Written at once, so that a turn that fails is still paid for."""

    __table_args__ = (
        Index("ix_spend_day", "bot", "time"),
        Index("ix_spend_account", "bot", "account", "time"),
    )
    bot: str
    job_id: int | None = None
    account: str | None = None
    """Who caused it."""
    kind: str = _added("")
    """What it was for, such as its job's kind."""
    model: str
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    usd: float | None
    seconds: float
    time: datetime = Field(default_factory=now)


class Outgoing(Row, table=True):
    """The outbox: one post, from the commit that fixed its key until long after it was sent."""

    __tablename__ = "outbox"
    __table_args__ = (Index("ix_outbox_receipt", "bot", "receipt_id"),)
    bot: str
    job_id: int = Field(foreign_key="job.id", index=True)
    turn_id: int | None = Field(default=None, index=True)
    key: str
    platform: str
    text: str | None
    """Cleared once it is sent; history has the reply."""
    created: datetime = Field(default_factory=now)
    maybe_sent: bool = False
    receipt_id: str | None = None
    receipt: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)


class State(Table, table=True):
    """A small named value, such as a cursor, a session or a switch."""

    bot: str = Field(primary_key=True)
    key: str = Field(primary_key=True)
    value: Any = Field(sa_type=JSON)
