import re

import pytest

from denizen.core.admin.transfer import past_messages
from denizen.core.base.message import Message
from denizen.core.memory import erasure
from tests.site import CHANNEL
from tests.standins.model import Failure, call

WINDOW = 4000


def filler(number):
    return f"item-{number:03} " + " ".join(
        ["the allotment needs weeding again before the rain comes."] * 6
    )


def summary_of(request):
    items = re.findall(r"item-\d+", request.text)
    return f"**People:**\n* Ada\n## Facts\n- SPAN {items[0]} to {items[-1]}\nDecisions: none"


def summary_in(request):
    return "".join(re.findall(r"<summary_so_far>(.*?)</summary_so_far>", request.text, re.DOTALL))


@pytest.fixture
async def moss(site, model):
    site.configure(model={"context_window": WINDOW, "retries": 0})
    model.window, model.always["fold"] = WINDOW, summary_of
    async with site.open() as talk:
        yield talk


async def talk(moss, numbers, **fields):
    for number in numbers:
        assert await moss.say(filler(number), **fields) == "Noted."
        await moss.rest()


async def test_old_messages_are_summarized_once_each_from_their_own_text(moss, model):
    await talk(moss, range(40))
    folded = [item for r in model.of("fold") for item in re.findall(r"item-\d+", r.text)]
    assert folded == [f"item-{number:03}" for number in range(len(folded))]
    assert len(model.of("fold")) > 2
    assert not any("SPAN" in request.text for request in model.of("fold"))
    assert summary_in(model.last).split()[:6] == ["People:", "-", "Ada", "Facts:", "-", "SPAN"]
    assert "SPAN item-000" in summary_in(model.last)
    assert all(filler(number) in model.last.text for number in range(len(folded), 40))
    assert model.too_long == 0


async def test_a_history_larger_than_the_window_is_summarized_in_pieces(moss, model):
    past = [Message(id=f"p{n}", platform="slack", user="ada", text=filler(n)) for n in range(70)]
    await moss.bot.db.write(past_messages.store, moss.bot, past)
    await talk(moss, [70, 71])
    assert len(model.of("fold")) >= 3
    assert "SPAN item-000" in summary_in(model.last)
    assert model.too_long == 0


@pytest.mark.parametrize("answer", ["", Failure(400, "refused"), Failure(500)])
async def test_excerpts_stand_in_when_the_model_gives_no_summary(moss, model, answer):
    model.always["fold"] = answer
    await moss.say(
        "My sister Ana lands in Porto with two cellos and a parrot named Biscuit on Friday"
    )
    for number in range(30):
        await talk(moss, [number])
        if model.of("fold"):
            break
    await talk(moss, [99])
    assert len(model.of("fold")) <= 3
    assert "parrot named Biscuit" in summary_in(model.last)


async def test_a_message_larger_than_the_window_is_answered_and_folded(moss, model):
    await moss.say("item-900 " + "lorem ipsum dolor " * 2000 + "so what do you think?")
    assert "so what do you think?" in model.last.said
    await talk(moss, range(14))
    assert "item-900" in summary_in(model.last)
    assert model.too_long == 0


async def test_results_that_overflow_the_window_are_dropped_with_their_calls(moss, model):
    await talk(moss, range(10))
    model.script(*(call("conversation_search", query=f"rain {n}", limit=30) for n in range(10)))
    assert await moss.say("look it all up") == "Noted."  # the server refuses a parted call
    assert 0 < len(model.last.results) < 10
    assert model.too_long == 0


async def test_a_provider_with_a_smaller_window_than_the_config_says(site, model):
    model.window, model.always["fold"] = 3000, summary_of
    async with site.open() as moss:
        await talk(moss, range(25))
    assert 1 <= model.too_long <= 4


async def test_a_summary_is_made_again_without_a_forgotten_person(moss, model):
    model.always["fold"] = lambda r: "Facts:\n- " + " ".join(re.findall(r"item-\d+", r.text))
    await talk(moss, [777], user="bob", **CHANNEL)
    await talk(moss, range(16), **CHANNEL)
    assert "item-777" in summary_in(model.last)
    await moss.bot.db.write(erasure.forget_person, "moss", "slack:bob")
    await moss.rest()
    await talk(moss, [16], **CHANNEL)
    assert "item-777" not in model.last.text
    assert "item-000" in summary_in(model.last)
