"""The real command, in a new process each time."""

import asyncio
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path
from statistics import median

import httpx

from benchmarks.speed.building import BOT, configure, write_lines
from benchmarks.speed.turns import messages
from denizen.core.base.message import Message
from tests.launcher import clean_env
from tests.standins import slack

DENIZEN = str(Path(sys.executable).with_name("denizen"))
_TOKEN = "benchmark-token"
_AT_ONCE = 8


@contextmanager
def started(config: Path, *words: object) -> Iterator[subprocess.Popen[bytes]]:
    """Its log is the file `log` beside the config."""
    command = [DENIZEN, *map(str, words), "--config", str(config)]
    with (
        config.with_name("log").open("ab") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env=clean_env()) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


def quick_commands() -> dict[str, float]:
    def seconds(*words: object) -> float:
        began = time.perf_counter()
        subprocess.run([DENIZEN, *words], check=True, capture_output=True, env=clean_env())
        return time.perf_counter() - began

    with tempfile.TemporaryDirectory() as folder:
        config = configure(Path(folder))
        return {
            "--help, s": median(seconds("--help") for _ in range(5)),
            "check, s": median(seconds("check", "--config", config) for _ in range(5)),
        }


def importing(count: int) -> dict[str, float]:
    """From the start of the process until the last message can be found by its words."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config, lines = configure(folder), write_lines(folder / "lines.jsonl", count, "import")
        began = time.perf_counter()
        with started(config, "import", BOT, lines) as process:
            while f"Stored {count:,}" not in (folder / "log").read_text():
                assert process.poll() is None, (folder / "log").read_text()
                time.sleep(0.05)
            stored = time.perf_counter() - began
            with closing(sqlite3.connect(folder / "data" / "denizen.db")) as db:
                assert db.execute("SELECT count(*) FROM entry_words").fetchone() == (count,)
                while not (first := db.execute("SELECT count(*) FROM vector").fetchone()[0]):
                    time.sleep(0.05)
                time.sleep(10)
                (later,) = db.execute("SELECT count(*) FROM vector").fetchone()
    return {"messages a second": count / stored, "vectors a second": (later - first) / 10}


@asynccontextmanager
async def running(
    folder: Path, api_base: str
) -> AsyncIterator[tuple[int, httpx.AsyncClient, dict[str, float]]]:
    """`denizen run` on Slack. Yields its pid, a client, and the times of its first message."""
    async with slack.Stage() as stage:
        platforms = {"platforms": {"slack": stage.settings}}
        config = configure(folder, api_base, bot=platforms, web={"port": 0, "token": _TOKEN})
        (folder / "log").write_text("")
        began = time.perf_counter()
        with started(config, "run") as process:
            await stage.ready()
            key = f"message:slack:{await stage.dm(f'person-{time.time()}', 'Hello.')}"
            with closing(sqlite3.connect(folder / "data" / "denizen.db")) as db:
                while not db.execute("SELECT 1 FROM job WHERE key = ?", [key]).fetchone():
                    await asyncio.sleep(0.02)
            accepted = time.perf_counter() - began
            while not (url := re.search(r"(\S+)/health", (folder / "log").read_text())):
                await asyncio.sleep(0.1)
            while not await stage.posts():
                await asyncio.sleep(0.05)
            times = {"to accepting, s": accepted, "to its reply, s": time.perf_counter() - began}
            options = {"headers": {"Authorization": f"Bearer {_TOKEN}"}, "trust_env": False}
            async with httpx.AsyncClient(base_url=url[1], timeout=300, **options) as web:
                yield process.pid, web, times


async def say(web: httpx.AsyncClient, message: Message) -> None:
    line = message.model_dump(mode="json", exclude_defaults=True, exclude={"time"})
    answer = await web.post(f"/bots/{BOT}/messages", json=line)
    assert answer.raise_for_status().json()["text"], answer.text


def megabytes(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 / 1e6


async def start(folder: Path, api_base: str) -> dict[str, float]:
    runs = []
    for _ in range(3):
        async with running(folder, api_base) as (_, _, times):
            runs.append(times)
    return {name: median(run[name] for run in runs) for name in runs[0]}


async def memory(folder: Path, api_base: str, turns: int) -> dict[str, float]:
    """Growth is counted from a warm process, a twentieth as many turns in."""
    async with running(folder, api_base) as (pid, web, _):

        async def talk(count: int) -> None:
            coming = messages(count)

            async def one_after_another() -> None:
                for message in coming:
                    await say(web, message)

            await asyncio.gather(*(one_after_another() for _ in range(_AT_ONCE)))

        await talk(turns // 20)
        began = time.perf_counter()
        warm = megabytes(pid, "VmRSS")
        await talk(turns)
        return {
            "resident MB, warm": warm,
            f"after {turns:,} turns": megabytes(pid, "VmRSS"),
            "growth, %": (megabytes(pid, "VmRSS") / warm - 1) * 100,
            "peak MB": megabytes(pid, "VmHWM"),
            "turns a second": turns / (time.perf_counter() - began),
        }
