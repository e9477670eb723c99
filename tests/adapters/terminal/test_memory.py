import asyncio
import io
import json
import re

import pytest

from denizen.adapters.terminal.cli import app
from denizen.core.base.errors import OperatorError
from tests.core.memory.probes import archive, create, insert, prompt, replace, rethink, use, view
from tests.site import BACK_ROOM, CHANNEL, PUBLIC

ADA = ("--person", "slack:ada")


@pytest.fixture
def denizen(site, capsys):
    """The command line in this process, beside the running bot. Returns what it printed."""

    async def run(*words):
        capsys.readouterr()
        arguments = [*map(str, words), "--config", str(site.config)]
        await asyncio.to_thread(app, arguments, standalone_mode=False)
        return capsys.readouterr().out

    return run


@pytest.fixture
def memory(denizen):
    return lambda command, *words: denizen("memory", command, "moss", *words)


async def line_id(memory, text, *words):
    blocks = json.loads(await memory("show", "--json", *words))
    return next(f"L{x['id']}" for lines in blocks.values() for x in lines if x["text"] == text)


async def change_numbers(memory, label, *words):
    return re.findall(r"^change (\d+)", await memory("history", label, *words), re.MULTILINE)


async def test_show_people_and_source(moss, model, memory):
    await use(moss, model, insert("human", "Rows.") + archive("Won."), "I row \x1b[2J", id="said")
    assert "slack:ada\tAda" in await memory("people")
    assert "Rows." not in await memory("show")
    key = await line_id(memory, "Rows.", *ADA)
    assert f"human\t{key}\tprivate:slack:ada\tlearned\tRows." in await memory("show", *ADA)
    (passage,) = json.loads(await memory("passages", "--json"))
    for source in (await memory("source", key), await memory("source", passage["id"])):
        assert re.search(r"said\t.*\tslack:ada\tAda\tI row \\x1b", source)


async def test_set_and_append_write_for_one_audience(moss, model, memory, monkeypatch):
    await use(moss, model, insert("human", "Rows."), **CHANNEL)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"Skis.\nSings.\n")))
    await memory("set", "human", "-", *ADA)
    await memory("append", "persona", "I hum.", "--audience", "community:slack/T1")
    assert (await view(moss, model))["human"] == ["Skis.", "Sings."]
    shown = await view(moss, model, **CHANNEL)
    assert (shown["human"], shown["persona"]) == (["Rows."], ["I am Moss.", "I hum."])
    assert (await view(moss, model, **PUBLIC))["persona"] == ["I am Moss."]


async def test_set_also_replaces_the_lines_that_there_was_no_room_to_show(site, model, memory):
    site.write_bot(blocks=[{"label": "lore", "limit": 12}])
    async with site.open() as moss:
        await use(moss, model, insert("lore", "An old one."))
        await use(moss, model, insert("lore", "A new one."), **PUBLIC)
        await memory("set", "lore", "", "--audience", "private:slack:ada")
        assert (await view(moss, model))["lore"] == []


async def test_the_operator_sets_a_mood_whose_reason_passes_with_it(moss, model, memory):
    await memory("set", "emotion", "sad 0.9: the mill closed")
    assert "sad 0.9: the mill closed" in await memory("show", "emotion")
    assert "Mood: very sad." in await prompt(moss, model)
    assert "mill" not in await prompt(moss, model, time="2999-01-01T00:00:00Z")


async def test_edit_share_and_erase_a_line(site, moss, model, memory):
    await use(moss, model, insert("human", "Has a pangolin."), **BACK_ROOM)
    first = await line_id(memory, "Has a pangolin.", *ADA)
    await memory("edit", first, "Has a quokka.")
    for where, lines in (({}, ["Has a quokka."]), (BACK_ROOM, ["Has a quokka."]), (PUBLIC, [])):
        assert (await view(moss, model, **where))["human"] == lines
    with pytest.raises(OperatorError, match="has been replaced"):
        await memory("edit", first, "Has a cat.")
    second = await line_id(memory, "Has a quokka.", *ADA)
    await memory("share", second, "public")
    assert (await view(moss, model, **PUBLIC))["human"] == ["Has a quokka."]
    await memory("erase", second)
    assert site.files_holding("quokka") == []
    assert (await view(moss, model))["human"] == []


async def test_add_list_edit_and_erase_a_passage(site, moss, model, memory):
    key = (
        await memory("add", "The mill opens at nine.", "--tag", "Town", "--meta", "by=us")
    ).strip()
    await memory("add", "The safe is in the mill.", "--audience", "room:slack/T1/back")
    (listed,) = json.loads(await memory("passages", "--tag", "town", "--json"))
    assert (listed["id"], listed["text"]) == (key, "The mill opens at nine.")
    await memory("edit", key, "The mill opens at daybreak.")
    seen = await prompt(moss, model, "when does the mill open?", **PUBLIC)
    assert "daybreak" in seen and "safe" not in seen
    await memory("erase", key)
    assert site.files_holding("daybreak") == []


async def test_history_shows_differences_and_any_change_can_be_gone_back_to(moss, model, memory):
    await use(moss, model, insert("human", "Rows.\nLives in Leeds."), **PUBLIC)
    await use(moss, model, replace("human", "Leeds", "Oslo"), **BACK_ROOM)
    await use(moss, model, rethink("human", "Skis."), **PUBLIC)
    history = await memory("history", "human", *ADA)
    assert re.search(r"room:slack/T1/back\n  - Lives in Leeds.*\n  \+ Lives in Oslo", history)
    first, second, third = await change_numbers(memory, "human", *ADA)
    for number, in_public, in_private in (
        (second, {"Rows.", "Lives in Leeds."}, {"Rows.", "Lives in Oslo."}),
        (first, {"Rows.", "Lives in Leeds."}, {"Rows.", "Lives in Leeds."}),
        (0, set(), set()),
        (third, {"Skis."}, {"Skis.", "Lives in Oslo."}),
    ):
        await memory("rollback", "human", number, *ADA)
        assert set((await view(moss, model, **PUBLIC))["human"]) == in_public
        assert set((await view(moss, model))["human"]) == in_private
    await moss.say("!forget me")
    await moss.say("!confirm")
    await memory("rollback", "human", first, *ADA)
    assert (await view(moss, model))["human"] == []


async def test_a_rollback_restores_a_files_line_and_a_removed_block(site, moss, model, memory):
    await use(moss, model, create("plans", "A picnic."))
    await use(moss, model, rethink("plans", ""))
    await memory("rollback", "plans", (await change_numbers(memory, "plans"))[0])
    await memory("set", "persona", "I am a mistake.")
    await memory("rollback", "persona", 0)
    shown = await view(moss, model)
    assert (shown["plans"], shown["persona"]) == (["A picnic."], ["I am Moss."])
    site.write_bot(persona="I am new.")
    await moss.runtime.open_bot("moss")
    assert (await view(moss, model))["persona"] == ["I am new."]


async def test_bad_input_names_the_cause_and_changes_nothing(moss, memory, denizen):
    await moss.say("hello")
    before = await memory("show", "--json", *ADA)
    for words, complaint in (
        (("show", "personna"), "'persona'"),
        (("show", "human"), "add --person"),
        (("show", "--person", "slack:nobody"), "has not met"),
        (("append", "persona", "x", "--audience", "friends"), "is not an audience"),
        (("append", "persona", "x" * 3000), "its limit is"),
        (("set", "emotion", "peckish"), "one of: calm"),
        (("add", "x", "--meta", "y"), "KEY=VALUE"),
        (("erase", "L1"), "config file"),
        (("source", "L999"), "has no 'L999'"),
        (("rollback", "persona", 999), "has no change 999"),
    ):
        with pytest.raises(OperatorError, match=complaint):
            await memory(*words)
    for account, complaint in (("ada", "PLATFORM:USER"), ("Slack:ada", "add --yes")):
        with pytest.raises(OperatorError, match=complaint):
            await denizen("forget", "moss", account)
    assert await memory("show", "--json", *ADA) == before
