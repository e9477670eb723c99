import json

import pytest

from tests.core.memory.probes import archive, insert, replace, rethink
from tests.site import PUBLIC
from tests.standins.model import Failure, call

TOOL = '''
from pathlib import Path

def order(item: str) -> str:
    """Order something."""
    with Path(__file__).with_suffix(".log").open("a") as log:
        log.write(item)
    return f"ordered {item}"
'''


def everything(sql):
    tables = sql("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'spend'")
    return {name: sql(f'SELECT * FROM "{name}"') for (name,) in tables}


@pytest.mark.both_stores
async def test_a_replay_sends_the_same_request_though_the_memory_has_moved_on(site, model, ask):
    async with site.open() as moss:
        learned = insert("human", "Lives in Oslo") + insert("persona", "I like tea")
        model.script(learned + archive("Ada's cat is Tom"), "Noted.")
        await moss.say("I live in Oslo with my cat", **PUBLIC)
        await moss.say("Where does Ada live?", "bob", **PUBLIC)
        await moss.say("Where do I live, and who is my cat?")
        moved = replace("human", "Oslo", "Lima") + archive("Ada's cat is Max")
        moved += replace("persona", "tea", "rum")
        model.script(moved + rethink("emotion", "cheerful 0.9: a move"), "Noted.")
        await moss.say("I live in Lima now, with another cat", **PUBLIC)
        await moss.say("And now?", "bob", **PUBLIC)
    openings = [request.raw for request in model.requests if not request.results]
    model.requests.clear()
    results = await ask("replay", "moss", "--last", 100)
    assert [request.raw for request in model.requests] == openings
    assert [(result["same"], result["changes"]) for result in results] == [(True, [])] * 5
    model.script(call("archival_memory_search", query="Ada's cat"), "Tom.")
    await ask("replay", "moss", "turn:3")
    assert "Tom" in model.last.results[0] and "Max" not in model.last.results[0]


async def test_a_replay_sees_the_summary_of_its_time(site, model, ask):
    site.configure(model={"context_window": 3500})
    async with site.open() as moss:
        for number in range(8):
            model.always["fold"] = f"Facts:\n- Summary {number}."
            await moss.say(f"Story {number}. " + "It went on and on. " * 60)
            await moss.rest()
    originals = model.of("reply")
    assert len(model.of("fold")) > 1 and "summary_so_far" in originals[-2].text
    model.requests.clear()
    await ask("replay", "moss", "--last", 8)
    assert [request.text for request in model.requests] == [request.text for request in originals]


@pytest.mark.embedded
async def test_a_replay_changes_nothing_and_runs_no_tool(site, model, ask, denizen, sql):
    (site.folder / "shop.py").write_text(TOOL)
    (site.folder / "docs").mkdir()
    (site.folder / "docs" / "menu.txt").write_text("We sell tea.")
    site.write_bot(tools=["shop.py"])
    async with site.open() as moss:
        model.script(call("order", item="tea"), "Tea is coming.")
        await moss.say("Order tea", id="m1")
    edited = site.folder / "edited.yaml"
    keys = {"persona": "I am a pirate.", "tools": ["shop.py"], "files": ["docs"]}
    edited.write_text(json.dumps(keys))
    before = everything(sql)
    orders = call("order", item="tea") + call("order", item="rum")
    model.script(orders + insert("human", "Drinks rum") + archive("Rum"), "Arr.")
    (result,) = await ask("replay", "moss", "m1", "--bot-file", edited, "--model", "openai/other")
    assert everything(sql) == before and len(moss.posts) == 1
    assert (site.folder / "shop.log").read_text() == "tea"
    tea, rum, *_ = model.last.results
    assert "ordered tea" in tea and "Not run" in rum
    assert model.last.body["model"] == "other"
    assert "I am a pirate." in model.last.text and "I am Moss." not in model.last.text
    assert (result["original"]["reply"], result["replay"]["reply"]) == ("Tea is coming.", "Arr.")
    assert {"model", "bot file", "block persona"} <= {part["part"] for part in result["changes"]}
    people = (await ask("usage"))["by"]["person"]
    assert {row["person"]: row["calls"] for row in people} == {"(replay)": 2, "slack:ada": 2}
    model.script("Aye.")
    shown = await denizen("replay", "moss", "m1")
    assert any("Tea is coming." in line and "Aye." in line for line in shown.splitlines())


async def test_a_model_that_keeps_failing_ends_a_replay(site, model, denizen):
    site.configure(model={"retries": 0})
    async with site.open() as moss:
        for _ in range(4):
            await moss.say("hello")
    model.always["reply"] = Failure(500)
    assert "4 of 4 not replayed" in await denizen("replay", "moss", "--last", 9, status=2)
    assert len(model.requests) == 4 + 3
