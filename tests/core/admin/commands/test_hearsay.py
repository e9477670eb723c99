import re

import pytest

from denizen.core.admin import people
from denizen.core.admin.commands.matching import best_matches
from denizen.core.audience import EVERYTHING
from denizen.core.store.tables import Entry
from tests.core.agent.learning.kit import HEARD, learn, note, on, stored
from tests.rooms import delete, edit, history
from tests.site import CHANNEL, PUBLIC


@pytest.fixture
async def moss(site, model):
    site.write_bot(sleep=True, recall=0)
    async with site.open() as talk:
        await talk.send("ask me on the 9th about my exam", "carol", **HEARD, **on(4))
        talk.gossip = await talk.send("Carol plays the tuba", **HEARD, **on(5))
        await talk.settle()
        promise = note("exam", "Carol", "Ask Carol about the exam.", due="2026-01-09")
        await learn(talk, model, promise, note("tuba", "Carol", "Carol plays the tuba."))
        yield talk


async def test_she_sees_what_others_told_and_can_dispute_it(site, moss, model):
    assert "tuba" not in await moss.say("!memory", "carol", **PUBLIC)
    listed = await moss.say("!memory", "carol", **CHANNEL)
    assert "My promise for 2026-01-09: Ask Carol about the exam." in listed
    number = re.search(r"Ada said on 2026-01-05: Carol plays the tuba\. \((P\d+)\)", listed)[1]
    held = await moss.bot.db.read(people.entries_of, moss.bot, EVERYTHING, ["slack:carol"])
    assert "Carol plays the tuba." in [entry.text for entry in held]
    assert "nothing like that" in await moss.say(f"!forget {number}", "bob", **CHANNEL)
    assert "someone else's" in await moss.say(f"!share {number} public", "carol")
    assert "theirs, and stays" in await moss.say(f"!forget {number}", "carol")
    await moss.say("!confirm", "carol")
    await edit(moss, moss.gossip, "Carol plays the tuba, truly")
    await moss.rest()
    assert stored(site) == ["Ask Carol about the exam."] and len(model.of("learn")) == 1
    assert "Carol plays the tuba, truly" in history(site)


async def test_a_list_that_waits_to_be_posted_loses_what_is_erased(moss):
    printer, moss.surface.adapter = moss.surface.adapter, None
    await moss.say("!memory", "carol")
    await delete(moss, moss.gossip)
    moss.surface.adapter = printer
    await moss.settle()
    assert moss.posts[-1].text.startswith("I had to take back")


async def test_plain_words_open_the_offer_with_no_model_call(site, moss, model):
    await moss.say("my locker code is 4471")
    asked = len(model.requests)
    assert "4471" in await moss.say("Please forget my locker codes")
    assert "4471" in await moss.say("!forget the combination for my locker")
    await moss.say("!confirm")
    assert len(model.requests) == asked and not any("4471" in text for text in history(site))


@pytest.mark.parametrize(
    ("description", "said", "found"),
    [
        ("my move to Oslo", "I'm moving to Oslo", True),
        ("el código de mi taquilla", "los códigos de taquillas: 4471", True),
        ("мой код от шкафчика", "шкафчик открывается кодом 4471", True),
        ("ロッカーの番号", "私のロッカーの番号は4471です", True),
        ("my locker code", "my door code is 1", False),
        ("my car", "a career change", False),
        ("bees", "I like beer", False),
        ("4471", "44712", False),
    ],
)
def test_a_description_finds_its_words_in_other_forms(description, said, found):
    assert bool(best_matches(description, [Entry(text=said)])) is found
