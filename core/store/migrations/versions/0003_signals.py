"""Record how messages were answered, and how the answers were received."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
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
