import pytest

from tests.core.memory.probes import insert, prompt, use
from tests.rooms import history
from tests.site import CHANNEL, PUBLIC
from tests.standins.model import call

MARKET = {**CHANNEL, "room": "market", "room_name": "market"}


@pytest.fixture
async def moss(site):
    site.write_bot(recall=0)
    async with site.open() as talk:
        yield talk


@pytest.mark.parametrize(
    ("text", "fields"), [("What do you think of Bob?", {}), ("and him?", {"mentions": ["bob"]})]
)
async def test_a_person_whom_the_talk_is_about_is_in_view(moss, model, text, fields):
    await use(moss, model, insert("human", "Keeps bees."), "I keep bees", "bob", **CHANNEL)
    await use(moss, model, insert("human", "Owes money."), "I owe money", "bob")
    assert "bees" not in await prompt(moss, model, "hello", "cy", **{**CHANNEL, "room": "other"})
    shown = await prompt(moss, model, text, **MARKET, **fields)
    assert "Keeps bees." in shown and "money" not in shown and "in #market" in shown
    assert "bees" not in await prompt(moss, model, text, **PUBLIC, **fields)


async def test_a_prompt_is_the_same_whether_or_not_a_secret_exists(moss, model):
    async def asked(room):
        place = {**CHANNEL, "room": room, "time": "2026-01-05T10:00:00Z"}
        (found,) = await use(moss, model, call("look_up_person", name="Bob"), "And Bob?", **place)
        return found, model.last.text

    before = await asked("one")
    await use(moss, model, insert("human", "Owes money."), "I owe money", "bob")
    assert await asked("two") == before
    assert "withheld" in before[1] and "!share" in before[1]


async def test_forgetting_in_plain_words_opens_the_offer_for_ones_own_words(site, moss, model):
    await use(moss, model, insert("human", "Taquilla: 4471."), "mi taquilla es 4471", **CHANNEL)
    await moss.say("mi taquilla es 9902", "bob", **CHANNEL)
    model.script({"content": "¡Olvidado!", "tool_calls": call("forget", words="taquilla")})
    offer = await moss.say("olvida lo de mi taquilla, por favor", **CHANNEL)
    assert "4471" in offer and "!confirm" in offer
    assert "9902" not in offer and "Olvidado" not in offer
    assert any("4471" in text for text in history(site))
    await moss.say("!confirm", **CHANNEL)
    shown = await prompt(moss, model, **CHANNEL)
    assert "4471" not in shown and "9902" in shown


async def test_a_name_that_someone_uses_elsewhere_stays_there(moss, model):
    await use(
        moss, model, insert("human", "Keeps bees."), "I keep bees", "U9", name="Anon", **CHANNEL
    )
    await moss.say("hi", "U9", name="Jane Doe")
    shown = await prompt(moss, model, "and them?", mentions=["U9"], **MARKET)
    assert 'person="Anon"' in shown and "Keeps bees." in shown and "Jane" not in shown
    assert "bees" not in await prompt(moss, model, "Who is Jane Doe?", "cy", **MARKET)
