"""Remove the bytes of erased rows from the database, its word index, and Chroma."""

import asyncio
import time
from datetime import datetime, timedelta

from sqlmodel import Session, col, func, select

from denizen.core.search import fulltext
from denizen.core.search.index import VectorIndex, new_generation
from denizen.core.store import state
from denizen.core.store.tables import Vector, now

_WANTED, _NOT_BEFORE = "scrub-wanted", "scrub-not-before"
_LOCK = "scrub"
_REST = 20  # times as long as the last scrub took, so that nobody can keep the store busy
_REFILL_SECONDS = 0.001  # for each vector; Chroma is filled again afterwards


def request(session: Session, within: timedelta = timedelta(0)) -> None:
    wanted = state.load(session, state.EVERY_BOT, _WANTED) or {"count": 0}
    by = min(filter(None, [wanted.get("by"), (now() + within).isoformat()]))
    state.save(session, state.EVERY_BOT, _WANTED, {"by": by, "count": wanted["count"] + 1})


async def scrub(index: VectorIndex, *, at_once: bool = False) -> None:
    """Remove erased bytes from the disk, if there are any. The request outlives a crash."""
    async with index.scrubbing:
        while await index.db.read(_due, at_once):
            # Two processes that empty the log at once would each find it busy.
            if not await index.db.leads(_LOCK):
                await asyncio.sleep(0.1)
                continue
            try:
                if wanted := await index.db.read(_due, at_once):
                    await _scrub(index, wanted)
                return
            finally:
                await asyncio.to_thread(index.db.locks.release, _LOCK)


def _due(session: Session, at_once: bool) -> object:
    wanted = state.load(session, state.EVERY_BOT, _WANTED)
    if wanted is None or at_once:
        return wanted
    due = max(wanted["by"], state.load(session, state.EVERY_BOT, _NOT_BEFORE) or "")
    return wanted if now() >= datetime.fromisoformat(due) else None


async def _scrub(index: VectorIndex, wanted: object) -> None:
    db = index.db
    started = time.monotonic()
    await db.write(_purge)
    await db.scrub()
    await index.discard()
    took = time.monotonic() - started

    def finish(session: Session) -> None:
        refill = _REFILL_SECONDS * session.exec(select(func.count(col(Vector.id)))).one()
        rested = now() + timedelta(seconds=_REST * (took + refill))
        state.save(session, state.EVERY_BOT, _NOT_BEFORE, rested.isoformat())
        if state.load(session, state.EVERY_BOT, _WANTED) == wanted:
            state.save(session, state.EVERY_BOT, _WANTED, None)

    await db.write(finish)


def _purge(session: Session) -> None:
    fulltext.purge(session)
    new_generation(session)
