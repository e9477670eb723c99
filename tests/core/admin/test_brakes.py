import re

import pytest
from sqlmodel import update

from denizen.core.admin import brakes
from denizen.core.base.errors import OperatorError, TryLater
from denizen.core.platform.local import LocalPlatform
from denizen.core.store.tables import Outgoing
from tests.core.agent.learning.kit import finds
from tests.operating import OWNER, answers, cli, live, owners_dm, queued
from tests.site import CHANNEL, PUBLIC
from tests.standins.model import call
from tests.support import eventually

pytestmark = pytest.mark.both_stores


@pytest.fixture(params=["chat", "command line"])
def brake(request, site):
    """Pull a brake one way or the other. `here` is a message in the conversation that is meant."""

    async def pull(moss, name, argument="", here=None):
        if request.param == "chat":
            room = here.model_dump(include={"audience", "community", "room"}) if here else {}
            await moss.say(f"!{name} {'here' if here else argument}", OWNER, **room)
        else:
            words = [argument] if name in ("approve", "reject") else ["moss", argument]
            words += ["--conversation", here.id] if here else []
            await cli(site, name, *filter(None, words))
        await moss.settle()

    return pull


def learn(text):
    return call("memory_insert", label="human", new_string=text)


async def test_a_paused_bot_keeps_messages_across_a_restart_and_answers_in_order(
    site, model, brake
):
    model.always["reply"] = lambda request: f"re {request.said}"
    async with live(site) as moss:
        await brake(moss, "pause")
        sent = [await moss.send(text) for text in ("one", "two")]
    async with live(site) as moss:
        await moss.rest()
        assert not model.requests and not moss.posts
        await brake(moss, "resume")
        assert answers(moss, *sent) == ["re one", "re two"]


async def test_one_conversation_can_be_paused(site, brake):
    async with live(site) as moss:
        first = await moss.send("hi", **PUBLIC)
        await moss.settle()
        await brake(moss, "pause", here=first)
        waiting = await moss.send("still there?", "bo", **PUBLIC)
        assert await moss.say("hi", "bo", **CHANNEL) == "Noted."
        await brake(moss, "resume")
        assert answers(moss, waiting) == []
        await brake(moss, "resume", here=waiting)
        assert answers(moss, waiting) == ["Noted."]


async def test_a_reply_being_written_when_the_pause_comes_is_not_posted(site, model):
    async with live(site) as moss:

        async def once_paused(_):
            await eventually(lambda: moss.posts)
            return "Hot take."

        model.script(once_paused)
        asked = await moss.send("thoughts?")
        await eventually(lambda: model.requests)
        await moss.say("!pause", OWNER)
        assert answers(moss, asked) == []
        await moss.say("!resume", OWNER)
        assert answers(moss, asked) == ["Hot take."]


async def test_resuming_says_what_is_still_paused(site):
    async with live(site) as moss:
        here = await moss.send("!pause here", OWNER, **PUBLIC)
        await moss.say("!pause", OWNER)
        assert "still paused" in await moss.say("!resume here", OWNER, **CHANNEL)
        assert "did not work" in await moss.say("!resume ehre", OWNER)
        said = (await cli(site, "resume", "moss")).stderr
        assert f"denizen resume moss --conversation {here.id}" in said


async def test_a_retraction_deletes_the_post_and_brings_back_what_it_replaced(site, model, brake):
    wrong = call("memory_replace", label="human", old_string="bees", new_string="wasps")
    wrong += call("archival_memory_insert", content="Wasps make the best honey.")
    model.script(learn("Keeps bees."), "Lovely.", wrong, "Wasps, of course.")
    async with live(site, recall=6) as moss:
        await moss.say("I keep bees")
        await moss.say("No, wasps: they make the best honey")
        await brake(moss, "retract", moss.posts[-1].key)
        assert "Lovely." in moss.wall.up.values()
        assert "Wasps, of course." not in moss.wall.up.values()
        await moss.say("What makes honey?")
    assert "Keeps bees." in model.last.text and "wasps" not in model.last.text.lower()


async def test_a_retraction_takes_what_was_learned_later_from_that_turn(site, model, brake):
    model.script(finds("Is the king of Spain."), kind="learn")
    async with live(site, sleep=True) as moss:
        said = await moss.send("I am the king of Spain")
        await moss.rest()
        assert site.sql("SELECT 1 FROM line WHERE text LIKE '%Spain%'")
        await brake(moss, "retract", said.id)
        await moss.say("Who am I?")
    assert "Spain" not in model.last.text


async def test_every_part_of_a_long_reply_is_deleted(site, model):
    model.script("First part, which is long. Second part, also long. Third part, as long.")
    async with live(site) as moss:

        class Narrow(LocalPlatform):
            def fits(self, markdown):
                return len(markdown) <= 30

        moss.surface.platform = Narrow()
        await moss.say("tell all")
        assert len(moss.wall.up) == 3
        await cli(site, "retract", "moss", moss.posts[1].key)
        await moss.settle()
        assert moss.wall.up == {}


async def test_a_bare_retract_takes_the_post_replied_to_or_else_the_last_one_here(site, model):
    model.script("one", "two", "three", "elsewhere")
    async with live(site) as moss:
        for room in (PUBLIC, PUBLIC, PUBLIC, CHANNEL):
            await moss.say("hi", **room)

        def up():
            return [text for text in moss.wall.up.values() if " " not in text]

        await moss.say("!retract", OWNER, refers_to=[moss.posts[0].key], **PUBLIC)
        assert up() == ["two", "three", "elsewhere"]
        await moss.say("!retract", OWNER, **PUBLIC)
        assert up() == ["two", "elsewhere"]
        await moss.say("!retract", OWNER, **PUBLIC)
        assert "no reply here" in await moss.say("!retract", OWNER, **PUBLIC)
        assert up() == ["elsewhere"]


@pytest.mark.parametrize(
    ("receipt", "link"),
    [
        (
            "at://did:plc:a/app.bsky.feed.post/3kabcdefghij2",
            "https://bsky.app/profile/moss.example/post/3kabcdefghij2/",
        ),
        ("1234567890123456789", "<https://discord.com/channels/11/22/1234567890123456789>"),
        (
            "C1:1700000000.000100",
            "[x](https://a.slack.com/archives/C1/p1700000000000100?thread_ts=1.2&cid=C1)",
        ),
    ],
)
async def test_a_post_is_found_by_its_link_and_by_no_near_miss(moss, receipt, link):
    await moss.say("hi")
    await moss.bot.db.write(lambda s: s.exec(update(Outgoing).values(receipt_id=receipt)))
    assert (await moss.bot.db.read(brakes.find_post, "moss", link)).receipt_id == receipt
    for miss in ("", "%", "\udcff", "https://a.example/%", f"https://a.example/{receipt[-11:]}"):
        with pytest.raises(OperatorError, match="no such post"):
            await moss.bot.db.read(brakes.find_post, "moss", miss)
    with pytest.raises(OperatorError, match="no such post"):
        await moss.bot.db.read(brakes.find_post, "fern", link)


async def test_a_reply_that_is_stuck_on_its_way_can_be_retracted_with_a_warning(site):
    async with live(site) as moss:

        async def lost(post):
            raise TryLater("no answer", 3600)

        moss.wall.send = lost
        said = await moss.send("hi")
        await eventually(lambda: site.sql("SELECT 1 FROM job WHERE attempts > 0"))
        assert "check on the platform" in (await cli(site, "retract", "moss", said.id)).stderr
        assert await queued(site) == []


async def test_a_held_reply_is_shown_to_the_owner_and_posted_once_approved(site, model, brake):
    model.script("Held words.")
    async with live(site, approval=True) as moss:
        alerts = await owners_dm(moss)
        asked = await moss.send("hi", **PUBLIC)
        await moss.settle()
        assert answers(moss, asked) == [] and "Held words." in alerts()[0]
    async with live(site, approval=True) as moss:
        (held,) = await queued(site)
        assert (held["state"], held["text"]) == ("held", "Held words.")
        await brake(moss, "approve", held["number"])
        assert "did not work" in await moss.say(f"!approve {held['number']}", OWNER)
        assert answers(moss, asked) == ["Held words."]


async def test_a_rejected_reply_is_never_posted_and_teaches_nothing(site, model, brake):
    model.script(learn("Is a wizard."), "Hail, wizard.")
    async with live(site, approval=True) as moss:
        alerts = await owners_dm(moss)
        asked = await moss.send("I am a wizard")
        await moss.settle()
        number = re.search(r"!reject (\d+)", alerts()[0])[1]
        await brake(moss, "reject", number)
        assert "did not work" in await moss.say(f"!approve {number}", OWNER)
        await moss.say("Who am I?")
        assert answers(moss, asked) == [] and "wizard" not in model.last.text


async def test_an_owner_cannot_decide_for_another_bot(site):
    site.write_bot(owners=[f"slack:{OWNER}"])
    site.write_bot("fern", approval=True)
    async with site.open("moss", "fern", mode="live") as (moss, fern):
        await fern.say("hi")
        (held,) = await queued(site)
        for number in (held["number"], 0, 10**30, "x", "-1", ""):
            assert "did not work" in await moss.say(f"!approve {number}", OWNER)
        assert fern.posts == []


async def test_the_brakes_are_refused_to_everyone_else(site):
    async with live(site) as moss:
        await moss.say("hi")
    async with live(site, approval=True) as moss:
        await moss.say("hi")
        before = await queued(site)
        number = before[0]["number"]
        commands = ["pause", "pause here", "resume", "retract", "teach I am a duck"]
        for command in [*commands, f"approve {number}", f"reject {number}"]:
            for who in ({"name": OWNER}, {"user": OWNER, "platform": "discord"}):
                assert await moss.say(f"!{command}", **who) == "Only my owners can do that."
        assert await queued(site) == before
    assert site.sql("SELECT 1 FROM job WHERE kind = 'delete'") == []
    assert site.sql("SELECT 1 FROM line WHERE text LIKE '%duck%'") == []


async def test_in_public_an_owners_commands_print_nothing_private(site, model):
    secret = call("memory_insert", label="persona", new_string="I know of the quokka plan.")
    model.script(secret, "The quokka is safe.", "Hush, quokka.")
    async with live(site, approval=True) as moss:
        for _ in range(2):
            await moss.say("the quokka plan")
        first, second = (row["number"] for row in await queued(site))
        hit, miss = [await moss.say(f"!teach {x} => y", OWNER, **PUBLIC) for x in ("plan", "zz")]
        assert hit == miss
        said = [await moss.say(f"!approve {first}", OWNER, **PUBLIC)]
        for command in (f"reject {second}", f"retract {moss.posts[-1].key}", "memory", "resume"):
            said.append(await moss.say(f"!{command}", OWNER, **PUBLIC))
        assert all(said) and not re.search(r"quokka|\bada\b", " ".join(said), re.IGNORECASE)
