"""Record who wrote each line, whom notes are about, who spent, and how answers were received."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")
TIME = sa.DateTime(timezone=True)
UNLEARNED, HAS_SUBJECT = sa.text("unlearned"), sa.text("subject IS NOT NULL")
UNFINISHED = sa.text("state <> 'done'")

BACKFILL = [
    """UPDATE entry SET unlearned = TRUE WHERE kind = 'message' AND text IS NOT NULL
       AND turn_id IN (SELECT id FROM turn WHERE kind = 'reply')
       AND place > (SELECT learned_through FROM conversation WHERE id = entry.conversation_id)""",
    """UPDATE line SET account = (SELECT account FROM turn WHERE id = line.turn_id)
       WHERE origin = 'learned' AND text IS NOT NULL""",
    """UPDATE line SET name = COALESCE((
           SELECT account.name FROM account JOIN turn ON turn.bot = account.bot
           WHERE turn.id = line.turn_id AND account.key = line.account), '')
       WHERE account IS NOT NULL""",
    """UPDATE entry SET name = COALESCE((
           SELECT name FROM account WHERE bot = entry.bot AND account.key = entry.account), '')
       WHERE kind = 'passage' AND author = 'self' AND account IS NOT NULL""",
    # The first release linked a note to other people's messages by their words alone.
    """UPDATE source SET cited = FALSE
       WHERE (SELECT account FROM entry WHERE id = source.message_id) <> COALESCE(
           (SELECT account FROM line WHERE id = source.line_id),
           (SELECT account FROM entry WHERE id = source.passage_id))""",
    # Bluesky's threads were rooms of their own.
    """UPDATE conversation SET thread = room, room = 'feed',
       key = '["bluesky", "feed", "' || room || '", "public"]'
       WHERE substr(room, 1, 5) = 'at://' AND key = '["bluesky", "' || room || '", null, "public"]'
    """,
    """UPDATE spend SET account = (SELECT account FROM job WHERE id = spend.job_id),
       kind = COALESCE((SELECT kind FROM job WHERE id = spend.job_id), '')""",
]


def upgrade() -> None:
    columns: dict[str, list[sa.Column]] = {  # type: ignore[type-arg]
        "conversation": [sa.Column("room_name", TEXT), sa.Column("parent_room", TEXT)],
        "entry": [
            sa.Column("subject", TEXT),
            sa.Column("replaces", INTEGER),
            sa.Column("unlearned", sa.Boolean, nullable=False, server_default=sa.false()),
        ],
        "line": [
            sa.Column("role", TEXT, nullable=False, server_default="person"),
            sa.Column("account", TEXT),
            sa.Column("name", TEXT, nullable=False, server_default=""),
            sa.Column("said", TIME),
        ],
        "source": [sa.Column("cited", sa.Boolean, nullable=False, server_default=sa.true())],
        "toolcall": [sa.Column("files", sa.JSON, nullable=False, server_default="[]")],
        "spend": [
            sa.Column("account", TEXT),
            sa.Column("kind", TEXT, nullable=False, server_default=""),
        ],
    }
    for table, added in columns.items():
        for column in added:
            op.add_column(table, column)
    for statement in BACKFILL:
        op.execute(statement)
    for outdated in ("learned_through", "unlearned_turns"):
        op.execute(f"ALTER TABLE conversation DROP COLUMN {outdated}")
    # The first migration made its indexes in no fixed order, and between two that look as good,
    # SQLite takes the later. These are made again, so that they win over those that read more.
    for table, name in (("entry", "account"), ("entry", "time"), ("line", "live")):
        op.drop_index(f"ix_{table}_{name}", table)
    for table, name, indexed, where in (
        ("entry", "account", ["bot", "account", "id"], None),
        ("entry", "time", ["bot", "time"], None),
        ("line", "live", ["home", "subject", "scope"], sa.text("text IS NOT NULL AND NOT buried")),
        ("entry", "unlearned", ["bot", "conversation_id"], UNLEARNED),
        ("entry", "subject", ["bot", "subject", "id"], HAS_SUBJECT),
        ("entry", "replaces", ["replaces"], sa.text("replaces IS NOT NULL")),
        ("job", "due", ["state", "due"], UNFINISHED),
        ("job", "account", ["account"], UNFINISHED),
    ):
        op.create_index(
            f"ix_{table}_{name}", table, indexed, sqlite_where=where, postgresql_where=where
        )
    op.drop_index("ix_account_called", "account")
    op.create_index("ix_account_called", "account", ["bot", "called", "name"])
    op.create_index("ix_spend_account", "spend", ["bot", "account", "time"])
    op.create_table(
        "digest",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("bot", TEXT, nullable=False),
        sa.Column("room", TEXT, nullable=False),
        sa.Column("conversation_id", INTEGER, sa.ForeignKey("conversation.id"), nullable=False),
        sa.Column("starts", TIME, nullable=False),
        sa.Column("ends", TIME, nullable=False),
        sa.Column("done", sa.Boolean, nullable=False),
        sa.Column("entry_id", INTEGER, sa.ForeignKey("entry.id"), index=True),
        sa.UniqueConstraint("bot", "room", "starts", "ends", name="uq_digest_period"),
        sa.Index("ix_digest_due", "bot", "done", "ends"),
    )
    op.create_table(
        "signal",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("bot", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("message_id", INTEGER, sa.ForeignKey("entry.id"), index=True),
        sa.Column("job_id", INTEGER, sa.ForeignKey("job.id"), index=True),
        sa.Column("reply_id", INTEGER, sa.ForeignKey("entry.id"), index=True),
        sa.Column("source_id", INTEGER, sa.ForeignKey("entry.id"), index=True),
        sa.Column("account", TEXT),
        sa.Column("value", TEXT, nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Index("ix_signal_kind", "bot", "kind", "time"),
        sa.Index("ix_signal_account", "bot", "account"),
    )
