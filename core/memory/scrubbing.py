"""Remove the bytes of erased rows from the database, its word index, and Chroma."""

import asyncio
import time
from datetime import datetime, timedelta

from sqlmodel import Session

from denizen.core.memory import traces
from denizen.core.search import fulltext
from denizen.core.search.index import VectorIndex, new_generation
from denizen.core.store import state
from denizen.core.store.tables import now

_WANTED, _NOT_BEFORE = "scrub-wanted", "scrub-not-before"
_REST = 20  # times as long as the last scrub took, so that nobody can keep the store busy


def request(session: Session, within: timedelta = timedelta(0)) -> None:
    wanted = state.load(session, state.EVERY_BOT, _WANTED) or {"count": 0}
    by = min(filter(None, [wanted.get("by"), (now() + within).isoformat()]))
    state.save(session, state.EVERY_BOT, _WANTED, {"by": by, "count": wanted["count"] + 1})


async def scrub(index: VectorIndex, *, at_once: bool = False) -> None:
    """Does nothing unless something was erased. The request outlives a crash halfway."""
    db = index.db
    wanted = await db.read(state.load, state.EVERY_BOT, _WANTED)
    if wanted is None:
        return
    not_before = await db.read(state.load, state.EVERY_BOT, _NOT_BEFORE) or wanted["by"]
    if not at_once and now() < datetime.fromisoformat(max(wanted["by"], not_before)):
        return
    started = time.monotonic()
    await db.write(_purge)
    await db.scrub()
    await asyncio.to_thread(index.chroma.discard)
    rested = now() + timedelta(seconds=_REST * (time.monotonic() - started))

    def finish(session: Session) -> None:
        state.save(session, state.EVERY_BOT, _NOT_BEFORE, rested.isoformat())
        if state.load(session, state.EVERY_BOT, _WANTED) == wanted:
            state.save(session, state.EVERY_BOT, _WANTED, None)

    await db.write(finish)


def _purge(session: Session) -> None:
    traces.drop_unused_parts(session)
    fulltext.purge(session)
    new_generation(session)
