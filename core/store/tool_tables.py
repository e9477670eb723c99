"""The record of tool calls that must not be made twice."""

from typing import Any

from sqlalchemy import JSON, text
from sqlmodel import Field

from denizen.core.store.tables import Row


class ToolCall(Row, table=True):
    """The record of a tool call, written before it runs and kept as long as its turn's trace."""

    __table_args__ = ({"sqlite_autoincrement": True},)
    job_id: int = Field(foreign_key="job.id", index=True)
    trace_id: int | None = Field(
        default=None, foreign_key="trace.turn_id", ondelete="CASCADE", index=True
    )
    tool: str
    state: str
    """`asked` for approval, `approved`, `rejected`, `started`, `sent` to the caller, `done`,
    `failed` or `erased`."""
    arguments: dict[str, Any] = Field(sa_type=JSON)
    digest: str
    """The same for two calls whose arguments are the same once they are validated."""
    result: str = ""
    entries: list[int] = Field(sa_type=JSON)
    lines: list[int] = Field(sa_type=JSON)
    """With `entries`, what was in the prompt, and so may be in the arguments."""
    files: list[dict[str, str]] = Field(
        default_factory=list, sa_type=JSON, sa_column_kwargs={"server_default": text("'[]'")}
    )
    """The files that it returned, which wait here for the turn's post."""
