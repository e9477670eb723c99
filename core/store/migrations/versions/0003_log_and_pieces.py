"""The log of causes, and traces as trees of pieces."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute("DELETE FROM trace")  # they did not keep the bytes that were sent
    op.drop_table("part")
    op.create_table(
        "happening",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("bot", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("cause", sa.Integer()),
        sa.Column("job_id", sa.Integer(), index=True),
        sa.Column("turn_id", sa.Integer(), index=True),
        sa.Column("row_id", sa.Integer()),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sqlite_autoincrement=True,
    )
    op.execute(
        "CREATE TRIGGER happening_is_final BEFORE UPDATE ON happening "
        "BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END"
    )
    op.create_table(
        "piece",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("digest", sa.LargeBinary(), nullable=False, unique=True, index=True),
        sa.Column("uses", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "moment",
        sa.Column("turn_id", sa.Integer(), _its_trace(), primary_key=True),
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("piece_id", sa.Integer()),
    )
    op.create_table(
        "holder",
        sa.Column("bucket", sa.Integer(), primary_key=True),
        sa.Column("turn_id", sa.Integer(), _its_trace(), primary_key=True, index=True),
        sqlite_with_rowid=False,
    )


def _its_trace() -> sa.ForeignKey:
    return sa.ForeignKey("trace.turn_id", ondelete="CASCADE")
