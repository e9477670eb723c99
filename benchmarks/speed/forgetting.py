"""What `denizen forget` costs a running bot, which gets a message each second meanwhile."""

import asyncio
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from statistics import median

from benchmarks.speed.building import BOT
from benchmarks.speed.commands import megabytes, running, say, started
from benchmarks.speed.turns import messages

_SOMEONE = """SELECT account FROM entry WHERE account LIKE 'bluesky:%'
    GROUP BY account ORDER BY count(*) DESC LIMIT 1 OFFSET 100"""
_MARK = "SELECT int_value FROM collection_metadata WHERE key = 'vector_id'"


async def forget(folder: Path, api_base: str) -> dict[str, float]:
    with closing(sqlite3.connect(folder / "data" / "denizen.db")) as db:
        (account,) = db.execute(_SOMEONE).fetchone()
        (last,) = db.execute("SELECT max(id) FROM vector").fetchone()
    async with running(folder, api_base) as (pid, web, _):
        coming, times = messages(10_000), []

        async def turn() -> None:
            began = time.perf_counter()
            await say(web, next(coming))
            times.append(time.perf_counter() - began)
            await asyncio.sleep(1)

        for _ in range(20):
            await turn()
        usual, began = median(times), time.perf_counter()
        times.clear()
        with started(folder / "denizen.yaml", "forget", BOT, account, "--yes") as command:
            while command.poll() is None:
                await turn()
        assert command.returncode == 0, (folder / "log").read_text()
        erased = time.perf_counter() - began
        while _in_chroma(folder) < last:
            await turn()
        return {
            "the command, s": erased,
            "Chroma full again, s": time.perf_counter() - began,
            "median turn before, ms": usual * 1000,
            "meanwhile": median(times) * 1000,
            "longest turn, s": max(times),
            "peak MB": megabytes(pid, "VmHWM"),
        }


def _in_chroma(folder: Path) -> int:
    """Its last vector, read with no lock, so that the bot is not disturbed."""
    for path in folder.glob("data/chroma/*/chroma.sqlite3"):
        uri = f"{path.as_uri()}?immutable=1"
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(uri, uri=True)) as db:
            return (db.execute(_MARK).fetchone() or [0])[0]
    return 0
