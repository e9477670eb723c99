import random
import zlib

import pytest

from denizen.core.audience import Reader
from denizen.core.search.dates import range_bound
from denizen.core.work import inbox
from tests.core.search.conftest import opened, said

pytestmark = pytest.mark.both_stores

STRANGER = Reader(frozenset({"public"}))


def scattered(text):
    """A quick vector that means nothing, except that all texts on a garden are alike."""
    rng = random.Random(zlib.crc32(text.encode()))
    return [3.0 * ("garden" in text), *(rng.uniform(-1, 1) for _ in range(7))]


async def test_a_message_is_found_by_its_meaning_with_no_word_in_common(memory):
    await memory.hear("We adopted a puppy", "The train was late", "Rents keep rising")
    assert await memory.find("dog", limit=1) == ["We adopted a puppy"]


async def test_a_code_is_found_among_others_that_mean_the_same(memory):
    await memory.hear(*(f"the order number is {4400 + n}" for n in range(30)))
    assert await memory.find("order 4417", limit=1) == ["the order number is 4417"]


async def test_nothing_is_found_in_an_empty_memory(memory):
    assert await memory.find("anything") == []


async def test_tags_filter_by_any_or_by_all(memory):
    await memory.file("Tea is at four", "food", "times")
    await memory.file("Tea cakes are sold out", "food")
    await memory.file("Tea towels are in the drawer", "kitchen")
    tags = frozenset({"food", "times"})
    assert set(await memory.find("tea", tags=tags)) == {"Tea is at four", "Tea cakes are sold out"}
    assert await memory.find("tea", tags=tags, all_tags=True) == ["Tea is at four"]


@pytest.mark.parametrize("person", ["Émile", "émile", "@ÉMILE", "U7", "slack:U7"])
async def test_a_person_filter_takes_a_name_or_an_id_and_leaves_out_neighbours(memory, person):
    await memory.hear(
        said("who wants tea?", thread="t"), said("tea for me", "U7", name="Émile", thread="t")
    )
    assert await memory.find("tea", person=person) == ["tea for me"]


async def test_a_time_filter_includes_the_whole_of_its_last_day(memory):
    days = ["04T23:59", "05T00:00", "06T23:59", "07T00:00"]
    await memory.hear(*(said(f"tea {day}", time=f"2026-01-{day}", thread="t") for day in days))
    span = {"start": range_bound("2026-01-05"), "end": range_bound("2026-01-06", end=True)}
    assert sorted(await memory.find("tea", **span)) == ["tea 05T00:00", "tea 06T23:59"]
    assert await memory.find("", **span) == ["tea 06T23:59", "tea 05T00:00"]


async def test_query_syntax_stays_text(memory, model):
    model.down = True
    await memory.hear("kettle", "teapot", said("hello", "x", name="(.*[%_"), indexed=False)
    for query in [
        *('"kettle', "kettle*", "NOT kettle", "kettle AND nothing", "bot:kettle", "-kettle"),
        *("NEAR(kettle, 2)", "^kettle)", "kettle'; DROP TABLE entry;--", "kettle :query %s {0}"),
        "kettle (.*[%_ \\",
    ]:
        assert await memory.find(query) == ["kettle"], query
    for query in ["tea*", "*", '""', "%", "🙂", "x " * 20_000]:
        assert await memory.find(query) == [], query


async def test_one_bot_never_finds_what_another_heard(site, memory):
    site.write_bot("quill")
    async with opened(site, "quill") as quill:
        await quill.hear(said("tea is vile", audience="private", room=None, thread=None))
    await memory.hear(
        *(said("tea is fine", user, audience="private", room=None, thread=None) for user in "ab")
    )
    assert await memory.find("tea") == ["tea is fine"] * 2


async def test_a_neighbour_that_the_reader_may_not_read_is_neither_shown_nor_counted(site):
    site.write_bot(privacy="open", thread="single")  # so that audiences mix in one conversation
    async with opened(site) as memory:
        await memory.hear(
            said("nice weather"),
            said("where is the spare key?", audience="private"),
            said("nice weather"),
        )
        assert "where is the spare key?" in await memory.find("spare key")
        hits = await memory.hits("spare key", STRANGER)
    assert [hit.entry.text for hit in hits] == ["nice weather"] * 2
    assert hits[0].entry.place == 1  # the one that follows the question gains nothing by it


async def test_an_erased_neighbour_is_not_found(memory):
    answer = said("under the frog", "bo", thread="t")
    await memory.hear(said("where is the spare key?", thread="t"), answer)
    assert answer.text in await memory.find("spare key")
    await memory.bot.db.write(inbox.delete, memory.bot, "slack", answer.id)
    assert await memory.find("spare key") == ["where is the spare key?"]


async def test_an_edited_message_is_found_by_its_new_meaning(memory):
    message = said("The train was late")
    await memory.hear(message, "Rents keep rising", "The vet is closed")
    await memory.bot.db.write(inbox.edit, memory.bot, "slack", message.id, "We adopted a puppy")
    assert await memory.find("dog", limit=1) == ["We adopted a puppy"]


async def test_a_narrow_reader_finds_its_own_among_thousands_of_closer_entries(memory, model):
    model.vector_of = scattered
    secrets = [said(f"garden {n}", audience="private", thread=None) for n in range(2000)]
    await memory.hear("the roses are out", *secrets)
    assert await memory.find("garden", STRANGER) == ["the roses are out"]


async def test_the_askers_own_words_are_found_in_a_crowd_that_says_the_same(memory):
    crowd = [said(f"my garden has {n} weeds", f"u{n % 20}") for n in range(150)]
    await memory.hear(said("my garden is a strip of heavy clay", "zed"), *crowd)
    found = await memory.find("how is my garden?", asker=("slack:zed",), limit=6)
    assert "my garden is a strip of heavy clay" in found


async def test_many_copies_of_one_remark_do_not_fill_the_results(memory):
    others = [f"the {thing} is late" for thing in ("bus", "post", "rent", "baby", "spring")]
    await memory.hear("We adopted a greyhound", *["I like the dog park"] * 6, *others)
    found = await memory.find("pets", limit=3)
    assert {"We adopted a greyhound", "I like the dog park"} <= set(found)


async def test_what_the_caller_has_already_takes_no_place(memory):
    await memory.hear("tea", "green tea", "buses")
    first, second = await memory.hits("tea", limit=2)
    assert await memory.find("tea", limit=1, skip=frozenset({first.entry.id})) == [
        second.entry.text
    ]


async def test_search_uses_words_while_the_embedder_is_down(site, model, caplog):
    async with opened(site) as memory:
        await memory.hear("We adopted a puppy", "The train was late")
        model.down = True
        await memory.hear("A second puppy", indexed=False)
        assert set(await memory.find("puppies")) == {"We adopted a puppy", "A second puppy"}
        assert await memory.find("dog") == []
    assert caplog.text.count("Search uses words alone") == 1
    model.down = False
    async with opened(site) as memory:
        assert set(await memory.find("dog", limit=2)) == {"We adopted a puppy", "A second puppy"}
