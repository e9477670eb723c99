"""Build a bot's index in Chroma beside the one in use, from the vectors in SQL.

An embedded Chroma holds the GIL while it adds and saves, so a large index is built by a child
process, which runs this module and is sent the vectors through a pipe.
"""

import asyncio
import os
import pickle
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from sqlmodel import Session

from denizen.core.base.processes import OutputLog, kill, python_module
from denizen.core.base.progress import progress
from denizen.core.search import vectors
from denizen.core.search.chroma import Batch, Chroma, ChromaFolder, Editions, FolderIndex
from denizen.core.store import state
from denizen.core.store.database import Database

_GENERATIONS, _EPOCH = "chroma-generations", "chroma-generation"
_FEW = 2000  # so many are added in about the time that a child takes to start
_SMALL_BATCH, _LARGE_BATCH = 100, 1000
_NICENESS = 10

Add = Callable[[Batch], Awaitable[None]]


def current(session: Session, space: str) -> Editions:
    epoch, generations = (state.load(session, state.EVERY_BOT, k) for k in (_EPOCH, _GENERATIONS))
    return Editions(state.store_id(session), space, epoch or "", generations or {})


def make_current(session: Session, editions: Editions) -> None:
    """Have every process move to the indexes of these editions."""
    state.save(session, state.EVERY_BOT, _GENERATIONS, editions.generations)


async def build(db: Database, chroma: Chroma, editions: Editions, bot: str) -> None:
    """Make a bot's index for these editions. If that fails, nothing of it is left."""
    place = await asyncio.to_thread(chroma.make_room, editions, bot)
    if not (total := await db.read(vectors.count_after, bot, editions.space, 0)):
        return
    if is_large := total > _FEW:
        size, shown = _LARGE_BATCH, total
    else:
        size, shown = _SMALL_BATCH, 0
    if is_large and isinstance(chroma, ChromaFolder):
        adding = _in_a_child(chroma.root / place, bot)
    else:
        adding = _in_a_thread(chroma, place, bot)
    try:
        async with adding as add:
            with progress(f"Rebuilding the index of {bot}", shown) as advance:
                after, is_full = 0, True
                while is_full and (
                    rows := await db.read(vectors.after, bot, editions.space, after, size)
                ):
                    await add(Batch.of(rows))
                    advance(len(rows))
                    after, is_full = rows[-1].id, len(rows) == size
    except BaseException:
        with suppress(Exception):  # or `make_room` deletes it at the next try
            await asyncio.to_thread(chroma.delete, place)
        raise


@asynccontextmanager
async def _in_a_thread(chroma: Chroma, place: str, bot: str) -> AsyncIterator[Add]:
    index = await asyncio.to_thread(chroma.open, place, bot)
    try:
        yield lambda batch: asyncio.to_thread(index.add, batch)
    finally:
        await asyncio.to_thread(index.close)


@asynccontextmanager
async def _in_a_child(folder: Path, bot: str) -> AsyncIterator[Add]:
    said = OutputLog(__name__)
    with said.file:
        child = await asyncio.create_subprocess_exec(
            *python_module(__name__, folder, bot),
            stdin=asyncio.subprocess.PIPE,
            stdout=said.file,
            stderr=said.file,
            start_new_session=True,
        )
    pipe = child.stdin
    assert pipe

    async def send(batch: Batch | None) -> None:
        pipe.write(pickle.dumps(batch))
        await pipe.drain()

    try:
        with suppress(ConnectionError):  # it has died, which its status shows
            yield send
            await send(None)
        if status := await child.wait():
            raise ChildProcessError(said.last_line or f"its builder ended with status {status}")
    finally:
        kill(child)
        pipe.close()
        await child.wait()


def main(folder: str, bot: str) -> None:
    """Add the batches that come on stdin, until None does. It fails if the parent is gone."""
    os.nice(_NICENESS)
    with closing(FolderIndex(Path(folder), bot)) as index:
        while batch := pickle.load(sys.stdin.buffer):
            index.add(batch)


if __name__ == "__main__":
    main(*sys.argv[1:])
