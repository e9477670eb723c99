"""Keep vectors up to date with the entries, and Chroma up to date with the vectors."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
from sqlmodel import Session, col

from denizen.core.base.errors import OperatorError, TryLater
from denizen.core.base.progress import progress
from denizen.core.models.library import first_line
from denizen.core.search import rebuilding, vectors
from denizen.core.search.chroma import Batch, Chroma, ChromaServer, Editions, Index, Mark
from denizen.core.search.embedder import Embedder
from denizen.core.search.vectors import Vectors
from denizen.core.store.database import Database, StoreError
from denizen.core.store.prepared import Filter
from denizen.core.store.tables import Entry, Vector

log = logging.getLogger(__name__)

_BATCH = 32
_USUAL_LAG = 2000  # after a rush; it needs no progress bar
_FILES, _NOT_FILES = Filter(col(Entry.kind) == "file"), Filter(col(Entry.kind) != "file")
_FILE_BATCH = 1  # their passages are long, and a query may have to wait behind a batch
_LULL_SECONDS, _GIVE_WAY_SECONDS, _RUSH_SECONDS = 0.25, 2, 10
_EXPECTED_SECONDS, _MOST_EXPECTED = 5, 4
_CHROMA_BATCH, _PACED_BATCH = 2000, 100
_ANSWER_SECONDS, _REST_SECONDS = 5, 10
_SWAP_SECONDS = 60


class VectorIndex:
    def __init__(self, db: Database, embedder: Embedder, chroma: Chroma) -> None:
        self.db, self.embedder, self.chroma = db, embedder, chroma
        self.scrubbing: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.is_chroma_down = False
        self.is_serving = False
        """Whether messages may come, so that filling Chroma must leave time for them."""
        self.is_rushed: Callable[[], bool] = lambda: False
        """Whether many turns are in hand."""
        self._embedding: dict[tuple[str, bool], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._expected: dict[str, asyncio.Task[Vectors]] = {}
        self._copying = asyncio.Lock()
        self._in_backlog: set[str] = set()
        self._claimed: set[str] = set()
        self._superseded = False
        self._followed: Editions | None = None
        self._searched = self._resting_until = 0.0

    async def catch_up(self, bot: str) -> None:
        """Embed all that lacks a vector, then copy to Chroma. May raise `TryLater`."""
        try:
            await self.embed_all(bot)
        finally:
            await self.copy_to_chroma(bot)

    async def embed_all(self, bot: str, *, gives_way: bool = False) -> None:
        """Embed all of a bot's entries that lack a vector, files last.

        With `gives_way`, it takes only a small share of the CPU while turns search.
        """
        total, space = await self.count_pending(bot), self.embedder.space
        if (
            total > _BATCH
            and await self.db.read(vectors.count_pending, bot, space, _NOT_FILES) > _BATCH
        ):
            self._in_backlog.add(bot)
        try:
            with progress(
                f"Indexing {bot}", total if total > (_USUAL_LAG if gives_way else _BATCH) else 0
            ) as advance:
                while total > 0:
                    if gives_way:
                        await self._wait_for_a_lull()
                    if not (done := await self._embed_batch(bot, _NOT_FILES)):
                        self._in_backlog.discard(bot)
                        if not (done := await self._embed_batch(bot, _FILES, files=True)):
                            break
                    advance(done)
                    total -= done
        finally:
            self._in_backlog.discard(bot)

    async def count_pending(self, bot: str) -> int:
        await self._claim(bot)
        try:
            return await self.db.read(vectors.count_pending, bot, self.embedder.space, Filter())
        except vectors.Superseded as error:
            if not self._superseded:
                log.warning("%s", error)
            self._superseded = True
            raise

    async def embed_newest(self, bot: str, wanted: Filter) -> None:
        """Embed the newest entries so that a search finds them, unless the embedder is busy."""
        self._searched = time.monotonic()
        if bot not in self._in_backlog and not self.is_rushed():
            with suppress(TryLater):
                await self._claim(bot)
                await self._embed_batch(bot, _NOT_FILES & wanted)

    async def copy_to_chroma(self, bot: str) -> None:
        """Add a bot's new vectors to its current index, and move to that if it is a new one."""
        async with self._copying:
            for is_last in (False, True):
                try:
                    await self._copy(bot)
                except StoreError:
                    raise
                except Exception as error:  # a damaged folder fails in many ways
                    # On a server, another process may only have replaced the index just now.
                    if is_last or not isinstance(self.chroma, ChromaServer):
                        await self._recover(bot, error)
                else:
                    self.is_chroma_down = False
                    return

    async def rebuild(self, bots: Sequence[str]) -> None:
        """Replace these bots' indexes, and delete the old ones. One process at a time may call it.

        The old ones are searched until the new ones are whole.
        """
        editions = await self.db.read(rebuilding.current, self.embedder.space)
        try:
            places = await asyncio.to_thread(self.chroma.places, editions.store)
            if any(map(editions.is_shared, places)):
                bots = list({*bots, *await self.db.read(vectors.bots)})
            editions = editions.after(bots)
            for bot in bots:
                await rebuilding.build(self.db, self.chroma, editions, bot)
            await self.db.write(rebuilding.make_current, editions)
            await self._delete_replaced(editions)
        except StoreError:
            raise
        except Exception as error:  # the edge of a connection, or of a disk
            is_server = isinstance(self.chroma, ChromaServer)
            advice = "the server and chroma_url" if is_server else "the free disk space and memory"
            raise OperatorError(
                f"Chroma still holds erased entries' vectors, but no text ({first_line(error)}); "
                f"check {advice}. A running bot tries again"
            ) from None

    def expect(self, query: str) -> None:
        """Start on a query's vector now, while the caller gets ready to search."""
        is_busy = self.is_rushed() or len(self._expected) >= _MOST_EXPECTED
        if query.strip() and query not in self._expected and not is_busy:
            task = self._expected[query] = asyncio.create_task(self.embedder.query(query))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
            asyncio.get_running_loop().call_later(
                _EXPECTED_SECONDS, self._expected.pop, query, None
            )

    async def vector_of(self, *wordings: str) -> Vectors:
        """Return one vector for all the wordings of a query. It may raise `TryLater`."""
        making = [
            self._expected.pop(text) if text in self._expected else self.embedder.query(text)
            for text in dict.fromkeys(wordings)
        ]
        vector: Vectors = np.mean(await asyncio.gather(*making), axis=0)
        return vector

    async def propose(self, bot: str, query: Vectors, count: int) -> tuple[dict[int, float], Mark]:
        """Ask Chroma for near entries, unfiltered, and return them with the mark it had reached."""
        if self.chroma.mark(bot).vector_id and time.monotonic() > self._resting_until:
            try:
                async with asyncio.timeout(_ANSWER_SECONDS):
                    return await self._ask(bot, query, count)
            except TimeoutError:
                self._resting_until = time.monotonic() + _REST_SECONDS
            except Exception as error:  # as above; this search does without it
                if self.chroma.mark(bot).vector_id:  # or it was only discarded under the search
                    await self._recover(bot, error)
        return {}, Mark()

    async def _ask(self, bot: str, query: Vectors, count: int) -> tuple[dict[int, float], Mark]:
        with suppress(Exception):  # a new index may have just taken this one's place
            return await asyncio.to_thread(self.chroma.nearest, bot, query, count)
        if isinstance(self.chroma, ChromaServer):
            await self._load(await self.db.read(rebuilding.current, self.embedder.space), bot)
        return await asyncio.to_thread(self.chroma.nearest, bot, query, count)

    async def _wait_for_a_lull(self) -> None:
        began = time.monotonic()
        while self.is_rushed() or time.monotonic() < self._searched + _LULL_SECONDS:
            patience = _RUSH_SECONDS if self.is_rushed() else _GIVE_WAY_SECONDS
            if time.monotonic() - began > patience:
                return
            await asyncio.sleep(_LULL_SECONDS)

    async def _recover(self, bot: str, error: Exception) -> None:
        """Throw a failing folder away, or leave a failing server alone for a while."""
        if not isinstance(self.chroma, ChromaServer):
            log.warning("Chroma failed (%s); rebuilding it from SQL", first_line(error))
            with suppress(OSError):  # it is unloaded even so
                await asyncio.to_thread(self.chroma.discard, bot)
            return
        if not self.is_chroma_down:
            log.warning(
                "Chroma failed (%s); check the server and chroma_url. Search goes on without it",
                first_line(error),
            )
        self.is_chroma_down, self._resting_until = True, time.monotonic() + _REST_SECONDS

    async def _claim(self, bot: str) -> None:
        if bot not in self._claimed:
            if not await self.db.read(vectors.is_claimed, bot, self.embedder.space):
                await self.db.write(vectors.claim, bot, self.embedder.space)
            self._claimed.add(bot)

    async def _embed_batch(self, bot: str, only: Filter, *, files: bool = False) -> int:
        space, size = self.embedder.space, _FILE_BATCH if files else _BATCH
        async with self._embedding[bot, files]:
            entries = await self.db.read_inline(vectors.pending, bot, space, size, only)
            if entries:
                made = await self.embedder.passages([_embedded_text(entry) for entry in entries])
                await self.db.write(vectors.store, bot, space, entries, made)
            return len(entries)

    async def _copy(self, bot: str) -> None:
        editions = await self.db.read(rebuilding.current, self.embedder.space)
        leads = await asyncio.to_thread(self.chroma.leads)
        if leads and editions != self._followed:
            await self._follow(editions)
        await self._load(editions, bot)
        if not leads or (index := self.chroma.loaded.get(bot)) is None:
            return
        if (left := await self.db.read(_left_after, bot, editions.space, index.mark)) is None:
            await asyncio.to_thread(self.chroma.discard, bot)
            return await self._copy(bot)
        await self._fill(index, editions, bot, left)

    async def _load(self, editions: Editions, bot: str) -> None:
        """Search a bot's current index from now on, if it has any vectors."""
        if not (first := await self.db.read(vectors.after, bot, editions.space, 0, 1)):
            return await asyncio.to_thread(self.chroma.unload, bot)
        # Another machine has built its own, or the folder was lost. The one in memory serves.
        if bot in self.chroma.loaded and not self.chroma.find(editions, bot):
            await rebuilding.build(self.db, self.chroma, editions, bot)
        await asyncio.to_thread(self.chroma.load, editions, bot, first[0])

    async def _follow(self, editions: Editions) -> None:
        """Move every bot to its current index, and then delete those that none uses."""
        for bot in list(self.chroma.loaded):
            try:
                await self._load(editions, bot)
            except StoreError:
                raise
            except Exception as error:  # or it would pass for another bot's failure
                await self._recover(bot, error)
        for place in await asyncio.to_thread(self.chroma.places, editions.store):
            if editions.is_unused(place):
                await asyncio.to_thread(self.chroma.delete, place)
        self._followed = editions

    async def _delete_replaced(self, editions: Editions) -> None:
        """Delete the replaced indexes. A process that has their folders open gets time to do so."""
        is_server = isinstance(self.chroma, ChromaServer)
        deadline = time.monotonic() + (0 if is_server else _SWAP_SECONDS)
        while not await asyncio.to_thread(self.chroma.leads):
            places = await asyncio.to_thread(self.chroma.places, editions.store)
            replaced = list(filter(editions.is_replaced, places))
            if not replaced or time.monotonic() >= deadline:
                for place in replaced:
                    await asyncio.to_thread(self.chroma.delete, place)
                return
            await asyncio.sleep(0.1)
        async with self._copying:
            await self._follow(editions)

    async def _fill(self, index: Index, editions: Editions, bot: str, left: int) -> None:
        # An embedded Chroma holds the GIL while it adds, so all else stands still.
        is_paced = self.is_serving and not isinstance(self.chroma, ChromaServer)
        size = _PACED_BATCH if is_paced else _CHROMA_BATCH
        with progress(f"Copying {bot} to Chroma", left if left > _CHROMA_BATCH else 0) as advance:
            while left > 0 and self.chroma.loaded.get(bot) is index:  # it may be dropped meanwhile
                if not (rows := await self.db.read(_next_vectors, bot, editions, index.mark, size)):
                    break
                began = time.monotonic()
                await asyncio.to_thread(index.add, Batch.of(rows))
                advance(len(rows))
                left -= len(rows)
                if is_paced and left > 0:
                    await asyncio.sleep(time.monotonic() - began)
                    await self._wait_for_a_lull()


def _next_vectors(
    session: Session, bot: str, editions: Editions, mark: Mark, most: int
) -> list[Vector]:
    """Return the next vectors to add to Chroma.

    There are none once any index has been replaced, since moving to the new one comes first.
    """
    if rebuilding.current(session, editions.space) != editions:
        return []
    return vectors.after(session, bot, editions.space, mark.vector_id, most)


def _left_after(session: Session, bot: str, space: str, mark: Mark) -> int | None:
    """Count the vectors after Chroma's last one, which may have been deleted since.

    The result is None if that vector did not come from this database.
    """
    vector = session.get(Vector, mark.vector_id)
    ours = Mark.of(vector) == mark if vector else vectors.ever_stored(session, mark.vector_id)
    return vectors.count_after(session, bot, space, mark.vector_id) if ours else None


def _embedded_text(entry: Entry) -> str:
    return f"{entry.name}: {entry.text}" if entry.name else entry.text or ""
