"""Chroma is filled again after forgetting, while the bot goes on answering."""

from datetime import timedelta

import pytest

from denizen.core.memory import scrubbing
from denizen.core.search.index import new_generation
from denizen.core.store.tables import now

COUNT = 350


@pytest.fixture
async def emptied(memory, model):
    model.vector_of = lambda text: [1.0, float(len(text))]
    await memory.hear(*(f"note {n}" for n in range(COUNT)))
    await memory.bot.db.write(new_generation)
    return memory.index


def watch_adds(index, monkeypatch, then=lambda: None):
    sizes, add = [], index.chroma.add

    def watched(bot, rows):
        add(bot, rows)
        sizes.append(len(rows))
        then()

    monkeypatch.setattr(index.chroma, "add", watched)
    return sizes


@pytest.mark.parametrize(("is_serving", "batches"), [(True, [100, 100, 100, 50]), (False, [COUNT])])
async def test_a_bot_that_serves_adds_a_little_at_a_time(emptied, monkeypatch, is_serving, batches):
    sizes, emptied.is_serving = watch_adds(emptied, monkeypatch), is_serving
    await emptied.copy_to_chroma("moss")
    assert sizes == batches
    assert emptied.chroma.mark("moss").vector_id == COUNT


async def test_a_copy_that_another_process_has_outdated_is_dropped(site, emptied, monkeypatch):
    def forget_someone():
        site.sql("""UPDATE state SET value = '"newer"' WHERE key = 'chroma-generation'""")

    sizes, emptied.is_serving = watch_adds(emptied, monkeypatch, forget_someone), True
    await emptied.copy_to_chroma("moss")
    assert sizes == [100]
    (outdated,) = (site.data / "chroma").iterdir()
    await emptied.copy_to_chroma("moss")
    assert not outdated.exists()
    assert emptied.chroma.mark("moss").vector_id == COUNT


async def test_the_next_rewrite_waits_longer_the_more_there_is_to_refill(emptied, monkeypatch):
    async def is_rewritten(after):
        monkeypatch.setattr(scrubbing, "now", lambda: now() + after)
        await emptied.copy_to_chroma("moss")
        await emptied.db.write(scrubbing.request)
        await scrubbing.scrub(emptied)
        return emptied.chroma.mark("moss").vector_id == 0

    monkeypatch.setattr(scrubbing, "_REFILL_SECONDS", 60)  # as if it held 20 million
    assert await is_rewritten(after=timedelta(0))
    assert not await is_rewritten(after=timedelta(days=4))
    assert await is_rewritten(after=timedelta(days=5))
