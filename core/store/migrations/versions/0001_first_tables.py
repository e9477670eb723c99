"""The tables of the first release."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")  # by bytes, as in SQLite
TIME = sa.DateTime(timezone=True)
LIVE = sa.text("text IS NOT NULL AND NOT buried")

SQLITE = [
    'CREATE VIRTUAL TABLE entry_words USING fts5(words, owners, tokenize="porter ascii")',
    """CREATE TRIGGER happening_is_final BEFORE UPDATE ON happening
       BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END""",
]
POSTGRES = [
    "CREATE TEXT SEARCH DICTIONARY every_stem (TEMPLATE = snowball, LANGUAGE = english)",
    """CREATE FUNCTION stems(terms text[]) RETURNS text[] LANGUAGE sql IMMUTABLE
       RETURN ARRAY(SELECT DISTINCT (ts_lexize('every_stem', term))[1] FROM unnest(terms) term)""",
    "CREATE TABLE entry_words (rowid bigint PRIMARY KEY, words text[] NOT NULL)",
    "CREATE INDEX ix_entry_words ON entry_words USING gin (words) WITH (fastupdate = off)",
    """CREATE FUNCTION refuse_update() RETURNS trigger LANGUAGE plpgsql
       AS $$ BEGIN RAISE 'the log is append-only'; END $$""",
    """CREATE TRIGGER happening_is_final BEFORE UPDATE ON happening
       FOR EACH ROW EXECUTE FUNCTION refuse_update()""",
    "ALTER TABLE vector ALTER data SET STORAGE MAIN",
]


def upgrade() -> None:
    op.create_table(
        "account",
        sa.Column("bot", TEXT, primary_key=True),
        sa.Column("key", TEXT, primary_key=True),
        sa.Column("person", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("called", TEXT, nullable=False),
        sa.Column("timezone", TEXT),
        sa.Column("communities", sa.JSON, nullable=False),
        sa.Column("remember", sa.Boolean, nullable=False),
        sa.Index("ix_account_called", "bot", "called"),
        sa.Index("ix_account_person", "bot", "person", "key"),
    )
    op.create_table(
        "conversation",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("bot", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("platform", TEXT, nullable=False),
        sa.Column("room", TEXT),
        sa.Column("thread", TEXT),
        sa.Column("audience", TEXT, nullable=False),
        sa.Column("scope", TEXT, nullable=False),
        sa.Column("narrowed", sa.Boolean, nullable=False),
        sa.Column("paused", sa.Boolean, nullable=False),
        sa.Column("length", INTEGER, nullable=False),
        sa.Column("learned_through", INTEGER, nullable=False),
        sa.Column("unlearned_turns", INTEGER, nullable=False),
        sa.UniqueConstraint("bot", "key", name="uq_conversation_key"),
        sa.Index("ix_conversation_room", "platform", "room", "audience"),
    )
    op.create_table(
        "happening",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("bot", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("cause", INTEGER),
        sa.Column("job_id", INTEGER, index=True),
        sa.Column("turn_id", INTEGER, index=True),
        sa.Column("row_id", INTEGER),
        sa.Column("time", TIME, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "mood",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("bot", TEXT, nullable=False),
        sa.Column("mood", TEXT, nullable=False),
        sa.Column("intensity", sa.Float, nullable=False),
        sa.Column("time", TIME, nullable=False),
        sa.Column("turn_id", INTEGER),
        sa.Index("ix_mood_order", "bot", "id"),
    )
    op.create_table(
        "piece",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("digest", sa.LargeBinary, nullable=False, unique=True, index=True),
        sa.Column("uses", INTEGER, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "spend",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("bot", TEXT, nullable=False),
        sa.Column("job_id", INTEGER),
        sa.Column("model", TEXT, nullable=False),
        sa.Column("prompt_tokens", INTEGER, nullable=False),
        sa.Column("completion_tokens", INTEGER, nullable=False),
        sa.Column("cached_tokens", INTEGER, nullable=False),
        sa.Column("usd", sa.Float),
        sa.Column("seconds", sa.Float, nullable=False),
        sa.Column("time", TIME, nullable=False),
        sa.Index("ix_spend_day", "bot", "time"),
    )
    op.create_table(
        "state",
        sa.Column("bot", TEXT, primary_key=True),
        sa.Column("key", TEXT, primary_key=True),
        sa.Column("value", sa.JSON, nullable=False),
    )
    op.create_table(
        "entry",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("bot", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("platform", TEXT, nullable=False),
        sa.Column("ref", TEXT, nullable=False),
        sa.Column("author", TEXT, nullable=False),
        sa.Column("account", TEXT),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("text", TEXT),
        sa.Column("scope", TEXT, nullable=False),
        sa.Column("time", TIME, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("conversation_id", INTEGER, sa.ForeignKey("conversation.id")),
        sa.Column("place", INTEGER),
        sa.Column("turn_id", INTEGER, index=True),
        sa.UniqueConstraint("bot", "ref", "platform", name="uq_entry_ref"),
        sa.Index("ix_entry_account", "bot", "account", "id"),
        sa.Index("ix_entry_place", "conversation_id", "place"),
        sa.Index("ix_entry_scope", "bot", "scope"),
        sa.Index("ix_entry_time", "bot", "time"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "job",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("bot", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("lane", TEXT, nullable=False),
        sa.Column("via", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("room", TEXT, nullable=False),
        sa.Column("account", TEXT),
        sa.Column("conversation_id", INTEGER, sa.ForeignKey("conversation.id")),
        sa.Column("payload", sa.JSON, nullable=False),
        sa.Column("created", TIME, nullable=False),
        sa.Column("due", TIME, nullable=False),
        sa.Column("attempts", INTEGER, nullable=False),
        sa.Column("failures", INTEGER, nullable=False),
        sa.Column("reason", TEXT),
        sa.UniqueConstraint("key", "bot", name="uq_job_key"),
        sa.Index("ix_job_lane", "state", "lane", "id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "line",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("home", TEXT, nullable=False),
        sa.Column("label", TEXT, nullable=False),
        sa.Column("subject", TEXT, nullable=False),
        sa.Column("heading", sa.Boolean, nullable=False),
        sa.Column("text", TEXT),
        sa.Column("position", sa.Float, nullable=False),
        sa.Column("scope", TEXT, nullable=False),
        sa.Column("origin", TEXT, nullable=False),
        sa.Column("buried", sa.Boolean, nullable=False),
        sa.Column("created", TIME, nullable=False),
        sa.Column("conversation_id", INTEGER, sa.ForeignKey("conversation.id"), index=True),
        sa.Column("turn_id", INTEGER, index=True),
        sa.Index("ix_line_block", "home", "subject", "label"),
        sa.Index(
            "ix_line_live", "home", "subject", "scope", sqlite_where=LIVE, postgresql_where=LIVE
        ),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "summary",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column(
            "conversation_id", INTEGER, sa.ForeignKey("conversation.id"), nullable=False, index=True
        ),
        sa.Column("first", INTEGER, nullable=False),
        sa.Column("last", INTEGER, nullable=False),
        sa.Column("text", TEXT),
    )
    op.create_table(
        "event",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("bot", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("sender", TEXT, nullable=False),
        sa.Column("via", TEXT, nullable=False),
        sa.Column("entry_id", INTEGER, sa.ForeignKey("entry.id"), index=True),
        sa.Column("job_id", INTEGER, sa.ForeignKey("job.id"), index=True),
        sa.Column("depth", INTEGER, nullable=False),
        sa.Column("origin", INTEGER, index=True),
        sa.Column("line_id", INTEGER),
        sa.Column("collector", TEXT, nullable=False),
        sa.Column("collected_by", INTEGER),
        sa.Column("awaited", sa.Boolean, nullable=False),
        sa.Column("answer_id", INTEGER, sa.ForeignKey("entry.id")),
        sa.UniqueConstraint("key", "bot", "collector", name="uq_event_key"),
        sa.Index("ix_event_waiting", "bot", "collected_by", "name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "outbox",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("bot", TEXT, nullable=False),
        sa.Column("job_id", INTEGER, sa.ForeignKey("job.id"), nullable=False, index=True),
        sa.Column("turn_id", INTEGER, index=True),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("platform", TEXT, nullable=False),
        sa.Column("text", TEXT),
        sa.Column("created", TIME, nullable=False),
        sa.Column("maybe_sent", sa.Boolean, nullable=False),
        sa.Column("receipt_id", TEXT),
        sa.Column("receipt", sa.JSON, nullable=False),
        sa.Index("ix_outbox_receipt", "bot", "receipt_id"),
    )
    op.create_table(
        "reminder",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("bot", TEXT, nullable=False),
        sa.Column("via", TEXT, nullable=False),
        sa.Column("entry_id", INTEGER, sa.ForeignKey("entry.id"), nullable=False),
        sa.Column("due", TIME, nullable=False),
        sa.Column("depth", INTEGER, nullable=False),
        sa.Column("turn_id", INTEGER, nullable=False),
        sa.Index("ix_reminder_due", "bot", "due"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "source",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("message_id", INTEGER, sa.ForeignKey("entry.id"), nullable=False, index=True),
        sa.Column("line_id", INTEGER, sa.ForeignKey("line.id"), index=True),
        sa.Column("passage_id", INTEGER, sa.ForeignKey("entry.id"), index=True),
    )
    op.create_table(
        "supersession",
        sa.Column("old_id", INTEGER, sa.ForeignKey("line.id"), primary_key=True),
        sa.Column("new_id", INTEGER, sa.ForeignKey("line.id"), primary_key=True, index=True),
    )
    op.create_table(
        "tag",
        sa.Column("entry_id", INTEGER, sa.ForeignKey("entry.id"), primary_key=True),
        sa.Column("tag", TEXT, primary_key=True, index=True),
    )
    op.create_table(
        "turn",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("bot", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("job_id", INTEGER, sa.ForeignKey("job.id"), nullable=False),
        sa.Column("conversation_id", INTEGER, sa.ForeignKey("conversation.id")),
        sa.Column("account", TEXT),
        sa.Column("from_bot", sa.Boolean, nullable=False),
        sa.Column("time", TIME, nullable=False),
        sa.Index("ix_turn_account", "bot", "account", "time"),
        sa.Index("ix_turn_place", "conversation_id", "account", "time"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "vector",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("bot", TEXT, nullable=False),
        sa.Column("space", TEXT, nullable=False),
        sa.Column("entry_id", INTEGER, sa.ForeignKey("entry.id"), nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint("entry_id", "space", name="uq_vector_entry"),
        sa.Index("ix_vector_order", "bot", "space", "id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "trace",
        sa.Column("turn_id", INTEGER, sa.ForeignKey("turn.id"), primary_key=True),
        sa.Column("requests", sa.JSON, nullable=False),
        sa.Column("entries", sa.JSON, nullable=False),
        sa.Column("lines", sa.JSON, nullable=False),
    )
    op.create_table(
        "holder",
        sa.Column("bucket", INTEGER, primary_key=True),
        sa.Column(
            "turn_id",
            INTEGER,
            sa.ForeignKey("trace.turn_id", ondelete="CASCADE"),
            primary_key=True,
            index=True,
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "moment",
        sa.Column(
            "turn_id", INTEGER, sa.ForeignKey("trace.turn_id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("version", TEXT, nullable=False),
        sa.Column("piece_id", INTEGER),
    )
    op.create_table(
        "toolcall",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("job_id", INTEGER, sa.ForeignKey("job.id"), nullable=False, index=True),
        sa.Column(
            "trace_id", INTEGER, sa.ForeignKey("trace.turn_id", ondelete="CASCADE"), index=True
        ),
        sa.Column("tool", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("arguments", sa.JSON, nullable=False),
        sa.Column("digest", TEXT, nullable=False),
        sa.Column("result", TEXT, nullable=False),
        sa.Column("entries", sa.JSON, nullable=False),
        sa.Column("lines", sa.JSON, nullable=False),
        sqlite_autoincrement=True,
    )
    for statement in SQLITE if op.get_bind().dialect.name == "sqlite" else POSTGRES:
        op.execute(statement)
    op.execute(f"""INSERT INTO state VALUES ('', 'store-id', '"{uuid.uuid4().hex}"')""")
