import asyncio
import json
import threading
from datetime import date

import pytest

from denizen.core.agent.extraction import is_supported
from denizen.core.agent.relative_dates import with_real_dates
from denizen.core.memory import erasure
from tests.site import CHANNEL, PUBLIC
from tests.standins.model import Failure, call
from tests.support import eventually


def note(text):
    return call("memory_insert", label="human", new_string=text)


def notes_what_was_said(request):
    """Its notes are in capitals, to tell them from recalled messages."""
    said = request.text.split("<new_messages")[1].split("</message>")[0].rsplit(">", 1)[1]
    return "Done" if request.results else note(said.upper())


@pytest.fixture
async def moss(site):
    site.write_bot(sleep=True, blocks=[{"label": "human", "limit": 120}])
    async with site.open() as talk:
        yield talk


async def test_it_runs_after_five_turns_and_reads_only_what_is_new(moss, model):
    for number in range(4):
        await moss.say(f"news-{number}")
    assert not model.of("sleep")
    await moss.say("news-4")
    await eventually(lambda: model.of("sleep"))
    await moss.rest()
    await moss.say("news-5")
    await moss.rest()
    first, second = model.of("sleep")
    assert all(f"news-{number}" in first.text for number in range(5))
    assert "news-5" in second.text and "news-4" not in second.text


async def test_it_runs_when_a_conversation_goes_quiet_on_its_own_model(site, model):
    site.write_bot(sleep={"quiet_minutes": 0.002, "model": "openai/cheap"}, memory_tools="none")
    async with site.open() as moss:
        await moss.say("I keep bees")
        (request,) = await eventually(lambda: model.of("sleep"))
    assert request.body["model"] == "cheap" and "memory_insert" in request.tools
    assert model.last.tools == []


async def test_it_never_delays_a_reply_nor_loses_that_reply_s_edit(moss, model):
    wake = threading.Event()

    async def slowly(request):
        await asyncio.to_thread(wake.wait)
        return call("memory_rethink", label="human", new_memory="Keeps bees.")

    model.script(slowly, kind="sleep")
    for _ in range(5):
        await moss.say("I keep bees")
    await eventually(lambda: model.of("sleep"))
    model.script(note("Plays chess."), "Good game!")
    try:
        assert await moss.say("I play chess") == "Good game!"
    finally:
        wake.set()
    await moss.rest()
    await moss.say("hello")
    assert "Keeps bees." in model.last.text and "Plays chess." in model.last.text


async def test_each_fact_keeps_the_audience_and_the_speaker_of_its_source(moss, model):
    model.always["sleep"] = notes_what_was_said
    await moss.say("ada secret", "ada")
    await moss.say("bob secret", "bob")
    await moss.say("ada hobby", "ada", **CHANNEL)
    await moss.say("bob hobby", "bob", **CHANNEL)
    await moss.rest()
    model.always["sleep"] = "Done"
    facts = ["ADA SECRET", "BOB SECRET", "ADA HOBBY", "BOB HOBBY"]

    async def known(user, **room):
        await moss.say("hello", user, **room)
        return [fact for fact in facts if fact in model.last.text]

    assert await known("ada") == ["ADA SECRET", "ADA HOBBY"]
    assert await known("bob", **PUBLIC) == []
    assert await known("bob", **CHANNEL) == ["ADA HOBBY", "BOB HOBBY"]
    await moss.bot.db.write(erasure.forget_person, "moss", "slack:ada")
    assert await known("bob", **CHANNEL) == ["BOB HOBBY"]


async def test_tomorrow_becomes_a_date_in_the_person_s_time_zone(moss, model):
    model.script(note("Has an exam tomorrow."), kind="sleep")
    await moss.say("my exam is tomorrow", time="2026-03-01T20:00:00Z", timezone="Asia/Tokyo")
    await moss.rest()
    await moss.say("hello")
    assert "2026-03-02 05:00" in model.of("sleep")[0].text
    assert "Has an exam on 2026-03-03." in model.last.text


async def test_a_time_zone_that_was_told_is_used(moss, model):
    model.script(note("Time zone: Asia/Tokyo"), "Done", kind="sleep")
    await moss.say("I live in Tokyo")
    await moss.rest()
    await moss.say("hello", time="2026-03-01T20:00:00Z")
    assert "Monday 05:00" in model.last.text


async def test_a_full_block_overflows_into_the_archive(moss, model):
    facts = [f"Owns a {thing} that was bought second hand." for thing in ("kayak", "tuba", "loom")]
    for fact in facts:
        model.script(note(fact), "Done", kind="sleep")
        await moss.say("I bought another thing")
        await moss.rest()
    model.script(call("archival_memory_search", query="boat", tags=["human"]))
    await moss.say("hello")
    block = model.last.text.split('label="human"')[1].split("</block>")[0]
    assert [fact in block for fact in facts] == [False, True, True]
    assert facts[0] in model.last.results[0]


async def test_what_was_unread_during_an_outage_is_read_later(site, model):
    site.configure(model={"retries": 0})
    site.write_bot(sleep=True)
    model.script(Failure(503), note("Keeps bees."), kind="sleep")
    async with site.open() as moss:
        await moss.say("I keep bees")
        await moss.rest()
        await moss.say("hello")
    assert "Keeps bees." in model.last.text


async def test_a_model_without_tools_learns_and_corrects_through_json(site, model):
    site.configure(model={"tools": False})
    site.write_bot(sleep=True)
    moved = {"facts": ["Ada moved to Oslo."], "outdated": ["Ada lives in Leeds."]}
    model.script(
        'Sure {as asked}: {"facts": ["Ada lives in Leeds.", "Ada has 3 cats.", 7]}',
        "I could not find any.",
        f"```json\n{json.dumps(moved)}\n```",
        kind="extract",
    )
    async with site.open() as moss:
        await moss.say("I live in Leeds")
        await moss.rest()
        await moss.say("I have moved to Oslo")
        assert "Ada lives in Leeds." in model.last.text and "cats" not in model.last.text
        await moss.rest()
        await moss.say("hello")
    assert "Ada moved to Oslo." in model.last.text and "Ada lives in Leeds." not in model.last.text


@pytest.mark.parametrize(
    ("fact", "said", "supported"),
    [
        ("Ada keeps bees.", "hey! I keep bees", True),
        ("Ada does not drink coffee.", "I don't drink coffee", True),
        ("Ada drinks coffee.", "I don't drink coffee", False),
        ("Ada's dog is called Rex.", "my dog is called Biscuit", False),
        ("Ada is 34.", "I am 43", False),
        ("Ada paid 3.50 for tea.", "I paid 3.50 for tea", True),
        ("Ada says: 'I keep bees'", "I keep bees", False),
    ],
)
def test_an_extracted_fact_must_be_in_the_speaker_s_words(fact, said, supported):
    assert is_supported(fact, "Ada", said) == supported


@pytest.mark.parametrize(
    ("text", "dated"),
    [
        ("Flies next Friday.", "Flies on friday 2027-01-01."),
        ("Moved last month.", "Moved in November 2026."),
        ("Ran yesterday.", "Ran on 2026-12-24."),
        ("Reads USA Today.", "Reads USA Today."),
        ("Exam tomorrow (2026-12-26).", "Exam tomorrow (2026-12-26)."),
    ],
)
def test_relative_dates(text, dated):
    assert with_real_dates(text, date(2026, 12, 25)).lower() == dated.lower()
