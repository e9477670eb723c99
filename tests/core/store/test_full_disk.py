"""`denizen run` on the Slack stand-in, with a disk that really refuses its writes."""

import asyncio
import re
import resource
import sqlite3
import subprocess
import sys
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.site import clean_env
from tests.standins.slack import Stage
from tests.support import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and /proc")


def on_a_small_disk(folder):
    """Words that give a command 40 MB of its own at `folder`; none without user namespaces."""
    mount = 'mount -t tmpfs -o size=40m tmpfs "$0" && exec "$@"'
    words = ["env", "unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(folder)]
    return [] if subprocess.run([*words, "true"], capture_output=True).returncode else words


class Run:
    def __init__(self, process, data):
        self.process, self.log = process, ""
        self.data = Path(f"/proc/{process.pid}/root{data}")

    async def follow(self):
        async for line in self.process.stderr:
            self.log += line.decode()

    async def health_is(self, status):
        async with httpx.AsyncClient(trust_env=False, timeout=120) as client:
            url = re.search(r"http://\S+/health", self.log)[0]
            return (await client.get(url)).json()["status"] == status

    @contextmanager
    def over_quota(self):
        """The disk seems to have room, and each write fails."""
        soft, hard = resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (0, hard))
        yield "the disk refused"
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (soft, hard))

    @contextmanager
    def filled(self):
        with suppress(OSError), (self.data / "ballast").open("wb", buffering=0) as ballast:
            for _ in range(1000):  # more than the small disk holds, and no threat to a real one
                ballast.write(bytes(1 << 16))
        yield "the disk is full"
        (self.data / "ballast").unlink()


@asynccontextmanager
async def running(site, prefix):
    process = await asyncio.create_subprocess_exec(
        *prefix, *site.command("run"), stderr=subprocess.PIPE, env=clean_env()
    )
    run = Run(process, site.data)
    following = asyncio.create_task(run.follow())
    try:
        yield run
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await following
        print(run.log)
    assert await process.wait() == 0 and "Traceback" not in run.log


async def live_through(fault, run, slack, model):
    """One turn is in hand when the disk fails, and one message comes while it is failing."""
    failing, asked, before = [], len(model.requests), len(await slack.posts())

    async def once_it_fails(_):
        await eventually(lambda: failing)
        return "In hand."

    async def posted(least):
        return len(await slack.posts()) >= before + least

    model.script(once_it_fails)
    await slack.dm("ada", "hello")
    await eventually(lambda: len(model.requests) > asked, 300)
    with fault() as complaint:
        failing.append(True)
        await slack.dm("bo", "hello")
        await eventually(lambda: complaint in run.log)
        await eventually(lambda: run.health_is("down"))
        assert not await posted(1)
    await slack.redeliver()
    await eventually(lambda: posted(2))
    await eventually(lambda: run.health_is("ok"))


async def test_a_full_disk_stops_intake_damages_nothing_and_work_resumes(site, model):
    site.data.mkdir()
    prefix = on_a_small_disk(site.data)
    async with Stage() as slack:
        limits = {"outage_notice_seconds": 3600}
        site.write_bot(platforms={"slack": slack.settings}, limits=limits)
        async with running(site, prefix) as run:
            await slack.ready()
            faults = [run.over_quota, run.filled] if prefix else [run.over_quota]
            for fault in faults:
                await live_through(fault, run, slack, model)
            for name in ("denizen.db", "denizen.db-wal"):  # the small disk ends with the process
                (site.folder / name).write_bytes((run.data / name).read_bytes())
        answered = sorted(post.conversation for post in await slack.posts())
    assert answered == sorted(["dm:ada", "dm:bo"] * len(faults))
    with closing(sqlite3.connect(site.folder / "denizen.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("SELECT count(*) FROM turn").fetchone() == (len(answered),)
