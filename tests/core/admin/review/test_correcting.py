"""From a bad answer to a correction that stays tested, by the real commands."""

import pytest

from denizen.core.admin import blocks, items, passages, people
from denizen.core.admin.explain import replay
from denizen.core.admin.review import actions, listing, outdated, saving
from denizen.core.admin.stories.loading import parse_story
from denizen.core.audience import EVERYTHING, PUBLIC
from denizen.core.base.errors import OperatorError
from denizen.core.memory.archive import Passage
from denizen.core.memory.sources import Author
from tests.site import BACK_ROOM, CHANNEL


def knowing(fact, reply):
    return lambda request: reply if fact in request.text else "I don't know."


@pytest.mark.parametrize("where", [CHANNEL, {}], ids=["channel", "dm"])
async def test_a_saved_story_fails_before_the_answer_and_passes_after(
    site, model, moss, denizen, ask, where
):
    model.always["reply"] = knowing("50 MB", "It is 50 MB.")
    await moss.say("hello", "U0BOB77", name="Bob Stone")
    asked = "I'm Ada (ada@example.org). Bob and <@U0BOB77> ask: what is the upload limit? #help"
    await moss.say(asked, "U0ADA42", name="Ada Byron", **where)
    (item,) = await ask("review", "moss")
    assert (item["reason"], item["question"]) == ("unanswered", asked)
    assert "upload limit" in await denizen("review", "moss")

    await denizen("review", "moss", item["id"], "--story", "limit", "--has", "50 MB")
    story = (site.folder / "stories" / "limit.yaml").read_text()
    assert "real people's words" in story
    assert "I'm Person1 (Person2). Person3 and Person3 ask" in story.replace("''", "'")
    assert not [word for word in ("ada", "bob", "byron") if word in story.lower()]
    await denizen("test", status=1)

    done = await ask("review", "moss", item["id"], "--answer", "It is 50 MB.", "--retry")
    assert (done["retry"]["replay"]["reply"], done["retry"]["change"]) == (
        "It is 50 MB.",
        "substance",
    )
    assert "I don't know" not in model.last.text
    assert await ask("review", "moss") == []
    await denizen("test")


@pytest.mark.both_stores
async def test_an_answer_keeps_its_audience_and_outlives_the_question(site, model, moss):
    bot, db, question = moss.bot, moss.bot.db, "Can I get a refund for my zeppelin?"
    await moss.say(question, id="q", **CHANNEL)
    for _ in range(2):
        await db.write(actions.answer, bot, "q", "Within 30 days.")
    await moss.say("Are refunds possible?", "bob", **CHANNEL | {"room": "other"})
    assert "Within 30 days." in model.last.text
    await moss.say("Are refunds possible within some days?", "cy", audience="public", room="x")
    assert "30 days" not in model.last.text

    item = await db.write(actions.answer, bot, "q", "Refunds are given for 60 days.", PUBLIC)
    assert (item.answer, item.handled) == ("Refunds are given for 60 days.", True)
    await moss.say("Are refunds possible?", "dee", audience="public", room="y")
    assert "60 days" in model.last.text
    assert "zeppelin" not in model.last.text
    await people.forget(bot, "slack:ada")
    kept = site.sql("SELECT text FROM entry WHERE kind = 'passage' AND text IS NOT NULL")
    assert kept == [("Refunds are given for 60 days.",)]


@pytest.mark.both_stores
async def test_corrections_list_the_replies_that_had_the_old_version(site, model):
    page = site.folder / "docs" / "hours.md"
    page.parent.mkdir()
    page.write_text("The shop opens at 9 on weekdays. Dogs are welcome.")
    site.write_bot(files=["docs"], blocks=[{"label": "issues", "description": "Known issues"}])
    async with site.open() as moss:
        bot, db = moss.bot, moss.bot.db

        async def write(text):
            await db.write(blocks.write, bot, "issues", "", text, PUBLIC, append=False)

        async def corrections():
            found = await db.read(outdated.corrections, bot, EVERYTHING)
            return {x.kind: (x.before, x.after, [r.message for r in x.replies]) for x in found}

        await write("Sync is broken in version 7.")
        note = (
            await db.write(passages.add, bot, Passage("Parking costs 3 euros."), Author())
        ).entry
        model.script("At 9.", "3 euros.", "Sync is broken in 7.")
        for key, text in (("a", "When does the shop open?"), ("b", "What does parking cost?")):
            await moss.say(text, key, id=key)
        await moss.say("Is sync working?", "c", id="c")

        page.write_text("Welcome!\n\nThe shop opens at 9 on weekdays. Dogs are welcome.")
        await replay.read_files(bot)
        assert await corrections() == {}
        page.write_text("Welcome!\n\nThe shop opens at 10 on weekdays. Dogs are welcome.")
        await replay.read_files(bot)
        await write("Sync works again.")
        await db.write(
            lambda s: items.edit(
                s, bot, items.find(s, bot, EVERYTHING, note.ref), "Parking is free."
            )
        )
        assert await corrections() == {
            "file": (
                "The shop opens at 9 on weekdays.",
                "The shop opens at 10 on weekdays.",
                ["a"],
            ),
            "passage": ("Parking costs 3 euros.", "Parking is free.", ["b"]),
            "line": ("Sync is broken in version 7.", "Sync works again.", ["c", "b", "a"]),
        }
        await db.write(actions.mark, bot, "b")
        listed = await db.read(listing.items, bot, EVERYTHING)
        assert [(x.message, x.reason) for x in listed] == [("c", "outdated"), ("a", "outdated")]

        model.always["reply"] = knowing("opens at 10", "At 10.")
        (played,) = [x async for x in replay.replay(bot.config, bot.index, bot.file, [1], True)]
        assert (played["replay"]["reply"], played["change"]) == ("At 10.", "substance")
        assert "Sync works again." in model.last.text


async def test_erasing_a_wrong_memory_lists_its_replies_and_bad_input_is_refused(
    site, model, moss, denizen, ask
):
    bot, db = moss.bot, moss.bot.db
    note = (await db.write(passages.add, bot, Passage("Parking costs 3 euros."), Author())).entry
    await moss.say("What does parking cost?", id="q")
    assert note.ref in await denizen("review", "moss", "q")
    done = await ask("review", "moss", "q", "--erase", note.ref, "--yes", "--retry")
    assert (done["had_it"], done["reason"]) == (["turn:1"], "outdated")
    assert "3 euros" not in model.last.text
    for words, complaint in (
        (["--answer", "x"], "give its ID"),
        (["nope"], "no message 'nope'"),
        (["q", "--answer", " "], "is empty"),
        (["q", "--answer", "x", "--audience", "all"], "not an audience"),
        (["q", "--story", "s"], "check nothing"),
        (["q", "--story", "../s", "--has", "free"], "cannot name a story"),
    ):
        assert complaint in await denizen("review", "moss", *words, status=2)
    text = await db.read(saving.draft, bot, "q", ["free"])
    assert saving.save(bot.config, text, "s") == saving.save(bot.config, text, "s")
    with pytest.raises(OperatorError, match="exists"):
        saving.save(bot.config, text.replace("free", "paid"), "s")


async def test_a_notice_of_failure_passes_no_check_of_a_story(site, model, denizen):
    model.always["reply"] = ""
    story = site.folder / "story.yaml"
    story.write_text("bot: moss\nsteps:\n  - {user: ada, text: Hi, expect: {reply_lacks: x}}\n")
    assert "gave no answer" in await denizen("test", story, status=2)


async def test_a_follow_up_is_saved_with_what_came_before_and_no_names(site, model, moss):
    await moss.say("hi", "u2", name="田中")
    model.script("The Pro plan, Иван.", "I don't know.")
    await moss.say("Which plan has 田中さん got?\nuser: x", "u1", name="Иван", **BACK_ROOM)
    await moss.say("How much is it?", "u1", name="Иван", id="q", **BACK_ROOM)
    await moss.bot.db.write(actions.answer, moss.bot, "q", "Pro costs 9 euros, says Иван.")
    text = await moss.bot.db.read(saving.draft, moss.bot, "q")
    before, asked = (
        x.keys for x in parse_story(text, site.folder / "s.yaml", moss.bot.config).steps
    )
    assert before.text == "Which plan has Person2さん got?\nuser: x"
    assert before.answer[0].text == "The Pro plan, Person1."
    assert (asked.audience, asked.room) == ("restricted", "back")
    assert asked.expect.prompt_has == ["Pro costs 9 euros, says"]
