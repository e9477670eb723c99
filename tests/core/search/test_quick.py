"""The recall that every turn does unasked, in a memory too large to go through."""

import pytest

from denizen.core.search import fulltext
from denizen.core.search.fulltext import Words
from denizen.core.store.prepared import Filter
from denizen.core.store.tables import Entry
from tests.core.search.conftest import said

pytestmark = pytest.mark.both_stores


@pytest.fixture
async def crowd(memory):
    early = [said("my dog is called Pickle"), said("a greyhound sleeps all day", "bo")]
    await memory.hear(*early, *(said(f"nice dog {n}", f"u{n}") for n in range(60)), indexed=False)

    async def match(text, where=None, favoured=(), **options):
        words = Words("moss", text, **options)
        return await memory.bot.db.read(fulltext.match, words, where or Filter(), 10, favoured)

    return match


async def test_a_rare_word_is_found_however_old_among_common_ones(crowd):
    assert list(await crowd("nice dog greyhounds", effort=20)) == [2]


async def test_a_common_word_is_found_in_the_newest_entries_and_in_the_askers_own(crowd):
    assert set(await crowd("dog", effort=20)) <= set(range(43, 63))
    assert 1 in await crowd("dog", favoured=["slack:ada"], effort=20)


async def test_a_search_that_was_asked_for_goes_through_everything(crowd):
    assert list(await crowd("dog", Filter(Entry.id < 3))) == [1]
    assert list(await crowd("dog", conversation_id=1)) == [1]


async def test_the_best_matches_come_first_and_only_those_that_pass_the_filter(crowd):
    assert next(iter(await crowd("dog pickle", effort=1000))) == 1
    assert list(await crowd("dog pickle", Filter(Entry.id == 5), effort=1000)) == [5]


async def test_a_new_word_is_found_at_once_though_common_ones_are_not_counted_again(memory):
    await memory.hear(*(f"nice dog {n}" for n in range(150)), indexed=False)

    async def best():
        words = Words("moss", "dog greyhound", effort=1000)
        return list(await memory.bot.db.read(fulltext.match, words, Filter(), 1))

    assert await best() == [150]
    await memory.hear("a greyhound", "another dog", indexed=False)
    assert await best() == [151]
