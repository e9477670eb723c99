import asyncio
import shutil
import sqlite3
from contextlib import closing

import pytest

from denizen.core.base.errors import OperatorError
from denizen.core.memory import scrubbing
from denizen.core.store import state
from denizen.core.store.sqlite import FILE_NAME, FileLocks
from denizen.core.work import inbox
from tests.operating import OWNER, answers, cli, live, queued
from tests.standins.model import call
from tests.support import eventually


@pytest.fixture
def file(tmp_path):
    return tmp_path / "it's a #1 backup?.db"


async def redeliver(moss, *messages):
    for message in messages:
        await inbox.receive(moss.bot, moss.surface.via, message)
    await moss.settle()


async def test_a_backup_made_amid_writes_holds_whole_transactions(site, moss, file):
    def write_a_pair(session, number):
        for key in ("left", "right"):
            state.save(session, "moss", key, [number] * 5000)

    async def keep_writing():
        for number in range(10**9):
            await moss.bot.db.write(write_a_pair, number)
            await asyncio.sleep(0.01)

    await moss.bot.db.write(write_a_pair, -1)
    writing = asyncio.create_task(keep_writing())
    done = await asyncio.to_thread(site.run, "backup", file)
    assert not writing.done()
    writing.cancel()
    assert done.stdout == f"{file}\n" and file.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(file)) as copy:
        assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        left, right = copy.execute("SELECT value FROM state WHERE key IN ('left', 'right')")
    assert left == right


async def test_a_restore_into_an_empty_folder_brings_memory_and_search_back(site, model, file):
    model.script(call("memory_insert", label="human", new_string="Keeps bees."), "Lovely.")
    async with live(site) as moss:
        old = await moss.send("My hives are behind the chapel")
        await moss.settle()
        await cli(site, "backup", file)
    shutil.rmtree(site.data)
    await cli(site, "restore", file)
    async with live(site, recall=6) as moss:
        await redeliver(moss, old)
        assert moss.posts == [] and await queued(site) == []
        assert await moss.say("Where are my hives?", room="another") == "Noted."
    assert "Keeps bees." in model.last.text and "behind the chapel" in model.last.text


async def test_nothing_that_was_posted_after_the_backup_is_posted_again(site, model, file):
    limits = {"message_characters": 100}
    async with live(site, limits=limits) as moss:
        moss.surface.adapter = None
        sent = [await moss.send("its reply waits in the outbox")]
        await moss.settle()
        await cli(site, "pause", "moss")
        sent.append(await moss.send("it waits in the inbox"))
        await cli(site, "backup", file)
        moss.surface.adapter = moss.wall
        await cli(site, "resume", "moss")
        sent += [await moss.send(text) for text in ("after the backup", "!whoami", "x" * 101)]
        await moss.settle()
        to_owner = [post for post in moss.posts if "limits.message_characters" in post.text]
        assert (len(moss.posts), len(to_owner)) == (6, 1)
    await cli(site, "restore", file, "--yes")
    await cli(site, "resume", "moss")
    async with live(site, limits=limits) as moss:
        await redeliver(moss, *sent)
        assert moss.posts == []
        parked = await queued(site)
        assert [row["state"] for row in parked] == ["parked"] * 4
        assert await moss.say("something new") == "Noted."

        wanted = next(row["number"] for row in parked if row["text"] == "after the backup")
        await cli(site, "queue", "--retry", wanted, "--drop", "all")
        await moss.settle()
        await redeliver(moss, *sent)
        assert answers(moss, *sent) == ["Noted."] and await queued(site) == []


async def test_a_held_reply_stays_held_and_is_looked_for_before_it_is_sent(site, file):
    async with live(site, approval=True) as moss:
        await moss.say("hi")
        await cli(site, "backup", file)
    await cli(site, "restore", file, "--yes")
    async with live(site) as moss:
        (held,) = await queued(site)
        assert held["state"] == "held" and "after the backup" in held["reason"]
        await moss.say(f"!approve {held['number']}", OWNER)
        assert [post.maybe_sent for post in moss.posts if post.text == "Noted."] == [True]


async def test_a_restore_warns_that_the_forgotten_are_back(site, file):
    async with live(site) as moss:
        await moss.say("I keep a quokka")
        await cli(site, "backup", file)
        await moss.say("!forget me")
        await moss.say("!confirm")
        await eventually(lambda: not site.sql("SELECT 1 FROM entry WHERE text LIKE '%quokka%'"))
    assert "forgotten" in (await cli(site, "restore", file, "--yes")).stderr
    assert site.files_holding("quokka")


async def test_each_database_that_a_restore_replaces_is_kept_and_can_be_restored(site, file):
    await cli(site, "queue")
    await cli(site, "backup", file)
    await cli(site, "pause", "moss")
    for _ in range(2):
        await cli(site, "restore", file, "--yes")
    assert not site.sql("SELECT 1 FROM state WHERE key = 'paused'")
    first, _ = sorted(site.folder.glob("data-before-restore-*"))
    await cli(site, "restore", first, "--yes")
    assert site.sql("SELECT 1 FROM state WHERE key = 'paused'")


async def test_a_restore_mends_a_damaged_store(site, file):
    await cli(site, "pause", "moss")
    await cli(site, "backup", file)
    for name in ("denizen.db", "denizen.db-wal"):
        (site.data / name).write_bytes(b"rubble" * 1000)
    with pytest.raises(OperatorError, match=r"denizen\.db: this is not a database"):
        await cli(site, "backup", site.folder)
    await cli(site, "restore", file, "--yes")
    assert site.sql("SELECT 1 FROM state WHERE key = 'paused'")


async def test_a_restore_is_refused_while_the_store_is_in_use(site, file):
    async with site.open() as moss:
        await cli(site, "backup", file)
        with pytest.raises(OperatorError, match="another command has it open"):
            await cli(site, "restore", file, "--yes")
        assert await moss.say("still here?") == "Noted."
    (running := FileLocks(site.data)).take("run")
    with closing(running), pytest.raises(OperatorError, match="`denizen run` is using it"):
        await cli(site, "restore", file, "--yes")


async def test_a_restore_that_is_refused_changes_nothing(site, file, tmp_path):
    await cli(site, "queue")
    await cli(site, "backup", file)
    whole, before = file.read_bytes(), (site.data / "denizen.db").read_bytes()
    with pytest.raises(OperatorError, match="add --yes"):
        await cli(site, "restore", file)
    with closing(sqlite3.connect(file)) as newer, newer:
        newer.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(OperatorError, match=r"backup\?\.db: written by a newer"):
        await cli(site, "restore", file, "--yes")
    for data in (b"", b"a letter", whole[: len(whole) // 2], whole[:-9000] + b"\xff" * 9000):
        file.write_bytes(data)
        with pytest.raises(OperatorError, match="not a Denizen backup"):
            await cli(site, "restore", file, "--yes")
    for path in (tmp_path, tmp_path / "none", "x" * 300):
        with pytest.raises(OperatorError, match="no such file"):
            await cli(site, "restore", path, "--yes")
    assert (site.data / "denizen.db").read_bytes() == before
    assert not list(site.folder.glob("data-before*"))


async def test_a_backup_overwrites_nothing_and_leaves_no_scraps(site, tmp_path):
    folder = tmp_path / "backups"
    folder.mkdir()
    with pytest.raises(OperatorError, match="nothing to back up"):
        await cli(site, "backup", folder)
    await cli(site, "queue")
    made = (await cli(site, "backup", folder)).stdout.strip()
    with pytest.raises(OperatorError, match="already exists"):
        await cli(site, "backup", made)
    for target in (folder / "no" / "such.db", folder / ("x" * 300)):
        with pytest.raises(OperatorError, match="cannot be written"):
            await cli(site, "backup", target)
    assert [str(path) for path in folder.iterdir()] == [made]


@pytest.mark.parametrize("then", ["restore", "forget"])
@pytest.mark.parametrize("folder", [".restoring", "tmpab_12cd3"])
async def test_the_copy_that_a_killed_restore_left_is_removed(site, file, folder, then):
    async with site.open() as moss:
        await moss.say("I have a pangolin")
        await cli(site, "backup", file)
        (site.data / folder).mkdir()
        shutil.copy(file, site.data / folder / FILE_NAME)
        if then == "forget":
            await moss.say("!forget me")
            await moss.say("!confirm")
            await scrubbing.scrub(moss.runtime.index, at_once=True)
            assert site.files_holding("pangolin") == []
    if then == "restore":
        await cli(site, "restore", file, "--yes")
    assert list(site.data.glob(f"*/{FILE_NAME}")) == []
