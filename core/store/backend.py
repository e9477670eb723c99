"""What the store needs of SQLite or Postgres."""

import json
from contextlib import AbstractContextManager
from typing import Any, Protocol

from sqlalchemy import Connection, Engine

from denizen.core.base.errors import OperatorError

ENGINE_OPTIONS: dict[str, Any] = {
    "json_serializer": json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode,
    "hide_parameters": True,  # they are people's text, and errors are logged
    "query_cache_size": 1500,
}


class StoreError(OperatorError):
    """The database cannot be used until the operator acts. No work is lost meanwhile."""


class Locks(Protocol):
    """Named locks among the processes on one store. A process that dies loses its own."""

    def take(self, name: str, *, shared: bool = False) -> bool:
        """Take a lock without waiting, and tell whether this process now holds it.

        Taking it twice is the same as taking it once.
        """

    def holds(self, name: str) -> bool:
        """Tell whether this process still holds a lock. It is cheap, so ask just before acting."""

    def release(self, name: str) -> None: ...

    def close(self) -> None: ...


class Backend(Protocol):
    name: str
    """For messages; it holds no password."""
    reading: Engine
    """Each transaction sees one snapshot."""
    writing: Engine
    """Transactions run one at a time, in all processes, so ids are committed in order."""

    @property
    def locks(self) -> Locks: ...

    def prepare(self) -> None:
        """Make or upgrade the tables."""

    def explained(self) -> AbstractContextManager[None]:
        """Turn the errors that an operator can mend into a `StoreError` with advice."""

    def scrub(self) -> None:
        """Drop the bytes of erased rows."""

    def last_ids(self, connection: Connection) -> dict[str, int]:
        """Return the highest id that each table has ever given out."""

    def resume_ids(self, connection: Connection, last: dict[str, int]) -> None: ...


def is_postgres(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"
