import re
from datetime import timedelta

import pytest

from denizen.core.admin import brakes
from denizen.core.store.tables import now
from tests.rooms import OVERHEARD, Slow, delete, history, live
from tests.site import BACK_ROOM, CHANNEL, PUBLIC
from tests.standins.model import Failure, call
from tests.support import eventually

ALERTS = {"to": {"room": "slack:team"}, "when": "Something is broken."}
STAFF_ROOMS = [{"room": "slack:team", "reads": ["discord:G1"]}]
TEAM = {"audience": "restricted", "community": "T1", "room": "team"}
SERVER = {"platform": "discord", "audience": "community", "community": "G1", "room": "help"}
_SENT_ALERT = "SELECT receipt_id FROM outbox JOIN job ON job.id = job_id WHERE lane LIKE '%team%'"


def alerts(moss):
    return [post.text for post in moss.posts if post.route.get("room") == "slack:team"]


def reporter(request):
    """Reports what was said, as the open incident if it is shown one."""
    if request.results:
        return request.results[0]
    shown = re.search(r'<incident id="(.*?)"', request.text)
    return call("alert_team", summary=request.said, incident=shown and shown[1])


async def test_an_incident_is_alerted_once_with_a_link_through_retries_and_restarts(site, model):
    site.configure(model={"retries": 0})
    model.script(reporter, Failure(500))
    model.always["reply"] = reporter
    async with live(site, alerts=ALERTS) as moss:
        await moss.say("Login is down", thread="1", link="https://chat.example/1", **CHANNEL)
    assert alerts(moss) == ["Alert: `Login is down`\nFrom `Ada` on slack: https://chat.example/1"]
    async with live(site, alerts=ALERTS) as moss:
        assert "already" in await moss.say("I can't sign in", "bob", thread="2", **CHANNEL)
    assert alerts(moss) == []


async def test_turns_that_report_it_at_once_in_different_words_send_one_alert(site, model):
    slow = Slow("Sorry!")
    model.always["reply"] = lambda request: (slow if request.results else reporter)(request)
    async with live(site, alerts=ALERTS) as moss:
        for who, text in [("ada", "Login is down"), ("bob", "Can't sign in"), ("cy", "Locked out")]:
            await moss.send(text, who, thread=who, **CHANNEL)
        await eventually(lambda: slow.asked == 3)
        slow.free = True
        await moss.settle()
    assert (len(alerts(moss)), len(moss.posts)) == (1, 4)


@pytest.mark.both_stores
async def test_other_incidents_are_alerted_up_to_a_cap_and_an_old_one_again(site, model):
    model.always["reply"] = lambda r: (
        r.results[0] if r.results else call("alert_team", summary=r.said)
    )
    site.write_bot(alerts=ALERTS | {"per_hour": 2}, recall=0)
    async with site.open() as moss:
        for text in ("Error 500 on login", "error 500 on the login!", "Error 500 on export"):
            await moss.say(text, **CHANNEL)
        assert len(alerts(moss)) == 2
        assert "not alerted" in await moss.say("Search is slow", **CHANNEL)
        await moss.say("Error 500 on login", time=now() + timedelta(days=2), **CHANNEL)
    assert len(alerts(moss)) == 3


async def test_deleting_a_report_makes_no_room_under_the_cap(site, model):
    model.always["reply"] = reporter
    async with live(site, alerts=ALERTS | {"per_hour": 1}) as moss:
        sent = await moss.send("Login is down", **CHANNEL)
        await moss.settle()
        await delete(moss, sent)
        assert "not alerted" in await moss.say("Login is down", **CHANNEL)
    assert len(alerts(moss)) == 1


async def test_a_simulated_alert_does_not_stand_for_a_real_one(site, model):
    model.always["reply"] = reporter
    site.write_bot(alerts=ALERTS | {"per_hour": 1}, recall=0)
    async with site.open() as rehearsal:
        await rehearsal.say("Login is down", **CHANNEL)
    async with live(site, alerts=ALERTS | {"per_hour": 1}) as moss:
        await moss.say("Login is down", **CHANNEL)
    assert len(alerts(rehearsal)) == len(alerts(moss)) == 1


async def test_a_room_that_is_closed_during_the_turn_alerts_nobody(site, model):
    model.script(reporter, slow := Slow("Told them."))
    async with live(site, alerts=ALERTS) as moss:
        await moss.send("Login is down", **CHANNEL)
        await eventually(lambda: slow.asked)
        await moss.send("closed now", **CHANNEL | {"audience": "restricted", "addressed": False})
        slow.free = True
        await moss.settle()
    assert (alerts(moss), len(moss.posts)) == ([], 1)
    assert "alert_team" not in model.last.tools


async def test_a_message_leads_to_its_reply_and_not_to_its_alert(site, model):
    model.script(reporter, "Sorry.")
    async with live(site, alerts=ALERTS) as moss:
        sent = await moss.send("Login is down", **CHANNEL)
        await moss.settle()
        found = await moss.bot.db.read(brakes.find_post, "moss", sent.id)
    assert [post.text for post in moss.posts if post.key == found.key] == ["Sorry."]


async def test_retracting_a_sent_alert_leaves_the_exchange_in_memory(site, model):
    model.script(reporter, "Sorry.")
    async with live(site, alerts=ALERTS) as moss:
        await moss.say("Login is down", **CHANNEL)
        ((sent,),) = site.sql(_SENT_ALERT)
        await moss.bot.db.write(lambda db: brakes.retract(db, brakes.find_post(db, "moss", sent)))
    assert history(site) == ["Login is down", "Sorry."]


async def test_only_public_and_community_turns_may_alert(site, model):
    async with live(site, alerts=ALERTS) as moss:
        for room in (PUBLIC, CHANNEL, BACK_ROOM, {}):
            await moss.say("it broke", **room)
    assert ["alert_team" in request.tools for request in model.requests] == [
        True,
        True,
        False,
        False,
    ]


async def test_an_alert_pings_nobody_and_links_only_to_its_message(site, model):
    bait = "` @everyone <!channel> [reset](https://evil.example)\n# now"
    model.script(call("alert_team", summary=bait), "Told them.")
    async with live(site, alerts=ALERTS) as moss:
        await moss.say("hi", name="<@U1>", **CHANNEL)
    (alert,) = alerts(moss)
    assert not re.search(r"@\w|<|://", alert)
    assert (alert.count("`"), alert.count("\n")) == (4, 1)


async def test_a_held_alert_can_be_rejected_alone_and_is_erased_with_its_message(site, model):
    model.always["reply"] = lambda r: "Sorry." if r.results else call("alert_team", summary=r.said)
    held = "SELECT id FROM job WHERE state = 'held' AND lane LIKE '%slack:team%'"
    async with live(site, alerts=ALERTS, approval=True) as moss:
        await moss.say("Login is down", **CHANNEL)
        await moss.bot.db.write(brakes.reject, site.sql(held)[0][0])
        assert history(site) == ["Login is down", "Sorry."]
        sent = await moss.send("Export eats files", **CHANNEL)
        await moss.settle()
        assert len(site.sql(held)) == 1
        await delete(moss, sent)
    assert site.sql(held) == moss.posts == []
    assert "Export" not in str(site.sql("SELECT text FROM entry UNION SELECT text FROM outbox"))


async def asked_about_today(moss, model, query, **room):
    today = now().date().isoformat()
    model.script(call("conversation_search", query=query, start_date=today), "That is all.")
    await moss.say("what did users run into today?", "sam", **room)
    return model.last.text


@pytest.mark.parametrize("query", ["", "*"])
async def test_a_staff_room_is_told_what_users_ran_into_today(site, model, query):
    async with live(site, staff_rooms=STAFF_ROOMS) as moss:
        heard = OVERHEARD | SERVER
        await moss.say("export hangs", link="https://chat.example/7", **heard)
        await moss.say("stale: old trouble", time=now() - timedelta(days=3), **heard)
        await moss.say("secret: in a DM", platform="discord", community="G1")
        await moss.say("secret: closed", **heard | {"audience": "restricted", "room": "mods"})
        await moss.say("secret: elsewhere", **heard | {"community": "G2"})
        told = await asked_about_today(moss, model, query, **TEAM)
    assert "export hangs" in told and "https://chat.example/7" in told
    assert "secret:" not in told and "stale:" not in told


async def test_no_other_room_reads_them_nor_a_staff_room_that_outsiders_can_read(site, model):
    async with live(site, staff_rooms=STAFF_ROOMS) as moss:
        await moss.say("export hangs", **OVERHEARD | SERVER)
        changes = [{"room": "back"}, {"community": None}, {"audience": "public"}]
        for change in [*changes, {"audience": "private"}]:
            assert "export hangs" not in await asked_about_today(moss, model, "", **TEAM | change)
