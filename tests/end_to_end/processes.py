"""`denizen run` in a process of its own, and the three platforms for it to live on."""

import asyncio
import os
import signal
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count
from pathlib import Path

from tests.launcher import FORKED, clean_env
from tests.launcher import Launcher as Launcher
from tests.standins import bluesky, discord, slack
from tests.support import eventually

STAGES = {"bluesky": bluesky.Stage, "discord": discord.Stage, "slack": slack.Stage}
_runs = count(1)


@asynccontextmanager
async def staged(*names):
    async with AsyncExitStack() as stack:
        yield {name: await stack.enter_async_context(STAGES[name]()) for name in names or STAGES}


def unfinished(site):
    """The messages and posts that the queue is not done with."""
    return site.sql("SELECT kind, state, reason FROM job WHERE state != 'done' AND via != '*'")


class Run:
    """A command in the background, by default `run`. Leaving the block kills it, if it is there."""

    def __init__(self, site, *words, env=None, launcher=FORKED):
        self._command, self._launcher = site.command(*words or ["run"]), launcher
        self._env = clean_env(**(env or {}))
        number = next(_runs)
        self._output = [site.folder / f"run-{number}.{name}" for name in ("out", "log")]

    async def __aenter__(self):
        out, log = (path.open("a") for path in self._output)
        with Path(os.devnull).open() as nothing, out, log:
            self.process = await asyncio.to_thread(
                self._launcher.start, self._command, [nothing, out, log], self._env
            )
        return self

    async def __aexit__(self, kind, error, trace):
        await self.stop(signal.SIGKILL)
        if error:
            error.add_note(f"The log of `denizen {self._command[1]}` ends:\n{self.log[-6000:]}")

    @property
    def out(self):
        return self._output[0].read_text()

    @property
    def log(self):
        return self._output[1].read_text()

    def send_signal(self, number):
        self.process.send_signal(number)

    async def status(self):
        while self.process.poll() is None:
            await asyncio.sleep(0.02)
        return self.process.returncode

    async def stop(self, number=signal.SIGTERM):
        self.send_signal(number)
        return await self.status()

    async def until(self, probe, timeout=300):
        """Like `eventually`, but it fails at once if the process ends."""

        def while_alive():
            assert self.process.poll() is None, f"it exited with status {self.process.returncode}"
            return probe()

        return await eventually(while_alive, timeout)

    async def says(self, *texts):
        await self.until(lambda: all(text in self.log for text in texts))
