"""Statements that every turn runs, compiled once and run on the driver's own cursor.

A turn takes about seventy, and SQLAlchemy spends ten times as long on building, looking up and
wrapping a small one as the database does on running it. Code off that path uses the ORM as usual.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Generic, TypeVar

from sqlalchemy import BindParameter, ColumnElement, Dialect, and_, bindparam, insert, select, true
from sqlalchemy.orm import class_mapper, make_transient_to_detached
from sqlalchemy.orm.util import identity_key
from sqlalchemy.sql.util import find_tables
from sqlalchemy.sql.visitors import replacement_traverse
from sqlmodel import Session

from denizen.core.store.tables import Entry, Job, Line, Mood, Table
from denizen.core.store.tool_tables import ToolCall

T = TypeVar("T", bound=Table)
Clauses = tuple[ColumnElement[bool], ...]


def given(name: str) -> BindParameter[Any]:
    """Return a parameter whose value is given by name when the statement is run."""
    return bindparam(name)


class Filter:
    """SQL conditions with values for their parameters. It is quick if they are constants."""

    def __init__(self, *clauses: Any, **values: object) -> None:
        self.clauses: Clauses = clauses
        self.values = values

    def __and__(self, other: "Filter") -> "Filter":
        return Filter(*self.clauses, *other.clauses, **self.values | other.values)

    @property
    def clause(self) -> ColumnElement[bool]:
        """Return the conditions with their values filled in, for an ordinary statement."""

        def filled(element: Any, **_: Any) -> Any:
            named = isinstance(element, BindParameter) and element.key in self.values
            return bindparam(None, self.values[element.key], element.type) if named else None

        clause: ColumnElement[bool] = replacement_traverse(and_(true(), *self.clauses), {}, filled)
        return clause


class Prepared:
    def __init__(self, statement: Any) -> None:
        self.statement = statement

    def all(self, session: Session, where: Filter | None = None, /, **values: object) -> list[Any]:
        """Run the statement, and return its rows as plain tuples."""
        plan, cursor = self._begin(session, where.clauses if where else ())
        cursor.execute(plan.sql, plan.parameters(where.values | values if where else values))
        return plan.converted(cursor) if cursor.description else []

    def column(
        self, session: Session, where: Filter | None = None, /, **values: object
    ) -> list[Any]:
        return [row[0] for row in self.all(session, where, **values)]

    def value(self, session: Session, where: Filter | None = None, /, **values: object) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        return next(iter(self.column(session, where, **values)), None)

    def for_each(self, session: Session, rows: Iterable[Mapping[str, object]]) -> None:
        plan, cursor = self._begin(session, ())
        cursor.executemany(plan.sql, list(map(plan.parameters, rows)))

    def _begin(self, session: Session, clauses: Clauses) -> tuple["_Plan", Any]:
        connection = session.connection()
        plan = _plan(self, clauses, connection.dialect)
        if session.autoflush and _has_unsaved(session, plan.tables):
            session.flush()
        return plan, connection.connection.cursor()


class Rows(Generic[T]):
    """A prepared query for whole rows, which can be changed in a write transaction."""

    def __init__(self, table: type[T], *where: Any, order: Any = None, most: Any = None) -> None:
        self._table, columns = table, _columns(table)
        self._names = [column.name for column in columns]
        query = select(*columns).where(*where)
        query = query.order_by(*(order if isinstance(order, tuple) else [order]))
        self._query = Prepared(query.limit(most))

    def all(self, session: Session, where: Filter | None = None, /, **values: object) -> list[T]:
        found = self._query.all(session, where, **values)
        make = class_mapper(self._table).class_manager.new_instance
        rows: list[Any] = [make() for _ in found]
        for row, values_of_row in zip(rows, found, strict=True):
            vars(row).update(zip(self._names, values_of_row, strict=True))
        return [_tracked(session, row) for row in rows] if session.autoflush else rows

    def first(self, session: Session, where: Filter | None = None, /, **values: object) -> T | None:
        return next(iter(self.all(session, where, **values)), None)


def get(session: Session, table: type[T], key: int | None) -> T:
    """Return the row with this id, and raise if there is none."""
    known: T | None = session.identity_map.get(identity_key(table, key))
    return known or _by_id(table).first(session, id=key) or session.get_one(table, key)


def add(session: Session, row: T) -> T:
    """Insert a row at once, without a flush. Rows that the log must notice are refused."""
    if isinstance(row, Job | Line | Mood | ToolCall) or (
        isinstance(row, Entry) and row.kind == "passage"
    ):
        raise TypeError(f"add a {type(row).__name__} with session.add, so that it is logged")
    if session.new:  # it may refer to those
        session.flush()
    if made := _inserting(type(row)).all(session, **vars(row)):
        vars(row)["id"] = made[0][0]
    return _tracked(session, row)


def add_plain(session: Session, table: type[Table], rows: Iterable[Mapping[str, object]]) -> None:
    """Insert rows from mappings, each of which names every column but `id`."""
    _inserting(table, returning=False).for_each(session, rows)


@dataclass
class _Plan:
    sql: str
    tables: set[str]
    defaults: dict[str, Any]
    binds: list[tuple[str, Callable[[Any], Any] | None]]
    types: list[Any]
    dialect: Dialect
    converters: list[tuple[int, Callable[[Any], Any]]] | None = None

    def parameters(self, values: Mapping[str, object]) -> Any:
        known = {**self.defaults, **values} if self.defaults else values
        listed = [convert(known[name]) if convert else known[name] for name, convert in self.binds]
        if self.dialect.positional:
            return listed
        return {name: value for (name, _), value in zip(self.binds, listed, strict=True)}

    def converted(self, cursor: Any) -> list[Any]:
        if self.converters is None:
            pairs = zip(self.types, cursor.description, strict=True)
            made = [kind.result_processor(self.dialect, about[1]) for kind, about in pairs]
            self.converters = [(at, convert) for at, convert in enumerate(made) if convert]
        rows: list[Any] = cursor.fetchall()
        if not (rows and self.converters):
            return rows
        columns: list[Any] = list(zip(*rows, strict=True))
        for at, convert in self.converters:
            columns[at] = map(convert, columns[at])
        return list(zip(*columns, strict=True))


@lru_cache(maxsize=500)
def _plan(prepared: Prepared, clauses: Clauses, dialect: Dialect) -> _Plan:
    statement = prepared.statement.where(*clauses) if clauses else prepared.statement
    compiled = statement.compile(dialect=dialect)
    required = {name for bind, name in compiled.bind_names.items() if bind.required}
    state = compiled.construct_expanded_state(dict.fromkeys(required))
    converters = {
        name: bind.type.dialect_impl(dialect).bind_processor(dialect)
        for bind, name in compiled.bind_names.items()
    } | dict(state.processors)
    return _Plan(
        sql=state.statement,
        tables={table.name for table in find_tables(statement, include_crud=True)},
        defaults={name: value for name, value in state.parameters.items() if name not in required},
        binds=[(name, converters.get(name)) for name in state.positiontup or state.parameters],
        types=[column.type.dialect_impl(dialect) for column in statement.exported_columns],
        dialect=dialect,
    )


@cache
def _by_id(table: type[T]) -> Rows[T]:
    return Rows(table, _columns(table).id == given("id"))


@cache
def _inserting(table: type[Table], returning: bool = True) -> Prepared:
    columns = _columns(table)
    values = {c.name: bindparam(c.name, type_=c.type) for c in columns if c.name != "id"}
    adding = insert(table.__table__).inline().values(values)  # type: ignore[attr-defined]
    return Prepared(adding.returning(columns.id) if returning and "id" in columns else adding)


def _columns(table: type[Table]) -> Any:
    return table.__table__.columns  # type: ignore[attr-defined]


def _has_unsaved(session: Session, tables: set[str]) -> bool:
    unsaved = (*session.new, *session.dirty, *session.deleted)
    return any(row.__tablename__ in tables for row in unsaved)


def _tracked(session: Session, row: T) -> T:
    known: T | None = session.identity_map.get(identity_key(instance=row))
    if known is None:
        make_transient_to_detached(row)
        session.add(row)
        session.info.setdefault("tracked", []).append(row)  # or the session forgets it at once
    return known or row
