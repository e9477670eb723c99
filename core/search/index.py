"""Keep vectors up to date with the entries, and Chroma up to date with the vectors."""

import asyncio
import logging
import time
import uuid
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import ColumnElement
from sqlmodel import Session, col

from denizen.core.errors import TryLater
from denizen.core.models.library import first_line
from denizen.core.progress import progress
from denizen.core.search import vectors
from denizen.core.search.chroma import ChromaIndex, Mark
from denizen.core.search.embedder import Embedder
from denizen.core.search.vectors import Vectors, best
from denizen.core.store import state
from denizen.core.store.database import Database, StoreError
from denizen.core.store.tables import Entry, Vector

log = logging.getLogger(__name__)

_GENERATION = "chroma-generation"
_BATCH = 32
_IS_FILE = col(Entry.kind) == "file"
_FILE_BATCH = 1  # their passages are long, and a query may have to wait behind a batch
_FILE_COPY = 100  # and behind a copy to Chroma
_GIVE_WAY_SECONDS = 0.5
_CHROMA_BATCH = 2000
_OVERFETCH = (3, 50)
_FEW = 3000  # so many vectors are read from SQL in about the time of a wide search in Chroma


def new_generation(session: Session) -> None:
    """Whichever process holds Chroma will delete its files, and rebuild it from SQL."""
    state.save(session, state.EVERY_BOT, _GENERATION, uuid.uuid4().hex)


class VectorIndex:
    def __init__(self, db: Database, embedder: Embedder) -> None:
        self.db = db
        self.embedder = embedder
        self.chroma = ChromaIndex(db.folder)
        self._embedding: dict[tuple[str, bool], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._copying = asyncio.Lock()
        self._in_backlog: set[str] = set()
        self._claimed: set[str] = set()
        self._superseded = False
        self._searching_until = 0.0

    async def catch_up(self, bot: str) -> None:
        """Embed all that lacks a vector, then copy to Chroma. May raise `TryLater`."""
        total = await self._count_pending(bot)
        space, uncopied = self.embedder.space, 0
        if total and await self.db.read(vectors.count_pending, bot, space, ~_IS_FILE) > _BATCH:
            self._in_backlog.add(bot)
        try:
            with progress(f"Indexing {bot}", total if total > _BATCH else 0) as advance:
                while total:
                    if not (done := await self._embed_batch(bot)):  # files come last
                        self._in_backlog.discard(bot)
                        await asyncio.sleep(max(0, self._searching_until - time.monotonic()))
                        if not (done := await self._embed_batch(bot, files=True)):
                            break
                        if (uncopied := uncopied + done) >= _FILE_COPY:
                            uncopied = 0
                            await self.copy_to_chroma(bot)
                    advance(done)
        finally:
            self._in_backlog.discard(bot)
            await self.copy_to_chroma(bot)

    async def embed_newest(self, bot: str) -> None:
        """So that what was said a moment ago can be found. A reply never waits for a backlog."""
        self._searching_until = time.monotonic() + _GIVE_WAY_SECONDS
        if bot not in self._in_backlog:
            with suppress(TryLater):
                await self._claim(bot)
                await self._embed_batch(bot)

    async def copy_to_chroma(self, bot: str) -> None:
        async with self._copying:
            for _ in range(2):
                try:
                    return await self._copy(bot)
                except StoreError:
                    raise
                except Exception as error:  # a damaged folder fails in many ways
                    log.warning("Chroma failed (%s); rebuilding it from SQL", first_line(error))
                    await asyncio.to_thread(self.chroma.discard)

    async def similar(
        self, bot: str, query: Vectors, where: Sequence[ColumnElement[bool]], count: int
    ) -> dict[int, float]:
        """The nearest entries that pass a filter. Chroma proposes; SQL filters and scores."""

        async def among(*rows: ColumnElement[bool]) -> dict[int, float]:
            return await self.db.read(vectors.rank, self.embedder.space, query, [*rows, *where])

        mine = col(Entry.bot) == bot
        for times in _OVERFETCH:
            proposed, mark = await self._propose(bot, query, count * times)
            if len(proposed) < count * times:
                break
            scores = await among(
                vectors.one_of(col(Vector.entry_id), proposed), col(Vector.bot) + "" == bot
            )
            if len(scores) >= (count if times == _OVERFETCH[0] else count // 4):
                scores |= await among(col(Vector.bot) == bot, col(Vector.id) > mark.vector_id)
                return best(scores, count)
            if not await self.db.read(vectors.more_than, _FEW, [mine, *where]):
                break
        # A small memory, a narrow filter, or no Chroma: rank all that the filter lets by.
        return best(await among(mine), count)

    async def _propose(self, bot: str, query: Vectors, count: int) -> tuple[list[int], Mark]:
        try:
            return await asyncio.to_thread(self.chroma.nearest, bot, query, count)
        except Exception as error:  # as above; this search does without it
            log.warning("Chroma failed (%s); rebuilding it from SQL", first_line(error))
            await asyncio.to_thread(self.chroma.discard)
            return [], Mark()

    async def _claim(self, bot: str) -> None:
        if bot not in self._claimed:
            if not await self.db.read(vectors.is_claimed, bot, self.embedder.space):
                await self.db.write(vectors.claim, bot, self.embedder.space)
            self._claimed.add(bot)

    async def _count_pending(self, bot: str) -> int:
        await self._claim(bot)
        try:
            return await self.db.read(vectors.count_pending, bot, self.embedder.space)
        except vectors.Superseded as error:
            if not self._superseded:
                log.warning("%s", error)
            self._superseded = True
            await self.copy_to_chroma(bot)  # which also drops a generation that was erased
            raise

    async def _embed_batch(self, bot: str, *, files: bool = False) -> int:
        size, only = (_FILE_BATCH, _IS_FILE) if files else (_BATCH, ~_IS_FILE)
        async with self._embedding[bot, files]:
            entries = await self.db.read(vectors.pending, bot, self.embedder.space, size, only)
            if entries:
                made = await self.embedder.passages([_embedded_text(entry) for entry in entries])
                await self.db.write(vectors.store, bot, self.embedder.space, entries, made)
            return len(entries)

    async def _copy(self, bot: str) -> None:
        space = self.embedder.space
        generation = await self.db.read(state.load, state.EVERY_BOT, _GENERATION)
        if not await asyncio.to_thread(self.chroma.open, generation or "", space):
            return
        if not await self.db.read(vectors.after, bot, space, 0, 1):
            return
        mark = await asyncio.to_thread(self.chroma.mark, bot)
        if mark.vector_id and not await self.db.read(_has, mark):
            await asyncio.to_thread(self.chroma.discard)
            return await self._copy(bot)
        last = mark.vector_id
        while rows := await self.db.read(vectors.after, bot, space, last, _CHROMA_BATCH):
            await asyncio.to_thread(self.chroma.add, bot, rows)
            last = rows[-1].id


def _has(session: Session, mark: Mark) -> bool:
    """Whether Chroma's last vector came from this database. It may have been deleted since."""
    vector = session.get(Vector, mark.vector_id)
    return Mark.of(vector) == mark if vector else vectors.ever_stored(session, mark.vector_id)


def _embedded_text(entry: Entry) -> str:
    return f"{entry.name}: {entry.text}" if entry.name else entry.text or ""
