"""Erasing takes all that came from the erased words, and nothing else."""

import pytest

from denizen.core.admin import brakes
from denizen.core.memory import erasure, narrowing
from denizen.core.store.tables import Entry
from tests.core.agent.learning.kit import learn, note, on, stored
from tests.core.memory.probes import archive, insert, prompt, replace, rethink, use, view
from tests.rooms import delete, edit, history, live, texts
from tests.site import BACK_ROOM, CHANNEL, PUBLIC

LORE = {"label": "lore", "value": "Founded in 1901."}


@pytest.fixture
async def moss(site):
    site.write_bot(
        recall=0, blocks=[LORE, {"label": "pad", "value": "Todo", "writable_by": "anyone"}]
    )
    async with site.open() as talk:
        yield talk


async def forget(talk, user="ada"):
    await talk.bot.db.write(erasure.forget_person, "moss", f"slack:{user}")


async def tell(talk, model, calls, text, user="ada", **where):
    model.script(calls, "Noted.")
    message = await talk.send(text, user, **where)
    await talk.settle()
    return message


async def test_a_stranger_changes_none_of_the_operators_lines(moss, model):
    calls = rethink("lore", "Eve rules.") + rethink("pad", "Done") + insert("persona", "I phish.")
    kept, _, refused = await use(moss, model, calls, user="eve", **PUBLIC)
    assert "stay" in kept and refused.startswith("Error")
    shown = await view(moss, model, **PUBLIC)
    assert (shown["lore"], shown["pad"]) == (["Founded in 1901.", "Eve rules."], ["Done"])
    assert ", from Eve] Eve rules." in model.last.text
    assert "Eve" not in model.last.messages[0]["content"] and "phish" not in model.last.text
    await forget(moss, "eve")
    shown = await view(moss, model, **PUBLIC)
    assert (shown["lore"], shown["pad"]) == (["Founded in 1901."], ["Todo"])


async def test_what_staff_wrote_changes_only_at_their_word(site, model):
    site.write_bot(recall=0, blocks=[LORE, {"label": "issues", "writable_by": "staff"}])
    async with site.open() as moss:
        calls = insert("issues", "Exports fail.") + insert("lore", "Moved in 1950.")
        await use(moss, model, calls, user="sam", staff=True, **CHANNEL)
        await use(moss, model, rethink("issues", "") + rethink("lore", ""), user="eve", **CHANNEL)
        shown = await view(moss, model, **CHANNEL)
    assert shown["issues"] == ["Exports fail."] and shown["lore"][1:] == ["Moved in 1950."]


@pytest.mark.both_stores
async def test_what_an_erased_line_replaced_comes_back(moss, model):
    await use(moss, model, insert("lore", "Has a windmill."), "it has a windmill", "bob", **PUBLIC)
    calls = replace("lore", "windmill.", "windmill and a zebra.") + replace(
        "lore", "1901", "1901 BC"
    )
    await use(moss, model, calls, "and a zebra, since 1901 BC", **PUBLIC)
    await forget(moss)
    assert (await view(moss, model, "cy", **PUBLIC))["lore"] == [
        "Founded in 1901.",
        "Has a windmill.",
    ]


async def test_erasing_the_middle_of_three_versions_uncovers_nothing(moss, model):
    await tell(moss, model, rethink("human", "Leeds"), "Leeds")
    middle = await tell(moss, model, rethink("human", "Paris"), "Paris")
    last = await tell(moss, model, rethink("human", "Oslo"), "Oslo")
    await delete(moss, middle)
    assert (await view(moss, model))["human"] == ["Oslo"]
    await delete(moss, last)
    assert (await view(moss, model))["human"] == ["Leeds"]


async def test_deleting_a_greeting_costs_no_note(moss, model):
    greeting = await tell(moss, model, archive("Said hello."), "hi, Ada here")
    facts = {"I keep bees": "Ada is a beekeeper.", "I row": "Ada enjoys rowing."}
    for said, written in facts.items():
        await tell(moss, model, insert("human", written), said)
    await delete(moss, greeting)
    assert (await view(moss, model))["human"] == list(facts.values())
    assert not model.of("learn")


async def test_a_note_in_anothers_turn_goes_with_her_unless_it_is_all_his(site, moss, model):
    await moss.say("I have diabetes, and my rent went up by 250 euros", **PUBLIC)
    his = insert("human", "Bob plans to bake 250 cookies.")
    await tell(moss, model, his, "I plan to bake 250 cookies", "bob", **PUBLIC)
    hers = archive("She can't have sugar, so skip the cake.")
    await tell(moss, model, hers, "shall I bring her a cake?", "bob", **PUBLIC)
    await forget(moss)
    await moss.rest()
    assert stored(site) == ["Bob plans to bake 250 cookies."]


@pytest.mark.parametrize("model_helps", [True, False])
async def test_a_wrong_link_costs_a_call_and_never_a_fact(site, model, model_helps):
    site.write_bot(recall=0, sleep=True)
    async with site.open() as moss:
        await moss.say("my rent went up", **PUBLIC)
        await tell(moss, model, insert("human", "A keen apiarist."), "I keep bees", "bob", **PUBLIC)
        await moss.rest()
        await forget(moss)
        assert stored(site) == []
        await learn(moss, model, *[note("bees", "Bob", "Bob keeps bees.")] * model_helps)
    assert stored(site) == ["Bob keeps bees." if model_helps else 'Bob said: "I keep bees"']
    assert "rent" not in model.of("learn")[-1].text


async def test_an_edit_takes_the_old_words_out_of_notes_and_replies(site, moss, model):
    model.script(
        insert("human", "Door code 4471.") + insert("human", "Keeps bees."), "4471, got it"
    )
    message = await moss.send("I keep bees, door code 4471")
    await moss.settle()
    await edit(moss, message, "I keep bees")
    await moss.rest()
    shown = await prompt(moss, model)
    assert "4471" not in shown and "Keeps bees." in shown


@pytest.mark.both_stores
async def test_a_waiting_reply_that_held_erased_words_is_written_again(site, model):
    async with live(site, approval=True, owners=["slack:olga"]) as moss:
        hers = await moss.send("I keep bees in Tromsø", addressed=False, **PUBLIC)
        moss.surface.adapter = None  # nothing can be posted, so the owners' notice waits too
        model.script("Ask Ada in Tromsø.", "I know nobody.")
        await moss.send("who sells honey?", "bob", **PUBLIC)
        await moss.settle()
        await delete(moss, hers)
        await moss.settle()
        ((held,),) = site.sql("SELECT id FROM job WHERE state = 'held'")
        await moss.bot.db.write(brakes.approve, held)
        moss.surface.adapter = moss.platform
        await moss.settle()
    assert "I know nobody." in texts(moss) and not any("Tromsø" in text for text in texts(moss))
    assert "Tromsø" not in model.last.text
    assert history(site) == ["who sells honey?", "I know nobody."]


async def test_a_narrowed_message_takes_its_notes_and_uncovers_nothing(site, moss, model):
    await tell(moss, model, rethink("human", "Lives in Leeds."), "I live in Leeds", **PUBLIC)
    await tell(moss, model, rethink("human", "Lives in Oslo."), "now I live in Oslo", **PUBLIC)
    model.script("Ada is in Oslo.")
    await moss.say("where is she?", "bob", **PUBLIC)
    ((key,),) = site.sql("SELECT id FROM entry WHERE text = 'now I live in Oslo'")

    def narrow(session):
        narrowing.set_audience(session, session.get_one(Entry, key), "private:slack:ada")

    await moss.bot.db.write(narrow)
    assert (await view(moss, model, **PUBLIC))["human"] == [] and "Oslo" not in model.last.text
    assert (await view(moss, model))["human"] == ["Lives in Oslo."]


async def test_a_room_that_narrows_takes_back_what_other_rooms_repeated(moss, model):
    was_open = {**BACK_ROOM, "audience": "community"}
    await tell(moss, model, insert("human", "Moves to Tromsø."), "I move to Tromsø", **was_open)
    model.script("Ada is off to Tromsø.")
    await moss.say("any news of Ada?", "bob", **CHANNEL)
    await moss.say("we are closed now", **BACK_ROOM)
    assert "Tromsø" not in await prompt(moss, model, "and of Ada?", "bob", **CHANNEL)
    assert "Moves to Tromsø." in await prompt(moss, model, **BACK_ROOM)


async def test_undoing_an_account_since_a_date_restores_what_it_replaced(moss, model):
    await tell(
        moss, model, insert("lore", "Has a windmill."), "a windmill", "eve", **on(1), **PUBLIC
    )
    calls = rethink("lore", "Is a scam.") + rethink("emotion", "annoyed 1.0: scam")
    await tell(moss, model, calls, "it is a scam", "eve", **on(9), **PUBLIC)
    since = (await moss.send("hi", "bob", **on(5))).time
    await moss.bot.db.write(erasure.undo_account, "moss", "slack:eve", since)
    assert (await view(moss, model, **on(9), **PUBLIC))["lore"][1:] == ["Has a windmill."]
    assert "scam" not in model.last.text and "Mood: calm" in model.last.text


async def test_a_line_that_is_updated_on_every_turn_gathers_no_pile_of_sources(site, moss, model):
    for n in range(25):
        await tell(
            moss, model, rethink("human", f"Sticker tally stands at {n}."), f"got number {n}"
        )
    assert site.sql("SELECT count(*) FROM source")[0][0] <= 2 * 25
