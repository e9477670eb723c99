import shutil

import pytest

from denizen.core.base.errors import TryLater
from tests.core.search.conftest import opened
from tests.standins.model import KEY

TEXTS = ["We adopted a puppy", "The train was late", "Rents keep rising", "I baked a cake"]


def use_embedder(site, name):
    site.configure(embedder={"name": f"openai/{name}", "api_base": site.model.url, "api_key": KEY})


def stored(site):
    return site.sql("SELECT space, length(data), count(*) FROM vector GROUP BY 1, 2")


async def in_chroma(memory):
    ids, _ = memory.index.chroma.nearest("moss", await memory.index.embedder.query("dog"), 100)
    return sorted(ids)


def lose(folder):
    shutil.rmtree(folder)


def overwrite(folder):
    for path in folder.rglob("*"):
        if path.is_file():
            path.write_bytes(b"not an index" * 100)


def truncate(folder):
    for path in folder.rglob("*"):
        if path.is_file():
            path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize("mishap", [lose, overwrite, truncate])
async def test_chroma_is_rebuilt_from_sql_without_embedding_again(site, model, mishap):
    async with opened(site) as memory:
        await memory.hear(*TEXTS)
    mishap(site.data / "chroma")
    model.embedded.clear()
    async with opened(site) as memory:
        await memory.index.catch_up("moss")
        assert model.embedded == []
        assert await in_chroma(memory) == [1, 2, 3, 4]
        assert await memory.find("dog", limit=1) == TEXTS[:1]


async def test_a_folder_that_is_lost_while_the_bot_runs_is_rebuilt(site, memory):
    await memory.hear(*TEXTS[:2])
    lose(site.data / "chroma")
    assert await memory.find("dog", limit=1) == TEXTS[:1]
    await memory.hear(*TEXTS[2:])
    assert await in_chroma(memory) == [1, 2, 3, 4]


async def test_an_older_copy_of_chroma_catches_up(site, model, tmp_path):
    async with opened(site) as memory:
        await memory.hear(*TEXTS[:2])
    shutil.copytree(site.data / "chroma", tmp_path / "old")
    async with opened(site) as memory:
        await memory.hear(*TEXTS[2:])
    lose(site.data / "chroma")
    shutil.copytree(tmp_path / "old", site.data / "chroma")
    model.embedded.clear()
    async with opened(site) as memory:
        await memory.index.catch_up("moss")
        assert model.embedded == []
        assert await in_chroma(memory) == [1, 2, 3, 4]


@pytest.mark.parametrize("kept", [2, 4])
async def test_chroma_that_was_made_from_another_database_is_replaced(site, kept):
    async with opened(site) as memory:
        await memory.hear(*reversed(TEXTS))
    for path in site.data.glob("denizen.db*"):
        path.unlink()
    async with opened(site) as memory:
        await memory.hear(*TEXTS[:kept])
        nearest, _ = memory.index.chroma.nearest(
            "moss", await memory.index.embedder.query("dog"), 9
        )
    assert (next(iter(nearest)), len(nearest)) == (1, kept)


async def test_without_chromas_lock_the_results_are_the_same(site, memory):
    things = ["dog", "train", "rent", "cake", "rain", "shoe", "film", "boat", "tax", "choir"]
    things += ["sun", "bus", "pen", "egg", "map", "hat", "fox", "tea"]  # enough to use Chroma
    await memory.hear(*(f"the {one} and the {other}" for one in things for other in things))
    async with opened(site) as second:
        await second.hear("We adopted a puppy")
        assert await in_chroma(second) == []
        for query in ["puppy", "bad weather", "singing"]:
            assert await second.find(query) == await memory.find(query)
    assert "We adopted a puppy" in await memory.find("pet adoption", limit=1)


async def test_a_new_embedder_reindexes_with_progress_and_never_mixes_vectors(site, model, capfd):
    texts = [*TEXTS, *(f"note {n}" for n in range(96))]
    async with opened(site) as memory:
        await memory.hear(*texts)
    use_embedder(site, "other")
    # As wide as the first, so that nothing but care keeps the two apart.
    model.vector_of = lambda text: [1.0] * 384 if "cake" in text or text == "dog" else [-1.0] * 384
    capfd.readouterr()
    async with opened(site) as memory:
        halfway = await memory.find("dog", limit=100)
        assert halfway[0] == "I baked a cake"
        assert len(stored(site)) == 2
        assert "note 95" not in halfway
        await memory.index.catch_up("moss")
        assert await memory.find("dog", limit=1) == ["I baked a cake"]
    assert stored(site) == [("openai/other|", 384 * 4, 100)]
    assert "Indexing moss" in capfd.readouterr().err
    assert len(list((site.data / "chroma").iterdir())) == 1


async def test_a_process_with_the_old_embedder_gives_way_and_says_so(site, memory, caplog):
    await memory.hear(*TEXTS)
    use_embedder(site, "other")
    async with opened(site) as newer:
        await newer.index.catch_up("moss")
    with pytest.raises(TryLater):
        await memory.hear("Another puppy")
    assert "restart this one" in caplog.text
    assert [space for space, *_ in stored(site)] == ["openai/other|"]
    assert set(await memory.find("puppy")) == {"Another puppy", TEXTS[0]}


async def test_a_server_that_swaps_its_model_breaks_no_search(memory, model):
    await memory.hear(*TEXTS)
    model.vector_of = lambda text: [1.0, 0.0]
    assert await memory.find("puppy") == TEXTS[:1]


async def test_a_new_index_file_holds_nothing_from_the_processs_memory(site):
    """Chroma writes out a buffer that it has not cleared: once at first, and at each opening."""
    for texts in (TEXTS, []):
        async with opened(site) as memory:
            litter = [b"quokka" * size for size in range(50, 30_000, 97)]
            del litter[::2]
            await memory.hear(*texts)
            assert await in_chroma(memory) == [1, 2, 3, 4]
        files = [
            *site.data.glob("chroma/*/*/data_level0.bin"),
            *site.data.glob("chroma/*/*/length.bin"),
        ]
        assert len(files) == 2 and not any(any(path.read_bytes()) for path in files)
