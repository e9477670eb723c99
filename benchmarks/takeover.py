"""The takeover run: mentions on Slack and Discord, while workers and Postgres fail under them.

    python -m benchmarks.takeover [--mentions 300] [--seed 1]

Three processes share Postgres and a Chroma server. The one that holds the platforms is killed. The
next is paused until it has been taken over, and is then resumed. Last, Postgres crashes, and starts
again. It prints its counts as JSON, and exits 1 unless every count under `errors` is 0.
"""

import argparse
import asyncio
import json
import signal
import sys
import tempfile
import time
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from benchmarks.faults import PATIENCE, Trial, plan
from tests.end_to_end.processes import Run, staged
from tests.servers import Servers
from tests.site import Site
from tests.standins.model import ModelServer
from tests.support import eventually

PLATFORMS = ("slack", "discord")
IN_HAND = "SELECT id FROM procrastinate_jobs WHERE status = 'doing'"


class Takeover(Trial):
    async def under_load(self, share):
        """Start sending the next share of the mentions, and return amid their turns."""
        batch = self.mentions[self._sent : self._sent + int(share * len(self.mentions)) + 1]
        self._sent, steps = self._sent + len(batch), self._steps
        sending = asyncio.create_task(self._send(batch, pause=0.3))
        await eventually(lambda: self._steps > steps + len(batch) // 2, PATIENCE)
        await eventually(lambda: self.site.sql(IN_HAND), PATIENCE)
        return sending

    async def kill(self, run):
        sending = await self.under_load(0.25)
        await run.stop(signal.SIGKILL)
        self.counts["drains in hand at the kill"] = len(self.site.sql(IN_HAND))
        await sending

    async def pause(self, run, others):
        sending = await self.under_load(0.25)
        run.send_signal(signal.SIGSTOP)
        held, began = set(self.site.sql(IN_HAND)), time.monotonic()
        await sending
        await holder(others)
        await eventually(lambda: not held & set(self.site.sql(IN_HAND)), PATIENCE)
        self.counts["seconds paused"] = round(time.monotonic() - began)
        sending = await self.under_load(0.1)
        run.send_signal(signal.SIGCONT)
        await sending

    async def crash(self, postgres):
        sending = await self.under_load(0.4)
        await asyncio.to_thread(postgres.stop)
        await asyncio.sleep(3)
        await asyncio.to_thread(postgres.start)
        await sending

    async def drained(self):
        with suppress(TimeoutError):
            while (seen := self._progress()) != (len(self.mentions), 0):
                await eventually(lambda seen=seen: self._progress() != seen, PATIENCE)


async def holder(runs):
    """The one that has taken Slack."""
    return await eventually(lambda: next((r for r in runs if "on slack as" in r.log), None), 300)


async def measure(site, postgres, mentions, seed):
    started = time.monotonic()
    async with staged(*PLATFORMS) as stages, AsyncExitStack() as stack:
        trial = Takeover(site, stages, plan(mentions, seed, PLATFORMS), seed)
        first = await stack.enter_async_context(Run(site))
        await trial.connected(first)
        rest = [await stack.enter_async_context(Run(site, "worker")) for _ in range(2)]
        for run in rest:
            await run.says("stands by")
        await trial.kill(first)
        second = await holder(rest)
        await trial.pause(second, [run for run in rest if run is not second])
        await trial.crash(postgres)
        await trial.drained()
        trial.counts["clean exits"] = [await run.stop() for run in rest].count(0)
        errors = await trial.errors()
    seconds = round(time.monotonic() - started)
    return {"mentions": mentions, "seconds": seconds, **trial.counts, "errors": errors}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mentions", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder to leave the logs in")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ModelServer() as model,
        Servers(durable=True) as servers,
        servers.store() as keys,
    ):
        site = Site((options.keep or Path(scratch)).resolve(), model, **keys)
        result = asyncio.run(measure(site, servers.postgres, options.mentions, options.seed))
    print(json.dumps(result, indent=2))
    sys.exit(any(result["errors"].values()))


if __name__ == "__main__":
    main()
