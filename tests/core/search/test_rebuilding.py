"""After an erasure a bot's index is built again beside the old one, which goes on answering."""

import asyncio
import json
import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from denizen.core.base.errors import OperatorError
from denizen.core.memory import erasure, narrowing, rewording, scrubbing, traces
from denizen.core.search import chroma, rebuilding, vectors
from denizen.core.search import index as indexing
from denizen.core.store.tables import Entry, now
from tests.core.search.conftest import Memory, opened
from tests.support import eventually

COUNT = 250
ALL = set(range(1, COUNT + 1))


def vector_of(text):
    made = np.random.default_rng(list(text.encode())).standard_normal(8)
    return (made / np.linalg.norm(made)).tolist()


@pytest.fixture
async def filled(memory, model):
    model.vector_of = vector_of
    await memory.hear(*(f"note {n}" for n in range(COUNT)))
    return memory


async def proposed(memory):
    query = np.ones(8, np.float32)
    return set((await memory.index.propose(memory.bot.name, query, 1000))[0])


def files_with_vector(site, key):
    """Return a function that lists the files which hold this entry's vector."""
    ((data,),) = site.sql("SELECT data FROM vector WHERE entry_id = ?", key)
    return lambda: [path for path, held in site.stored_bytes().items() if data in held]


async def places(memory):
    editions = await memory.bot.db.read(rebuilding.current, memory.index.embedder.space)
    return memory.index.chroma.places(editions.store)


def after_each_batch(monkeypatch, memory, then):
    """Await `then` each time that vectors have been read for a rebuild."""
    read = memory.bot.db.read

    async def watched(work, *args):
        result = await read(work, *args)
        if work is vectors.after and args[-1] > 1:
            await then()
        return result

    monkeypatch.setattr(memory.bot.db, "read", watched)


def pending(site):
    rows = site.sql("SELECT value FROM state WHERE key = 'scrub-requests'")
    return set(json.loads(rows[0][0])) if rows else set()


@pytest.mark.embedded
@pytest.mark.parametrize("few", [0, COUNT], ids=["in a child", "in a thread"])
async def test_an_erased_vector_leaves_every_file(site, filled, monkeypatch, few):
    monkeypatch.setattr(rebuilding, "_FEW", few)
    holding = files_with_vector(site, 7)
    assert any("chroma" in path.parts for path in holding())
    await filled.bot.db.write(erasure.erase, [7])
    await scrubbing.scrub(filled.index, at_once=True)
    assert holding() == [] and pending(site) == set()
    assert await proposed(filled) == ALL - {7}


@pytest.mark.both_stores
async def test_recall_is_whole_at_every_step_and_lacks_what_was_erased(filled, monkeypatch):
    await filled.bot.db.write(erasure.erase, [7])
    seen = []

    async def look():
        await filled.index.copy_to_chroma("moss")  # as a running bot does
        seen.append(await proposed(filled))
        assert len(found := await filled.find("note 6", limit=20)) == 20 and None not in found
        assert "note 6" not in found

    after_each_batch(monkeypatch, filled, look)
    await scrubbing.scrub(filled.index, at_once=True)
    assert seen == [ALL] * 3
    assert await proposed(filled) == ALL - {7} and len(await places(filled)) == 1


@pytest.mark.both_stores
async def test_only_the_bot_concerned_is_rebuilt(site, filled):
    site.write_bot("fern")
    async with opened(site, "fern") as other:
        await other.hear("a fern's note", "another", indexed=False)
        await other.index.embed_all("fern")
        fern = Memory(other.bot)
        fern.index = filled.index
        await filled.index.copy_to_chroma("fern")
        its, before = filled.index.chroma.loaded["fern"].place, await places(filled)
        await filled.bot.db.write(erasure.erase, [COUNT + 2])  # this one can wait its hour
        async with scrubbing.scrubbed(filled.index):
            await filled.bot.db.write(erasure.erase, [7])
        assert set(before) & set(await places(filled)) == {its}
        assert await proposed(fern) == {COUNT + 1, COUNT + 2} and pending(site) == {"fern"}


@pytest.mark.embedded
async def test_the_process_that_has_the_folder_open_moves_over_and_deletes_it(site, filled):
    (old,) = await places(filled)
    async with opened(site) as command:
        await command.bot.db.write(erasure.erase, [7])
        scrub = asyncio.create_task(scrubbing.scrub(command.index, at_once=True))
        await eventually(lambda: site.sql("SELECT 1 FROM state WHERE key = 'chroma-generations'"))
        assert await proposed(filled) == ALL and not scrub.done()
        await filled.index.copy_to_chroma("moss")
        await scrub
    assert old not in await places(filled) and await proposed(filled) == ALL - {7}


@pytest.mark.embedded
async def test_a_process_that_never_moves_over_keeps_no_bytes_on_disk(site, filled, monkeypatch):
    monkeypatch.setattr(indexing, "_SWAP_SECONDS", 0)
    holding = files_with_vector(site, 7)
    async with opened(site) as command:
        await command.bot.db.write(erasure.erase, [7])
        await scrubbing.scrub(command.index, at_once=True)
    assert holding() == []
    await filled.index.copy_to_chroma("moss")
    assert await proposed(filled) == ALL - {7}


class Crash(BaseException):
    pass


@pytest.mark.both_stores
@pytest.mark.parametrize("step", ["building", "before the swap", "after the swap"])
async def test_a_crash_loses_neither_the_request_nor_recall(site, model, monkeypatch, step):
    def crash(*_):
        raise Crash

    model.vector_of = vector_of
    async with opened(site) as memory:
        await memory.hear(*(f"note {n}" for n in range(COUNT)))
        await memory.bot.db.write(erasure.erase, [7])
        with monkeypatch.context() as patch, pytest.raises(Crash):
            patch.setattr(chroma.Chroma, "delete", crash)  # so nothing is tidied up
            if step == "building":
                patch.setattr(chroma.Index, "add", crash)
            elif step == "before the swap":
                patch.setattr(rebuilding, "make_current", crash)
            await scrubbing.scrub(memory.index, at_once=True)
        left = await places(memory)
    async with opened(site) as memory:
        assert len(left) == 2 and pending(site) == {"moss"}
        with monkeypatch.context() as patch:
            patch.setattr(chroma.Index, "add", crash)  # there is nothing to fill in
            await memory.index.copy_to_chroma("moss")
        assert await proposed(memory) >= ALL - {7}
        await scrubbing.scrub(memory.index, at_once=True)
        assert await proposed(memory) == ALL - {7}
        assert len(await places(memory)) == 1 and pending(site) == set()


@pytest.mark.embedded
async def test_a_builder_that_dies_leaves_the_old_index_and_the_request(site, filled, monkeypatch):
    monkeypatch.setattr(rebuilding, "_FEW", 0)
    monkeypatch.setattr(rebuilding, "python_module", lambda *_: ["false"])
    before = await places(filled)
    await filled.bot.db.write(erasure.erase, [7])
    with pytest.raises(OperatorError, match="still holds erased entries' vectors"):
        await scrubbing.scrub(filled.index, at_once=True)
    assert await places(filled) == before and pending(site) == {"moss"}
    assert await proposed(filled) == ALL


async def test_a_stream_of_erasures_neither_starves_a_rebuild_nor_keeps_it_going(
    site, filled, monkeypatch
):
    async def after(time):
        monkeypatch.setattr(scrubbing, "now", lambda: now() + time)
        await scrubbing.scrub(filled.index)
        return ALL - await proposed(filled)

    monkeypatch.setattr(scrubbing, "_REST", 10**7)  # as if it had taken hours
    await filled.bot.db.write(erasure.erase, [7])
    after_each_batch(monkeypatch, filled, lambda: filled.bot.db.write(erasure.erase, [1]))
    assert await after(timedelta(minutes=50)) == set()
    assert await after(timedelta(minutes=70)) == {7}
    assert await after(timedelta(hours=3)) == {7} and "moss" in pending(site)
    assert await after(timedelta(days=10**5)) == {1, 7}


@pytest.mark.parametrize(
    ("change", "requests"),
    [
        (lambda s, entry: rewording.reword(s, entry, "note 0, and more"), set()),
        (lambda s, entry: narrowing.set_audience(s, entry, "private:slack:ada"), set()),
        (lambda s, entry: traces.expire(s, now()), set()),
        (lambda s, entry: erasure.forget_person(s, "moss", "slack:nobody"), {""}),
        (lambda s, entry: rewording.reword(s, entry, "something else"), {"", "moss"}),
    ],
)
async def test_only_words_that_go_are_scrubbed(site, memory, change, requests):
    await memory.hear("note 0")
    await memory.bot.db.write(lambda session: change(session, session.get_one(Entry, 1)))
    assert pending(site) == requests


@pytest.mark.embedded
async def test_the_folder_that_0_1_0_shared_among_bots_serves_until_it_is_replaced(site):
    shutil.copytree(Path(__file__).parents[2] / "releases" / "0.1.0" / "data", site.data)
    (shared,) = (site.data / "chroma").iterdir()
    ((space,),) = site.sql("SELECT DISTINCT space FROM vector")
    site.sql("""REPLACE INTO state VALUES ('', 'scrub-wanted', '{"by": "2020", "count": 1}')""")
    async with opened(site) as memory:
        index = memory.index
        index.embedder.space = space
        bots = dict(site.sql("SELECT bot, max(id) FROM vector GROUP BY bot"))
        for bot in bots:
            await index.copy_to_chroma(bot)
        assert {one.place for one in index.chroma.loaded.values()} == {shared.name}
        await scrubbing.scrub(index, at_once=True)
        assert not shared.exists() and len(await places(memory)) == len(bots)
        assert {bot: index.chroma.mark(bot).vector_id for bot in bots} == bots


@pytest.mark.embedded
@pytest.mark.parametrize(("is_serving", "batches"), [(True, [100, 100, 50]), (False, [COUNT])])
async def test_a_bot_that_serves_fills_a_lost_index_a_little_at_a_time(
    filled, monkeypatch, is_serving, batches
):
    sizes, add = [], chroma.Index.add
    monkeypatch.setattr(chroma.Index, "add", lambda i, b: (add(i, b), sizes.append(len(b.ids))))
    filled.index.chroma.discard("moss")
    filled.index.is_serving = is_serving
    await filled.index.copy_to_chroma("moss")
    assert sizes == batches and await proposed(filled) == ALL
