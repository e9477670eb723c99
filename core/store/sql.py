"""What SQLite and Postgres say differently."""

import json
from collections.abc import Iterable
from typing import Any

from sqlalchemy import (
    BindParameter,
    Boolean,
    ColumnElement,
    Dialect,
    Float,
    String,
    TypeDecorator,
    bindparam,
    literal,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

ALL = 2**62
"""As a limit: none."""


class _Many(TypeDecorator[Any]):
    """A list bound as one parameter, so that a statement is the same for any length."""

    impl, cache_ok = String, True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str:
        return json.dumps(list(value))


class _OneOf(FunctionElement[bool]):
    inherit_cache, type = True, Boolean()
    _is_implicitly_boolean = True  # or SQLite is sent "... = 1", which no index serves


def one_of(column: Any, values: Iterable[int | str] | BindParameter[Any]) -> ColumnElement[bool]:
    """Return the condition `column IN values`, for a list of any length."""
    if isinstance(values, BindParameter):
        return _OneOf(column, bindparam(values.key, type_=_Many))
    return _OneOf(column, literal([*values], _Many))


@compiles(_OneOf)
def _in_sqlite(element: _OneOf, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


@compiles(_OneOf, "postgresql")
def _in_postgres(element: _OneOf, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in element.clauses)
    kind = "bigint" if next(iter(element.clauses)).type.python_type is int else "text"
    return f"{column} = ANY(ARRAY(SELECT json_array_elements_text(({values})::json)::{kind}))"


class epoch(FunctionElement[float]):
    """A time as seconds since 1970, which is far quicker to read than a `datetime`."""

    inherit_cache, type = True, Float()


@compiles(epoch)
def _epoch_in_sqlite(element: epoch, compiler: SQLCompiler, **options: Any) -> str:
    return f"(julianday({compiler.process(element.clauses, **options)}) - 2440587.5) * 86400"


@compiles(epoch, "postgresql")
def _epoch_in_postgres(element: epoch, compiler: SQLCompiler, **options: Any) -> str:
    return f"date_part('epoch', {compiler.process(element.clauses, **options)})"
