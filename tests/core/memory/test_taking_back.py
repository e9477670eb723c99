"""What was never posted, was narrowed or was edited away stands in no later prompt."""

from datetime import timedelta

import pytest
from sqlmodel import select

from denizen.core.admin import blocks, brakes, items, undoing
from denizen.core.base.errors import Gone, Refused
from denizen.core.memory import pacing
from denizen.core.store import queue
from denizen.core.store.tables import Entry, Line, now
from tests.core.agent.learning.kit import HEARD, learn, note, on, stored
from tests.core.memory.probes import archive, insert, prompt, rethink, view
from tests.core.memory.test_exact_erasing import forget, tell
from tests.rooms import delete, edit, live, texts
from tests.site import CHANNEL, PUBLIC

LORE = {"label": "lore"}


@pytest.fixture
async def moss(site):
    site.write_bot(recall=0, sleep=True, blocks=[LORE], owners=["slack:olga"])
    async with site.open() as talk:
        yield talk


def job_in(site, state):
    return site.sql("SELECT id FROM job WHERE state = ? ORDER BY id", state)[0][0]


async def share(moss, table, words, scope):
    def run(session):
        row = next(
            x for x in session.exec(select(table).order_by(table.id)) if words in (x.text or "")
        )
        items.share(session, moss.bot, row, scope)

    await moss.bot.db.write(run)


async def test_a_held_reply_joins_the_history_when_it_is_approved(site, model):
    async with live(site, approval=True) as moss:
        model.script("Try marzipan.")
        await moss.say("what shall I bake?")
        assert "marzipan" not in await prompt(moss, model, "well?")
        await moss.bot.db.write(brakes.approve, job_in(site, "held"))
        assert "marzipan" in await prompt(moss, model, "well?")


@pytest.mark.parametrize("error", [Gone, Refused])
async def test_a_reply_that_is_dropped_leaves_the_history_and_its_question_stays(
    site, model, error
):
    async def fail(post):
        raise error("no")

    async with live(site) as moss:
        moss.platform.send = fail
        model.script("Try marzipan.")
        await moss.say("what shall I bake?")
        if error is Refused:
            await moss.bot.db.write(brakes.drop, job_in(site, "parked"))
        shown = await prompt(moss, model, "well?")
    assert "marzipan" not in shown and "what shall I bake?" in shown


async def test_whoever_waits_on_a_message_that_is_narrowed_is_told(site, model):
    async with live(site, approval=True) as moss:
        model.script("Tromsø is cold.")
        await moss.say("I live in Tromsø", **PUBLIC)
        await share(moss, Entry, "I live in", "private:slack:ada")
        await moss.settle()
    assert [text[:18] for text in texts(moss)] == ["I had to take back"]


async def test_a_narrowed_line_takes_the_replies_and_notes_that_repeat_it(site, moss, model):
    await moss.bot.db.write(blocks.write, moss.bot, "lore", "", "Gate 4471", "public", append=True)
    model.script(archive("Bob asked for 4471.") + archive("Bob came by.", "4471"), "It is 4471.")
    await moss.say("I need the code", "bob", **PUBLIC)
    await share(moss, Line, "Gate", "private:slack:olga")
    shown = await prompt(moss, model, "say again", "bob", **PUBLIC)
    assert "4471" not in shown and "I need the code" in shown and "4471" not in str(stored(site))
    assert site.sql("SELECT tag FROM tag") == []


@pytest.mark.parametrize(
    "text",
    ["I am moving to Oslo. Just kidding!", "~~I am moving to Oslo~~", "I am moving to Oslo?"],
)
async def test_an_edit_that_only_adds_takes_the_note_that_it_may_reverse(site, moss, model, text):
    message = await tell(moss, model, insert("human", "Moving to Oslo."), "I am moving to Oslo")
    await edit(moss, message, text)
    await moss.rest()
    assert "Moving to Oslo." not in stored(site) and text in model.of("learn")[-1].text


async def test_an_edit_takes_out_a_number_that_looks_like_a_year(site, moss, model):
    model.script(insert("human", "Door code 1984."), "1984, got it")
    message = await moss.send("my door code is 1984")
    await moss.settle()
    await edit(moss, message, "my door code is")
    assert "1984" not in await prompt(moss, model)


async def test_work_that_is_redone_again_and_again_is_spaced_out(moss, monkeypatch):
    job, start = queue.recurring("fold", "moss", 1), now()
    waits = []
    for minute in range(pacing.AT_ONCE + 2):
        monkeypatch.setattr(pacing, "now", lambda minute=minute: start + timedelta(minutes=minute))
        waits.append(await moss.bot.db.write(pacing.next_start, job) - pacing.now())
    assert [wait.seconds // 60 for wait in waits] == [0] * pacing.AT_ONCE + [9, 8]


async def test_a_strangers_deletion_takes_no_line_of_an_owners_turn(moss, model):
    hers = await moss.send("nice weather", "eve", addressed=False, **PUBLIC)
    await tell(moss, model, insert("lore", "Opens at dawn."), "we start early", "olga", **PUBLIC)
    await delete(moss, hers)
    assert (await view(moss, model, **PUBLIC))["lore"] == ["Opens at dawn."]


async def test_words_that_reached_a_reply_through_anothers_line_go_with_her(moss, model):
    await moss.say("my safe opens with 4471", **CHANNEL)
    await tell(moss, model, insert("human", "Knows 4471."), "note that", "bob", **CHANNEL)
    model.script("You know 4471.")
    await moss.say("what do I know?", "bob")
    await forget(moss)
    assert "4471" not in await prompt(moss, model, "again?", "bob")


async def test_a_fact_that_was_told_twice_outlives_the_first_telling(site, moss, model):
    first = await moss.send("I keep bees", **HEARD)
    await learn(moss, model, note("bees", "Ada", "Ada keeps bees."))
    await moss.send("as you know I keep bees", **HEARD)
    await learn(moss, model, note("bees", "Ada", "Ada keeps bees."))
    await delete(moss, first)
    assert stored(site) == ["Ada keeps bees."]


async def test_undoing_shows_what_goes_and_what_comes_back(moss, model):
    await tell(moss, model, insert("lore", "Has a mill."), "it has a mill", **on(1), **PUBLIC)
    for day, text in ((8, "Is a scam."), (9, "Is a big scam.")):
        await tell(moss, model, rethink("lore", text), text, "eve", **on(day), **PUBLIC)
    expected = undoing.Undone(2, ["Is a scam.", "Is a big scam."], ["Has a mill."])
    assert await moss.bot.db.read(undoing.preview, moss.bot, "slack:eve", None) == expected
    assert (await view(moss, model, **PUBLIC))["lore"] == ["Is a big scam."]
    assert await moss.bot.db.write(undoing.undo, moss.bot, "slack:eve", None) == expected
    assert (await view(moss, model, **PUBLIC))["lore"] == ["Has a mill."]
