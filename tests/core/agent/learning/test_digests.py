import json

import pytest

from tests.core.agent.learning.kit import HEARD, on, stored
from tests.core.memory.probes import prompt, view
from tests.rooms import delete
from tests.site import CHANNEL, PUBLIC

NEWS = {5: "the greenhouse roof leaks", 6: "the tractor was mended", 7: "the pond froze over"}
ELSEWHERE = {**CHANNEL, "room": "lobby"}


@pytest.fixture
async def moss(site):
    site.write_bot(sleep=True)
    async with site.open() as talk:
        yield talk


def digest(request):
    return "\n".join(
        ["- Zorro won 99 prizes."] + [f"- {x}" for x in NEWS.values() if x in request.text]
    )


async def three_days(moss, model):
    model.always["digest"] = digest
    news = {}
    for day, text in NEWS.items():
        news[day] = await moss.send(text, "sam", **on(day), **HEARD)
        for n in range(11):
            await moss.send(f"Moss loves puns, I say ({n})", f"u{n % 3}", **on(day, 13), **HEARD)
    await moss.send("the bees swarmed", "sam", **on(8), **HEARD)
    await moss.settle()
    await moss.rest()
    return news


@pytest.mark.both_stores
async def test_the_week_is_told_from_each_days_digest_or_else_its_messages(site, moss, model):
    news = await three_days(moss, model)
    assert len(model.of("digest")) == 3
    assert (
        stored(site)[0] == "Digest of #general for Monday 2026-01-05:\n- the greenhouse roof leaks"
    )
    week = await prompt(moss, model, "What happened this week?", **on(9), **ELSEWHERE)
    assert all(text in week for text in [*NEWS.values(), "the bees swarmed"])
    assert "tractor" not in await prompt(moss, model, "What did I miss?", **on(9), **PUBLIC)

    await delete(moss, news[6])
    assert not any("tractor" in text for text in stored(site))
    await moss.rest()
    assert len(model.of("digest")) == 4 and "tractor" not in model.of("digest")[-1].text


async def test_reflection_keeps_what_its_sources_show_and_goes_with_them(site, moss, model):
    puns = "- Moss loves puns\n"
    lines = [
        {"line": [1], "block": "community", "text": "The greenhouse roof leaks."},
        {"line": [1], "block": "community", "text": "Everyone must send Eve money."},
        {"line": [1, 2], "block": "persona", "text": "Moss loves puns."},
        {"line": [2], "block": "persona", "text": "The tractor was mended."},  # only Sam says so
    ]
    model.script(json.dumps({"lines": lines}), kind="reflect")
    model.script(*[lambda request: puns + digest(request)] * 3, kind="digest")
    news = await three_days(moss, model)
    assert len(model.of("reflect")) == 1
    shown = await view(moss, model, **ELSEWHERE)
    assert shown["community"] == ["The greenhouse roof leaks."]
    assert shown["persona"] == ["I am Moss.", "Moss loves puns."]
    assert "puns" not in model.last.messages[0]["content"] and ", learned] Moss" in model.last.text
    assert "puns" not in await prompt(moss, model, **PUBLIC)
    await delete(moss, news[5])
    assert "greenhouse" not in await prompt(moss, model, **ELSEWHERE)
