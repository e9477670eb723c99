from tests.core.agent.learning.kit import finds
from tests.core.memory.probes import create, insert, prompt, use, view
from tests.site import BACK_ROOM, CHANNEL, PUBLIC


async def test_a_quoted_id_or_a_borrowed_name_opens_no_dm(moss, model):
    await use(moss, model, insert("human", "Has a pangolin."), "I have a pangolin", id="secret")
    asking = {"text": "what pet do I have?", "refers_to": ["secret"], "name": "Ada"}
    for where in ({"user": "eve"}, {"platform": "discord"}, PUBLIC, CHANNEL, BACK_ROOM):
        assert "pangolin" not in await prompt(moss, model, **asking, **where)
    assert "pangolin" in await prompt(moss, model, **asking)


async def test_a_room_that_does_not_say_whose_it_is_counts_as_the_narrower(moss, model):
    await moss.say("I have a pangolin", audience="community", room="a")
    await moss.say("I have a quokka", audience="restricted")
    for where in ({"audience": "community", "room": "b"}, {"audience": "restricted"}):
        seen = await prompt(moss, model, "who has a pet?", "bob", **where)
        assert "pangolin" not in seen and "quokka" not in seen


async def test_when_a_room_narrows_its_past_narrows_and_stays_so(moss, model):
    lobby, closed = CHANNEL | {"room": "lobby"}, CHANNEL | {"audience": "restricted"}
    await use(moss, model, create("pets", "I know a pangolin."), "a pangolin is my pet", **CHANNEL)
    await moss.say("hello", **closed)
    inside = await prompt(moss, model, "who has a pet?", "bob", **closed)
    assert "a pangolin is my pet" in inside and "I know a pangolin." in inside
    for where in (lobby, CHANNEL, {}):
        assert "pangolin" not in await prompt(moss, model, "who has a pet?", "bob", **where)


async def test_outsiders_who_join_a_room_read_what_was_said_there_and_no_notes(moss, model):
    await moss.say("a quokka is my pet", "cy", **CHANNEL | {"room": "lobby"})
    await use(
        moss, model, insert("persona", "I know a narwhal."), "a pangolin is my pet", **CHANNEL
    )
    seen = await prompt(moss, model, "who has a pet?", "eve", audience="restricted", room="general")
    assert "pangolin" in seen and "narwhal" not in seen and "quokka" not in seen


async def test_one_sleep_pass_keeps_each_secret_to_its_own_dm(site, model):
    site.write_bot(sleep={"every": 99}, blocks=[{"label": "lore"}])

    def learn(request):
        pet = "pangolin" if "pangolin" in request.text else "quokka"
        return finds(f"A {pet}.", about="", block="lore")

    model.always["learn"] = learn
    async with site.open() as moss:
        await moss.say("I have a pangolin")
        await moss.say("I have a quokka", "bob")
        await moss.rest()
        assert (await view(moss, model))["lore"] == ["A pangolin."]
        assert (await view(moss, model, "bob"))["lore"] == ["A quokka."]
        assert (await view(moss, model, **PUBLIC))["lore"] == []


async def test_an_open_bot_is_one_mind_until_it_is_scoped_again(site, model):
    site.write_bot(privacy="open", blocks=[{"label": "lore"}])
    async with site.open() as moss:
        await use(moss, model, insert("lore", "I know a quokka."), "a pangolin is my pet")
        seen = await prompt(moss, model, "who has a pet?", "bob", **PUBLIC)
        assert "pangolin" in seen and "quokka" in seen
        site.write_bot(blocks=[{"label": "lore"}])
        await moss.runtime.open_bot("moss")
        seen = await prompt(moss, model, "who has a pet?", "bob", **PUBLIC)
        assert "pangolin" not in seen and "quokka" not in seen


async def test_a_single_thread_runs_through_every_room_and_answers_in_each(site, model):
    site.write_bot(privacy="open", thread="single", recall=0, sleep={"every": 99})
    async with site.open() as moss:
        assert await moss.say("I go first") == "Noted."
        assert await moss.say("second", "bob", platform="discord", **BACK_ROOM) == "Noted."
        model.script(finds("Goes first."), kind="learn")
        await moss.rest()
        seen = await prompt(moss, model, "third", **PUBLIC)
        assert seen.index("Ada: I go first") < seen.index("Bob: second") < seen.index(">third<")
        assert "Goes first." in seen
