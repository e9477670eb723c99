"""`denizen run` in a process of its own, and the three platforms for it to live on."""

import asyncio
import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from itertools import count
from pathlib import Path

from tests.site import clean_env
from tests.standins import bluesky, discord, slack
from tests.support import eventually

STAGES = {"bluesky": bluesky.Stage, "discord": discord.Stage, "slack": slack.Stage}
_runs = count(1)


@asynccontextmanager
async def staged(*names):
    async with AsyncExitStack() as stack:
        yield {name: await stack.enter_async_context(STAGES[name]()) for name in names or STAGES}


def rows(site, query, *values):
    with closing(sqlite3.connect(site.data / "denizen.db", timeout=60)) as database:
        return database.execute(query, values).fetchall()


def unfinished(site):
    """The messages and posts that the queue is not done with."""
    return rows(site, "SELECT kind, state, reason FROM job WHERE state != 'done' AND via != '*'")


def _env():
    return clean_env(**{key: os.environ[key] for key in ["PYTHONPATH"] if key in os.environ})


class Launcher:
    """Forks one run at a time from a process that has done the slow imports."""

    def __enter__(self):
        self._process = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.launcher"],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=_env(),
        )
        return self

    def __exit__(self, *error):
        self._process.__exit__(*error)

    def start(self, command, output):
        order = {"command": command, "output": list(map(str, output))}
        print(json.dumps(order), file=self._process.stdin, flush=True)
        return self._next_number(), self._next_number

    def _next_number(self):
        return int(self._process.stdout.readline())


class Run:
    """One run of the command. Leaving the block kills it, if it is still there."""

    def __init__(self, site, *options, launcher=None):
        self._command = site.command("run", *options)
        number = next(_runs)
        self._output = [site.folder / f"run-{number}.{name}" for name in ("out", "log")]
        self._start = launcher.start if launcher else _execute

    async def __aenter__(self):
        for path in self._output:
            path.touch()
        self._pid, wait = await asyncio.to_thread(self._start, self._command, self._output)
        self._exit = asyncio.create_task(asyncio.to_thread(wait))
        return self

    async def __aexit__(self, kind, error, trace):
        await self.stop(signal.SIGKILL)
        if error:
            error.add_note(f"The log of `denizen run` ends:\n{self.log[-6000:]}")

    @property
    def out(self):
        return self._output[0].read_text()

    @property
    def log(self):
        return self._output[1].read_text()

    def send_signal(self, number):
        if not self._exit.done():
            with suppress(ProcessLookupError):
                os.kill(self._pid, number)

    async def status(self):
        return await asyncio.shield(self._exit)

    async def stop(self, number=signal.SIGTERM):
        self.send_signal(number)
        return await self.status()

    async def until(self, probe, timeout=300):
        """Like `eventually`, but it fails at once if the process ends."""

        def while_alive():
            assert not self._exit.done(), f"it exited with status {self._exit.result()}"
            return probe()

        return await eventually(while_alive, timeout)

    async def says(self, *texts):
        await self.until(lambda: all(text in self.log for text in texts))


def _execute(command, output):
    with output[0].open("w") as out, output[1].open("w") as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=out, stderr=log, env=_env()
        )
    return process.pid, process.wait
