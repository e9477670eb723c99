"""Whoever addresses the bot gets an answer, a silence that the model chose, or a notice."""

import json

import pytest

from denizen.core.admin.explain import turns
from denizen.core.admin.explain.why import why
from denizen.core.work import inbox
from tests.media import png
from tests.operating import live
from tests.standins.model import Failure, call

NOTE = {"label": "human", "new_string": "Keeps bees."}
SAVE, SEARCH = call("memory_insert", NOTE), call("conversation_search", query="shop")
WRITTEN = json.dumps({"name": "memory_insert", "arguments": NOTE})
NINE = "The shop opens at nine."


def beside(text, calls):
    return {"content": text, "tool_calls": calls}


@pytest.mark.parametrize(
    "answer", [beside(NINE, SAVE), f"{NINE}\n{WRITTEN}", f"<tool_call>{WRITTEN}</tool_call>{NINE}"]
)
async def test_an_answer_beside_a_memory_write_ends_the_turn(site, moss, model, answer):
    model.script(answer)
    assert await moss.say("I keep bees. When does the shop open?") == NINE
    assert len(model.requests) == 1
    assert site.sql("SELECT 1 FROM line WHERE text = 'Keeps bees.'")


@pytest.mark.parametrize(
    "script",
    [
        [beside(NINE, SEARCH), ""],
        [beside(NINE, SEARCH), "NO_REPLY"],
        [beside(NINE, call("memory_insert", label="nowhere", new_string="x")), ""],
        [beside(NINE, SEARCH), beside("Let me note that.", SAVE), ""],
        [beside("Let me check.", SEARCH), "", NINE],
        [beside("Let me note that.", SAVE), "", NINE],
        ['Let me check.\n{"name": "conversation_search", "arguments": {"query": "shop"}}', NINE],
        [f"{NINE}\n{WRITTEN[:-5]}"],
        [f"{NINE}\nNO_REPLY"],
    ],
)
async def test_the_real_answer_is_posted(moss, model, script):
    model.script(*script)
    assert await moss.say("When does the shop open?") == NINE
    assert len(model.requests) == len(script)


async def test_an_answer_that_sounds_like_a_preamble_outlives_a_silence(moss, model):
    model.script(beside("Let's meet at nine.", SAVE), "NO_REPLY")
    assert await moss.say("I keep bees. When shall we meet?") == "Let's meet at nine."


async def test_a_tool_that_is_not_offered_is_not_run(site, model):
    site.write_bot(memory_tools="search")
    model.script(f"{NINE}\n{WRITTEN}")
    async with site.open() as moss:
        assert await moss.say("I keep bees") == NINE
    assert not site.sql("SELECT 1 FROM line WHERE text = 'Keeps bees.'")


async def test_a_second_sample_is_shown_no_mistake_to_apologize_for(moss, model):
    model.script("<tool_call>oops</tool_call>", NINE)
    assert await moss.say("When does the shop open?") == NINE
    first, second = (request.messages for request in model.requests)
    assert second[1:] == first[1:] and second[0] != first[0]


async def test_the_fallback_is_asked_when_a_model_gives_nothing_to_post(site, model):
    settings = json.loads(site.config.read_text())["model"]
    site.configure({"fallbacks": [settings | {"name": "openai/second"}]})
    model.always["reply"] = lambda r: NINE if r.body["model"] == "second" else "<think>hm"
    async with site.open() as moss:
        assert await moss.say("When does the shop open?") == NINE


async def test_each_parked_message_gets_a_notice_and_a_trace_that_goes_with_it(site, model):
    model.always["reply"] = ""
    async with live(site) as moss:
        for key in ("m1", "m2"):
            assert "I could not answer that" in await moss.say(f"an ocarina, {key}", id=key)
        read = moss.bot.db.read
        assert (await read(why, "moss", "m2"))["turn"]["outcome"] == "parked"
        assert [one["outcome"] for one in await read(turns.trace, "moss", "m2")] == ["unusable"] * 3
        for key in ("m1", "m2"):
            await moss.bot.db.write(inbox.delete, moss.bot, "slack", key)
    assert not site.sql("SELECT 1 FROM piece")


async def test_the_trace_has_failed_requests_and_a_chosen_silence(moss, model):
    model.script(Failure(503, "busy"), "NO_REPLY")
    assert await moss.say("thanks", id="m1") is None
    failed, silent = await moss.bot.db.read(turns.trace, "moss", "m1")
    assert (failed["outcome"], silent["outcome"]) == ("failed", "silence")
    assert "busy" in failed["answer"]["error"] and failed["body"].encode() == model.requests[0].raw
    assert (await moss.bot.db.read(why, "moss", "m1"))["turn"]["outcome"] == "silence"


@pytest.mark.parametrize("status", [400, 403, 404, 413, 500])
async def test_the_words_are_answered_however_an_image_is_refused(site, model, status):
    site.configure({"retries": 0})
    site.write_bot(attachments={"vision": True})
    (picture := site.folder / "cat.png").write_bytes(png())
    attached = [{"media_type": "image/png", "source": {"path": str(picture)}}]
    model.always["reply"] = lambda r: Failure(status) if b";base64," in r.raw else NINE
    async with site.open() as moss:
        assert await moss.say("When does this shop open?", attachments=attached) == NINE
    assert b";base64," in model.requests[0].raw
