"""Vectors in SQL, from which Chroma can always be rebuilt without embedding again."""

from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Integer, bindparam
from sqlmodel import Session, col, delete, exists, func, select

from denizen.core.errors import TryLater
from denizen.core.store import state
from denizen.core.store.tables import Entry, Vector

Vectors = NDArray[np.float32]
_CURSOR = "embedded-through"
_LAST = "last-vector"
_PAGE = 5000


def unpack(blobs: Sequence[bytes], width: int = -1) -> Vectors:
    return np.frombuffer(b"".join(blobs), dtype="<f4").reshape(len(blobs), width)


def dots(rows: Vectors, other: Vectors) -> Vectors:
    """`rows @ other.T` without BLAS, whose threads spin for longer than such sums take."""
    products: Vectors = np.einsum("ij,...j->i...", rows, other)
    return products


def one_of(column: Any, ids: Iterable[int]) -> ColumnElement[bool]:
    """A long list is written into the statement, which takes only so many parameters."""
    ids = list(ids)
    values = bindparam(None, ids, Integer, expanding=True, literal_execute=len(ids) > _PAGE)
    clause: ColumnElement[bool] = column.in_(values)
    return clause


class Superseded(TryLater):
    """A process that started later has another embedder. Two must not undo each other's work."""


def is_claimed(session: Session, bot: str, space: str) -> bool:
    return bool((state.load(session, bot, _CURSOR) or {}).get("space") == space)


def claim(session: Session, bot: str, space: str) -> None:
    """From now on, the bot's entries get this embedder's vectors."""
    if not is_claimed(session, bot, space):
        state.save(session, bot, _CURSOR, {"space": space, "id": 0})


def _cursor(session: Session, bot: str, space: str) -> int:
    """No entry up to this id lacks a vector."""
    saved = state.load(session, bot, _CURSOR)
    if saved and saved["space"] != space:
        raise Superseded("another process has changed the embedder; restart this one to use it")
    return int(saved["id"]) if saved else 0


def _lacking(session: Session, bot: str, space: str) -> list[ColumnElement[bool]]:
    embedded = exists().where(col(Vector.entry_id) == Entry.id, col(Vector.space) == space)
    return [
        col(Entry.id) > _cursor(session, bot, space),
        col(Entry.bot) + "" == bot,  # so that the scan goes by id, from the cursor
        col(Entry.text) != "",
        ~embedded,
    ]


def pending(
    session: Session, bot: str, space: str, limit: int, *only: ColumnElement[bool]
) -> list[Entry]:
    query = select(Entry).where(*_lacking(session, bot, space), *only)
    return list(session.exec(query.order_by(col(Entry.id)).limit(limit)))


def count_pending(session: Session, bot: str, space: str, *only: ColumnElement[bool]) -> int:
    return session.exec(
        select(func.count(col(Entry.id))).where(*_lacking(session, bot, space), *only)
    ).one()


def store(session: Session, bot: str, space: str, entries: Sequence[Entry], made: Vectors) -> None:
    """Skips an entry that was erased, edited or embedded elsewhere in the meantime."""
    ids = [entry.id for entry in entries]
    lacking = _lacking(session, bot, space)
    texts = dict(
        session.exec(select(Entry.id, Entry.text).where(col(Entry.id).in_(ids), *lacking)).all()
    )
    session.exec(delete(Vector).where(col(Vector.entry_id).in_(texts)))  # another embedder's
    session.add_all(
        Vector(bot=bot, space=space, entry_id=entry.id, data=vector.astype("<f4").tobytes())
        for entry, vector in zip(entries, made, strict=True)
        if texts.get(entry.id) == entry.text
    )
    state.save(session, state.EVERY_BOT, _LAST, session.exec(select(func.max(Vector.id))).one())
    first = session.exec(select(Entry.id).where(*lacking).order_by(col(Entry.id)).limit(1)).first()
    state.save(session, bot, _CURSOR, {"space": space, "id": first - 1 if first else max(ids)})


def invalidate(session: Session, entry: Entry) -> None:
    session.exec(delete(Vector).where(col(Vector.entry_id) == entry.id))
    saved = state.load(session, entry.bot, _CURSOR)
    if saved and saved["id"] >= entry.id:
        state.save(session, entry.bot, _CURSOR, {**saved, "id": entry.id - 1})


def after(session: Session, bot: str, space: str, vector_id: int, limit: int) -> list[Vector]:
    query = select(Vector).where(Vector.bot == bot, Vector.space == space, Vector.id > vector_id)
    return list(session.exec(query.order_by(col(Vector.id)).limit(limit)))


def ever_stored(session: Session, vector_id: int) -> bool:
    return bool(vector_id <= (state.load(session, state.EVERY_BOT, _LAST) or 0))


def more_than(session: Session, count: int, where: Sequence[ColumnElement[bool]]) -> bool:
    return session.exec(select(Entry.id).where(*where).offset(count).limit(1)).first() is not None


def rank(
    session: Session, space: str, query: Vectors, where: Sequence[ColumnElement[bool]]
) -> dict[int, float]:
    """The exact similarity of each entry that passes a filter."""
    found = select(Vector.entry_id, Vector.data).join(Entry).where(Vector.space == space, *where)
    found = found.where(func.length(Vector.data) == query.nbytes)  # a server can swap its model
    scores: dict[int, float] = {}
    for rows in session.connection().execute(found).partitions(_PAGE):
        ids, blobs = zip(*rows, strict=True)
        scores.update(zip(ids, dots(unpack(blobs), query).tolist(), strict=True))
    return scores


def best(scores: dict[int, float], count: int) -> dict[int, float]:
    return dict(sorted(scores.items(), key=itemgetter(1, 0), reverse=True)[:count])
