import socket

import pytest

from denizen.core.base.errors import OperatorError
from denizen.core.memory import erasure, scrubbing
from denizen.core.search import chroma
from tests.core.search.conftest import opened, said
from tests.core.search.test_index import TEXTS, in_chroma

pytestmark = pytest.mark.on_servers


def collections(site, memory):
    ((store,),) = site.sql("SELECT value FROM state WHERE key = 'store-id'")
    listed = memory.index.chroma._client.list_collections()
    return {one.name for one in listed if store.strip('"') in one.name}


async def test_one_process_adds_and_all_search(site, memory):
    await memory.hear(*TEXTS[:2])
    async with opened(site) as second:
        await second.hear(*TEXTS[2:])
        assert await in_chroma(second) == [1, 2]
        assert await second.find("pastry", limit=1) == TEXTS[3:]
        await memory.index.copy_to_chroma("moss")
        assert await in_chroma(second) == [1, 2, 3, 4]


async def test_forgetting_deletes_the_collection_that_held_their_vectors(site, memory):
    await memory.hear(TEXTS[0], said(TEXTS[1], "bo"))
    before = collections(site, memory)
    async with opened(site) as second:
        await second.bot.db.write(erasure.forget_person, "moss", "slack:bo")
        await scrubbing.scrub(second.index, at_once=True)
    assert before and not before & collections(site, memory)
    # This process has had no time to learn of the new collection.
    found, _ = await memory.index.propose("moss", await memory.index.embedder.query("dog"), 9)
    assert list(found) == [1] and not memory.index.is_chroma_down
    await memory.index.copy_to_chroma("moss")
    assert await in_chroma(memory) == [1] and not before & collections(site, memory)


async def test_a_server_that_has_lost_its_data_is_filled_again(site, memory):
    await memory.hear(*TEXTS)
    memory.index.chroma._client.delete_collection(*collections(site, memory))
    assert await memory.find("dog", limit=1) == TEXTS[:1]
    await memory.index.copy_to_chroma("moss")
    assert await in_chroma(memory) == [1, 2, 3, 4]


async def test_search_goes_on_while_the_server_is_down_and_says_so_once(site, caplog):
    site.configure(chroma_url="http://127.0.0.1:1")
    async with opened(site) as memory:
        await memory.hear(*TEXTS)
        await memory.index.copy_to_chroma("moss")
        assert await memory.find("dog", limit=1) == TEXTS[:1]
    assert caplog.text.count("check the server and chroma_url") == 1


async def test_a_server_that_never_answers_holds_nothing_up(site, monkeypatch):
    monkeypatch.setattr(chroma, "_GREETING_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        site.configure(chroma_url=f"http://127.0.0.1:{silent.getsockname()[1]}")
        async with opened(site) as memory:
            await memory.hear(*TEXTS)
            await memory.bot.db.write(erasure.erase, [1])
            with pytest.raises(OperatorError, match="check the server and chroma_url"):
                await scrubbing.scrub(memory.index, at_once=True)
            assert memory.index.is_chroma_down
