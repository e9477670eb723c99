"""Copy every row from one store to another: SQLite to Postgres, or back."""

from contextlib import closing

from sqlalchemy import Connection, FromClause, delete, func, insert, select
from sqlmodel import Session, col

from denizen.core.base.errors import OperatorError
from denizen.core.base.progress import progress
from denizen.core.search import fulltext
from denizen.core.store import state
from denizen.core.store.backend import is_postgres
from denizen.core.store.database import Database
from denizen.core.store.sqlite import FILE_NAME
from denizen.core.store.tables import Entry, Job, Line, Table

_AT_ONCE = 2000


def require_moved(db: Database) -> None:
    """Raise if Postgres is empty while the memory is still in SQLite.

    Any message in Postgres would stand in the way of the move.
    """
    if db.is_shared and (db.folder / FILE_NAME).exists():
        with db.backend.explained(), Session(db.backend.reading) as session:
            if _is_unused(session):
                raise OperatorError(
                    f"{db.folder / FILE_NAME}: the bots' memory is still here, and Postgres is "
                    "empty; run `denizen migrate`, or move that file away"
                )


def _is_unused(session: Session) -> bool:
    """Tell whether nothing has ever been said to the store's bots."""
    said = select(col(Entry.id)).where(col(Entry.kind) != "file")
    return not any(session.scalar(rows.limit(1)) for rows in (said, select(col(Job.id))))


def fingerprint(session: Session) -> list[object]:
    """Return values that tell which store this is, and how far it has come."""
    return [
        state.store_id(session),
        *(session.scalar(func.max(one.id)) for one in (Entry, Job, Line)),
    ]


def copy(session: Session, source: Database, target: Database) -> int:
    """Copy one snapshot of `source` in one transaction of `target`, and count the rows."""
    if not _is_unused(session):
        raise OperatorError(f"{target.backend.name}: it is in use; name an empty database")
    writing, tables = session.connection(), Table.metadata.sorted_tables
    if is_postgres(writing):
        from denizen.core.store.postgres import allow_pauses

        allow_pauses(writing)
    writing.exec_driver_sql("DELETE FROM entry_words")
    for table in reversed(tables):  # opening a bot has stored the lines of its file
        writing.execute(delete(table))
    with source.backend.explained(), closing(source.backend.reading.connect()) as reading:
        sizes = {table: _count(reading, table) for table in tables}
        with progress(f"Copying to {target.backend.name}", sum(sizes.values())) as advance:
            for table in tables:
                in_order = select(table).order_by(*table.primary_key)
                for rows in reading.execute(
                    in_order.execution_options(yield_per=_AT_ONCE)
                ).partitions():
                    with target.backend.explained():
                        writing.execute(insert(table), [row._asdict() for row in rows])
                        fulltext.add(session, rows if table.name == "entry" else [])
                    advance(len(rows))
        last = source.backend.last_ids(reading)
    if wrong := [table.name for table in tables if _count(writing, table) != sizes[table]]:
        raise OperatorError(f"the copy of {wrong[0]} is not whole, so nothing was kept; try again")
    for table in (table for table in tables if "id" in table.c and sizes[table]):
        last[table.name] = max(last.get(table.name, 0), writing.scalar(func.max(table.c.id)))
    target.backend.resume_ids(writing, last)
    if is_postgres(writing):
        writing.exec_driver_sql("ANALYZE")
    return sum(sizes.values())


def _count(connection: Connection, table: FromClause) -> int:
    return connection.scalar(select(func.count()).select_from(table)) or 0
