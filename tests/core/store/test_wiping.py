"""A large SQLite file loses its deleted bytes in short steps, and nothing else."""

import asyncio
import itertools
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import sqlean

from denizen.core.memory import erasure, scrubbing
from denizen.core.store import sqlite, wiping
from denizen.core.store.backend import StoreError

_TABLES = """
CREATE TABLE note (id INTEGER PRIMARY KEY, word, text);
CREATE INDEX by_word ON note (word);
CREATE VIRTUAL TABLE entry_words USING fts5(words, owners, tokenize="porter ascii");
"""


@pytest.fixture(autouse=True)
def no_rest(monkeypatch):
    monkeypatch.setattr(wiping, "_REST", 0)


class Store:
    """Rows that come, grow and go at random, each with a word of its own."""

    def __init__(self, path, seed, *pragmas):
        self.path, self.random, self.ids = path, random.Random(seed), itertools.count(1)
        self.db = sqlean.connect(path, isolation_level=None)
        for pragma in ("secure_delete=1", *pragmas, "journal_mode=WAL", "synchronous=OFF"):
            self.db.execute(f"PRAGMA {pragma}")
        self.db.executescript(_TABLES)
        self.live, self.gone = {}, set()

    def add(self, count):
        self.db.execute("BEGIN")
        for key in itertools.islice(self.ids, count):
            # FTS5 leaves out what a word shares with the one before, so the start is random.
            word = f"{self.random.randbytes(4).hex()}zq{key}qz"
            self.live[key] = text = f"{word} {'filler ' * self.random.choice([1, 9, 40, 800])}"
            self.db.execute("INSERT INTO note VALUES (?, ?, '')", (key, word))
            self.db.execute("INSERT INTO entry_words (rowid, words) VALUES (?, ?)", (key, word))
            self.db.execute("UPDATE note SET text = ? WHERE id = ?", (text, key))
        self.db.execute("COMMIT")

    def delete(self, count):
        self.db.execute("BEGIN")
        for key in sorted(self.random.sample(list(self.live), min(count, len(self.live)))):
            self.db.execute("DELETE FROM note WHERE id = ?", [key])
            self.db.execute("DELETE FROM entry_words WHERE rowid = ?", [key])
            del self.live[key]
            self.gone.add(key)
        self.db.execute("COMMIT")

    def left_on_disk(self):
        self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return self.gone.intersection(map(int, re.findall(rb"zq(\d+)qz", self.path.read_bytes())))

    def assert_whole(self):
        assert self.db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]  # FTS5's too
        assert dict(self.db.execute("SELECT id, text FROM note")) == self.live


@pytest.mark.parametrize("seed", range(6))
def test_no_deleted_word_is_left_and_no_live_row_is_harmed(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(wiping, "_PAGES_MERGED", 2)
    monkeypatch.setattr(wiping, "_FEW_INDEX_PAGES", 4)
    store = Store(tmp_path / "db", seed, f"page_size={[4096, 512, 65536][seed % 3]}")
    statements = []
    store.db.set_trace_callback(lambda sql: sql == "VACUUM" and statements.append(sql))
    for _ in range(8):
        store.add(store.random.choice([1, 30, 600]))
        store.delete(store.random.choice([1, 30, 500]))
        assert store.left_on_disk()
        wiping.wipe(store.db)
        assert store.left_on_disk() == set()
    store.assert_whole()
    assert statements == []


def test_merging_alone_would_leave_rows_in_rebalanced_pages(tmp_path):
    store = Store(tmp_path / "db", 0)
    store.add(2000)
    store.delete(1500)
    wiping.rewrite(store.db)
    store.add(2000)
    store.delete(1500)
    wiping._purge_words(store.db)
    assert store.left_on_disk()


def test_writes_between_its_steps_are_kept(tmp_path, monkeypatch):
    store, turns = Store(tmp_path / "db", 0), iter(range(60))
    store.add(4000)
    store.delete(500)
    erased = set(store.gone)

    def write(_):
        if next(turns, None) is not None:
            store.add(20)
            store.delete(10)

    monkeypatch.setattr(wiping, "_PAGES_MERGED", 3)
    monkeypatch.setattr(wiping, "_PAGES_WRITTEN", 5)
    monkeypatch.setattr(wiping, "_FEW_INDEX_PAGES", 4)
    monkeypatch.setattr(wiping, "time", type("", (), {"monotonic": int, "sleep": write}))
    with closing(sqlean.connect(store.path, isolation_level=None)) as other:
        other.execute("PRAGMA secure_delete=1")
        other.execute("PRAGMA synchronous=OFF")
        wiping.wipe(other)
    assert store.gone > erased and not store.left_on_disk() & erased
    store.assert_whole()


@pytest.mark.parametrize("pragma", ["secure_delete=0", "auto_vacuum=2"])
def test_a_file_that_another_program_has_changed_is_rewritten(tmp_path, pragma):
    store = Store(tmp_path / "db", 0, pragma)
    store.add(500)
    store.delete(400)
    wiping.wipe(store.db)
    assert store.left_on_disk() == set()
    store.assert_whole()


@pytest.mark.parametrize(
    "header",
    [
        "0d 0000 0900 0f00 00",  # the pointers run into the cells
        "0d 0000 0001 0f00 00 0100",  # a cell is in the unused space
        "0d 0010 0001 0f00 00 0f00",  # a free block is before the cells
        "0d 0f00 0001 0f00 00 0ff0",  # a free block runs off the page
    ],
)
def test_a_page_that_contradicts_itself_is_left_alone(header):
    with pytest.raises(wiping.Malformed):
        wiping.wiped(bytes.fromhex(header).ljust(4096, b"x"))


@pytest.mark.parametrize("how", ["rewrite", "wipe"])
def test_a_thousand_scrubs_do_not_damage_the_word_index(monkeypatch, how):
    """In SQLite 3.40, each `optimize` adds two levels, and an index may have only 2,000."""
    monkeypatch.setattr(wiping, "_FEW_INDEX_PAGES", 0)
    db = (sqlite3 if how == "rewrite" else sqlean).connect(":memory:", isolation_level=None)
    db.executescript(_TABLES)
    db.execute("INSERT INTO entry_words VALUES (?, '')", [" ".join(map(str, range(900)))])
    for _ in range(1050):
        db.execute("INSERT INTO entry_words VALUES ('word', '')")
        (wiping.rewrite if how == "rewrite" else wiping._purge_words)(db)
    assert db.execute("SELECT count(*) FROM entry_words('word')").fetchone() == (1050,)


def _holding(site, word):
    """Reading the files in this process would cost it its locks on them."""
    found = subprocess.run(["grep", "-rlai", word, site.data], capture_output=True, text=True)
    return found.stdout.split()


@pytest.mark.embedded
async def test_a_bot_answers_while_its_file_is_wiped(site, moss, monkeypatch):
    monkeypatch.setattr(sqlite, "_REWRITTEN_BYTES", 0)
    await moss.say("I have a pangolin")
    await moss.bot.db.write(erasure.erase, [1])
    assert _holding(site, "pangolin")
    scrub = asyncio.create_task(scrubbing.scrub(moss.bot.index, at_once=True))
    assert await moss.say("I play the tuba", "bob")
    await scrub
    assert _holding(site, "pangolin") == []
    assert site.sql("SELECT count(*) FROM entry_words('tuba')") == [(1,)]
    assert site.sql("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.embedded
async def test_a_wipe_that_is_killed_in_a_transaction_is_done_again(site, moss, monkeypatch):
    dying = f"""if True:
        import os, sys
        from {wiping.__package__} import wiping
        command = wiping._command
        wiping._command = lambda db, *what: (command(db, *what), "rebuild" in what and os._exit(99))
        wiping.main(sys.argv[1])"""
    monkeypatch.setattr(sqlite, "_REWRITTEN_BYTES", 0)
    await moss.say("I have a pangolin")
    await moss.bot.db.write(erasure.erase, [1])
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="not removed yet"):
        patch.setattr(sqlite, "python_module", lambda _, path: [sys.executable, "-c", dying, path])
        await scrubbing.scrub(moss.bot.index, at_once=True)
    assert await moss.say("I play the tuba", "bob")
    await scrubbing.scrub(moss.bot.index, at_once=True)
    assert _holding(site, "pangolin") == []
