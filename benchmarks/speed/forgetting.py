"""What `denizen forget`, in a process of its own, costs a bot that gets a message each second."""

import asyncio
import os
import time
from itertools import cycle, pairwise
from pathlib import Path
from statistics import mean, median

from sqlalchemy import text
from sqlmodel import Session

from benchmarks.speed.building import BOT
from benchmarks.speed.commands import megabytes, started
from benchmarks.speed.turns import messages, timed
from denizen.core.search import hybrid, vectors
from denizen.core.search.index import VectorIndex
from denizen.core.store import state

_SOMEONE = """SELECT account FROM entry WHERE account LIKE 'bluesky:%'
    GROUP BY account ORDER BY count(*) DESC LIMIT 1 OFFSET 100"""
_SAMPLE = """SELECT entry_id, data FROM vector JOIN entry ON entry.id = entry_id
    WHERE vector.id % ((SELECT max(id) FROM vector) / 40) = 0 AND account != :account"""
_TURNS_BEFORE, _TURNS_AFTER = 20, 10
_PROBE_SECONDS, _BEAT_SECONDS = 0.25, 0.02


class Watch:
    """Asks the bot's own index for old entries, by their vectors, as a turn's recall would."""

    def __init__(self, index: VectorIndex, sample: list[tuple[int, bytes]]) -> None:
        self._index, self._sample = index, cycle(sample)
        self.partial_seconds = 0.0
        self.found: list[bool] = []
        self.beats: list[float] = []

    async def probe(self) -> None:
        """Recall is partial while Chroma's answer lacks more vectors than a turn reads from SQL."""
        index = self._index
        for key, data in self._sample:
            began = time.perf_counter()
            near, mark = await index.propose(BOT, vectors.unpack([data])[0], 65)
            lacking = await index.db.read(
                vectors.count_after, BOT, index.embedder.space, mark.vector_id
            )
            self.found.append(key in near)
            await asyncio.sleep(_PROBE_SECONDS)
            if lacking > hybrid._QUICK_VECTORS:
                self.partial_seconds += time.perf_counter() - began

    async def beat(self) -> None:
        """Note the time often, so that a stall shows even if it falls between two turns."""
        while True:
            self.beats.append(time.perf_counter())
            await asyncio.sleep(_BEAT_SECONDS)


async def forget(folder: Path, api_base: str) -> dict[str, float]:
    async with timed(folder, api_base) as bot:
        db, coming, times = bot.runtime.db, messages(10_000), []
        account, sample = await db.read(_choose)

        async def turn() -> None:
            times.append(await bot.turn(next(coming)))
            await asyncio.sleep(1)

        for _ in range(_TURNS_BEFORE):
            await turn()
        before, watch = times.copy(), Watch(bot.runtime.index, sample)
        times.clear()
        watching = asyncio.gather(watch.probe(), watch.beat())
        old, resident = list(folder.glob("data/chroma/*")), megabytes(os.getpid(), "VmRSS")
        began, scrubbed = time.perf_counter(), 0.0
        with started(folder / "denizen.yaml", "forget", BOT, account, "--yes") as command:
            while command.poll() is None:
                await turn()
                wanted = await db.read(state.load, state.EVERY_BOT, "scrub-requests")
                if not scrubbed and list(wanted or ()) == [BOT]:
                    scrubbed = time.perf_counter() - began
        took = time.perf_counter() - began
        assert command.returncode == 0, (folder / "log").read_text()
        assert old and not any(path.exists() for path in old)
        partial = None
        while partial != watch.partial_seconds:  # until recall has been whole for a while
            partial = watch.partial_seconds
            for _ in range(_TURNS_AFTER):
                await turn()
        assert not watching.done(), watching.result()
        watching.cancel()
        await asyncio.gather(watching, return_exceptions=True)
        return {
            "the text is off the disk, s": scrubbed,
            "the command, s": took,
            "partial recall, s": watch.partial_seconds,
            "probes that found their entry, %": 100 * mean(watch.found),
            "median turn before, ms": median(before) * 1000,
            "meanwhile": median(times) * 1000,
            "longest turn before, s": max(before),
            "longest turn, s": max(times),
            "longest stall of the event loop, s": max(b - a for a, b in pairwise(watch.beats)),
            "the bot's MB before": resident,
            "at its peak": megabytes(os.getpid(), "VmHWM"),
            "afterwards": megabytes(os.getpid(), "VmRSS"),
        }


def _choose(session: Session) -> tuple[str, list[tuple[int, bytes]]]:
    """Return a talkative person, and some of the others' vectors from all over the memory."""
    run = session.connection().execute
    account = run(text(_SOMEONE)).scalar_one()
    return account, [tuple(row) for row in run(text(_SAMPLE), {"account": account})]
