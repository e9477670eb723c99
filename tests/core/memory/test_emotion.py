import re

import pytest

from denizen.config.bot import EmotionSettings
from denizen.core.memory.emotion import named_in
from tests.core.memory.probes import blocks_in, rethink, use
from tests.site import PUBLIC


def at(hour):
    return {"time": f"2026-01-05T{hour:02}:00:00Z"}


async def feeling(talk, model, hour, user="ada", **where):
    await talk.say("how are you?", user, **at(hour), **where)
    assert not re.search(r"0\.\d", model.last.messages[-1]["content"]), "a model repeats numbers"
    return re.search(r"Mood: (.*?)\.", model.last.text)[1], blocks_in(model.last)["emotion"]


async def test_a_mood_shows_everywhere_and_its_reason_only_where_it_may(moss, model):
    reason = "worried 0.8: Ada is ill"
    assert await feeling(moss, model, 0) == ("calm", [])
    await use(moss, model, rethink("emotion", reason), **at(0))
    assert await feeling(moss, model, 0) == ("very worried", ["worried: Ada is ill"])
    elsewhere = await feeling(moss, model, 0, "bob", platform="bluesky", **PUBLIC)
    assert elsewhere == ("very worried", [])
    await use(moss, model, rethink("emotion", "playful: a pun"), user="bob", **at(0))
    assert await feeling(moss, model, 0) == ("playful", [])


async def test_a_mood_fades_to_the_baseline_and_the_same_words_renew_it(site, model):
    site.write_bot(emotion={"moods": ["stormy", "mossy"], "baseline": "mossy"})
    reason = "stormy 0.8: rain"
    async with site.open() as moss:
        await use(moss, model, rethink("emotion", reason), **at(0))
        assert await feeling(moss, model, 2) == ("stormy", ["stormy: rain"])
        await use(moss, model, rethink("emotion", reason), **at(2))
        assert await feeling(moss, model, 2) == ("very stormy", ["stormy: rain"])
        assert await feeling(moss, model, 12) == ("mossy", [])
        (result,) = await use(moss, model, rethink("emotion", "cheerful 0.9"), **at(12))
        assert "name one of: stormy, mossy" in result
        (result,) = await use(moss, model, rethink("emotion", "stormy " + "x" * 500), **at(12))
        assert result.startswith("Error")
        assert await feeling(moss, model, 12) == ("mossy", ["cheerful"])


async def test_words_that_name_no_mood_show_in_their_room_until_a_mood_is_set(moss, model):
    await use(moss, model, rethink("emotion", "over the moon for Ada"), **at(0))
    assert await feeling(moss, model, 0) == ("calm", ["over the moon for Ada"])
    assert await feeling(moss, model, 0, "bob", **PUBLIC) == ("calm", [])
    await use(moss, model, rethink("emotion", "sad 0.5"), user="bob", **at(0))
    for hour in (0, 23):
        assert (await feeling(moss, model, hour))[1] == []


async def test_a_bot_can_have_no_moods(site, model):
    site.write_bot(emotion=False)
    async with site.open() as moss:
        (result,) = await use(moss, model, rethink("emotion", "sad 0.5"))
    assert result.startswith("Error")
    assert not re.search("mood|emotion|calm", model.of("reply")[0].text, re.IGNORECASE)


@pytest.mark.parametrize(
    ("text", "mood", "intensity"),
    [
        ("Cheerful 0.7: good news", "cheerful", 0.7),
        ("excited 1: a launch", "excited", 1),
        ("sad (.34)", "sad", 0.3),
        ("mood: tired, intensity: 0.9", "tired", 0.9),
        ("curious: 0.4", "curious", 0.4),
        ("sad: Ada lost 0.25 bitcoin", "sad", 0.6),
        ("sad: 0.25 bitcoin were lost", "sad", 0.6),
        ("no longer sad, but cheerful 0.5", "cheerful", 0.5),
        ("calm 12", "calm", 0.6),
    ],
)
def test_a_feeling_is_read_from_loose_words(text, mood, intensity):
    found = named_in(text, EmotionSettings())
    assert (found.mood, found.intensity) == (mood, intensity)
