import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.core.abilities.events.kit import at, forget, once, parked, posted, running
from tests.rooms import delete
from tests.site import BACK_ROOM, CHANNEL
from tests.standins.model import Failure, call

BOT = {"reminders": True}
YEAR = datetime.now(UTC).year + 1


def later(**span):
    return datetime.now(UTC) + timedelta(**span)


async def use(model, talk, tool, user="ada", where=None, **arguments):
    """What the tool returned."""
    model.script(call(tool, arguments), "Done.")
    await talk.say("Please.", user, **(where or {}))
    talk.posts.clear()
    return model.last.results[-1]


async def test_it_comes_once_in_their_zone_where_it_was_set_after_a_restart(site, model):
    async with running(site, moss=BOT) as moss:
        model.script(call("set_reminder", text="water the figs", at=f"{YEAR}-07-01T09:00"), "Yes.")
        asked = await moss.send("Remind me.", timezone="Asia/Tokyo", **CHANNEL)
        await moss.settle()
    due = datetime(YEAR, 7, 1, tzinfo=UTC)
    async with running(site, moss=BOT) as moss:
        await at(moss, due - timedelta(seconds=1))
        assert not moss.posts
        model.script("The figs!")
        await at(moss, due)
        await at(moss, due + timedelta(days=9))
    assert [(post.route["id"], post.text) for post in moss.posts] == [(asked.id, "The figs!")]
    assert moss.posts[0].mention == asked.user
    assert model.last.said == "water the figs"
    assert "a reminder that you set" in model.last.text


async def test_a_recurring_one_goes_on_until_cancelled_even_if_the_model_is_silent(site, model):
    model.always["reply"] = "NO_REPLY"
    async with running(site, moss=BOT) as moss:
        await use(model, moss, "set_reminder", text="stretch", cron="0 9 * * *")
        for days in (1, 1, 2, 9):
            await at(moss, later(days=days))
        assert [post.text for post in moss.posts] == ["Reminder: `stretch`"] * 3
        assert not any(post.mention for post in moss.posts)  # a DM notifies by itself
        number = re.search(r'id="(\d+)"', await use(model, moss, "list_reminders"))[1]
        assert "no such reminder" in await use(model, moss, "cancel_reminder", "bo", id=number)
        assert await use(model, moss, "cancel_reminder", id=number) == "Cancelled."
        await at(moss, later(days=20))
    assert not moss.posts


async def test_a_list_shows_only_the_speakers_and_only_what_the_room_may_hear(site, model):
    async with running(site, moss=BOT) as moss:
        await use(model, moss, "set_reminder", text="clinic", in_minutes=5)
        await use(model, moss, "set_reminder", where=CHANNEL, text="standup", in_minutes=6)
        await use(model, moss, "set_reminder", "bo", CHANNEL, text="boats", in_minutes=7)
        in_channel = await use(model, moss, "list_reminders", where=CHANNEL)
        in_dm = await use(model, moss, "list_reminders")
    assert re.findall(r">(\w+)<", in_channel) == ["standup"]
    assert re.findall(r">(\w+)<", in_dm) == ["clinic", "standup"]


async def test_a_model_that_sets_another_every_time_comes_to_an_end(site, model):
    again = call("set_reminder", text="a", in_minutes=1) + call(
        "set_reminder", text="b", in_minutes=2
    )
    model.always["reply"] = once(again + call("set_reminder", text="c", cron="@daily"))
    async with running(site, moss=BOT | {"chain_depth": 3}) as moss:
        await use(model, moss, "set_reminder", text="first", in_minutes=1)
        for days in range(1, 7):
            await at(moss, later(days=days))
    assert len(moss.posts) == 3
    assert site.sql("SELECT * FROM reminder") == []


async def test_a_retry_sets_one_and_a_person_has_only_so_many(site, model):
    site.configure({"retries": 0})
    async with running(site, moss=BOT | {"reminders_each": 2}) as moss:
        model.script(call("set_reminder", text="one", in_minutes=5), Failure(500))
        await use(model, moss, "set_reminder", text="one", in_minutes=5)
        assert "Set" in await use(model, moss, "set_reminder", text="two", in_minutes=5)
        assert "may have 2" in await use(model, moss, "set_reminder", text="three", in_minutes=5)
    assert len(site.sql("SELECT * FROM reminder")) == 2


async def test_bad_times_go_back_to_the_model(site, model):
    async with running(site, moss=BOT) as moss:
        for arguments, problem in [
            ({}, "exactly one of"),
            ({"at": "2001-01-01T09:00"}, "it is now"),
            ({"at": "teatime"}, "Invalid isoformat"),
            ({"in_minutes": 1e30}, "Error"),
            ({"cron": "*/5 * * * *"}, "once an hour"),
            ({"in_minutes": 5, "timezone": "Narnia"}, "unknown time zone"),
        ]:
            result = await use(model, moss, "set_reminder", text="x", **arguments)
            assert problem in result and "tool failed" not in result
    assert site.sql("SELECT * FROM reminder") == []


@pytest.mark.parametrize("how", ["forget", "delete"])
async def test_it_is_erased_with_its_person_or_its_message(site, model, how):
    async with running(site, moss=BOT) as moss:
        model.script(call("set_reminder", text="feed the quokka", cron="@daily"), "Yes.")
        asked = await moss.send("Remind me.")
        await moss.settle()
        await (forget(moss, "slack:ada") if how == "forget" else delete(moss, asked))
        await at(moss, later(days=2))
        await forget(moss, "slack:unknown")  # for the scrub
    assert [post.text for post in moss.posts] == ["Yes."]
    assert site.sql("SELECT * FROM reminder") == []
    assert not site.files_holding("quokka")


async def test_it_is_not_posted_in_a_room_that_has_opened_up_since(site, model):
    async with running(site, moss=BOT) as moss:
        await use(model, moss, "set_reminder", where=BACK_ROOM, text="layoffs", in_minutes=5)
        moss.rooms.audiences["back"] = "community"
        await at(moss, later(days=1))
    assert posted(moss) == []
    assert "narrower audience" in parked(site)[0]
