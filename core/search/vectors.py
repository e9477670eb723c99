"""Vectors in SQL, from which Chroma can always be rebuilt without embedding again."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sqlmodel import Session, col, delete, exists, func, select

from denizen.core.base.errors import TryLater
from denizen.core.store import prepared, state
from denizen.core.store.prepared import Filter, Prepared, Rows, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Entry, State, Vector

Vectors = NDArray[np.float32]
_CURSOR = "embedded-through"
_LAST = "last-vector"
_ONE_THREAD = 2**18  # multiplications
_LACKING = (
    col(Entry.id) > given("cursor"),
    col(Entry.bot) + "" == given("bot"),  # so that the scan goes by id, from the cursor
    col(Entry.text) != "",
    ~exists().where(col(Vector.entry_id) == Entry.id, col(Vector.space) == given("space")),
)
_PENDING = Rows(Entry, *_LACKING, order=Entry.id, most=given("most"))
_COUNT_PENDING = Prepared(select(func.count(col(Entry.id))).where(*_LACKING))
_LISTED = one_of(Entry.id, given("ids"))
_DROP = Prepared(delete(Vector).where(one_of(Vector.entry_id, given("ids"))))
_NEWEST = Prepared(select(func.max(Vector.id)))
_LATER = (Vector.bot == given("bot"), Vector.space == given("space"), Vector.id > given("after"))
_AFTER = Rows(Vector, *_LATER, order=Vector.id, most=given("most"))
_COUNT_AFTER = Prepared(select(func.count(col(Vector.id))).where(*_LATER))


def unpack(blobs: Sequence[bytes], width: int = -1) -> Vectors:
    return np.frombuffer(b"".join(blobs), dtype="<f4").reshape(len(blobs), width)


def dots(rows: Vectors, other: Vectors) -> Vectors:
    """Compute `rows @ other.T` on one thread, since BLAS's threads spin for longer than that."""
    products: Vectors = np.vecdot(rows, other) if other.ndim == 1 else _in_strips(rows, other.T)
    return products


def _in_strips(rows: Vectors, columns: Vectors) -> Vectors:
    """Multiply matrices in strips that are too small for BLAS to share among threads."""
    height = max(1, _ONE_THREAD // columns.size)
    columns = np.ascontiguousarray(columns)
    return np.concatenate([rows[at : at + height] @ columns for at in range(0, len(rows), height)])


class Superseded(TryLater):
    """A process that started later has another embedder. Two must not undo each other's work."""


def is_claimed(session: Session, bot: str, space: str) -> bool:
    return bool((state.load(session, bot, _CURSOR) or {}).get("space") == space)


def claim(session: Session, bot: str, space: str) -> None:
    """Make this the embedder whose vectors the bot's entries get from now on."""
    if not is_claimed(session, bot, space):
        state.save(session, bot, _CURSOR, {"space": space, "id": 0})


def bots(session: Session) -> list[str]:
    """Return the bots whose entries have ever been embedded."""
    return list(session.exec(select(State.bot).where(State.key == _CURSOR)))


def _cursor(session: Session, bot: str, space: str) -> int:
    """Return the id up to which every entry has a vector."""
    saved = state.load(session, bot, _CURSOR)
    if saved and saved["space"] != space:
        raise Superseded("another process has changed the embedder; restart this one to use it")
    return int(saved["id"]) if saved else 0


def _lacking(session: Session, bot: str, space: str) -> Filter:
    return Filter(bot=bot, space=space, cursor=_cursor(session, bot, space))


def pending(session: Session, bot: str, space: str, most: int, only: Filter) -> list[Entry]:
    return _PENDING.all(session, _lacking(session, bot, space) & only, most=most)


def count_pending(session: Session, bot: str, space: str, only: Filter) -> int:
    return int(_COUNT_PENDING.value(session, _lacking(session, bot, space) & only))


def store(session: Session, bot: str, space: str, entries: Sequence[Entry], made: Vectors) -> None:
    """Store vectors, except those of entries that were erased, edited or embedded meanwhile."""
    ids = [entry.id for entry in entries]
    texts = {e.id: e.text for e in pending(session, bot, space, len(ids), Filter(_LISTED, ids=ids))}
    _DROP.all(session, ids=texts)  # another embedder's
    rows = (
        {"bot": bot, "space": space, "entry_id": entry.id, "data": vector.astype("<f4").tobytes()}
        for entry, vector in zip(entries, made, strict=True)
        if texts.get(entry.id) == entry.text
    )
    prepared.add_plain(session, Vector, rows)
    state.save(session, state.EVERY_BOT, _LAST, _NEWEST.value(session))
    first = pending(session, bot, space, 1, Filter())
    state.save(
        session, bot, _CURSOR, {"space": space, "id": first[0].id - 1 if first else max(ids)}
    )


def invalidate(session: Session, entry: Entry) -> None:
    session.exec(delete(Vector).where(col(Vector.entry_id) == entry.id))
    saved = state.load(session, entry.bot, _CURSOR)
    if saved and saved["id"] >= entry.id:
        state.save(session, entry.bot, _CURSOR, {**saved, "id": entry.id - 1})


def after(session: Session, bot: str, space: str, vector_id: int, limit: int) -> list[Vector]:
    return _AFTER.all(session, bot=bot, space=space, after=vector_id, most=limit)


def ever_stored(session: Session, vector_id: int) -> bool:
    return bool(vector_id <= (state.load(session, state.EVERY_BOT, _LAST) or 0))


def count_after(session: Session, bot: str, space: str, vector_id: int) -> int:
    return int(_COUNT_AFTER.value(session, bot=bot, space=space, after=vector_id))
