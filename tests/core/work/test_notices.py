import pytest

from denizen.core.platform.local import LocalPlatform
from denizen.core.work import notices
from tests.operating import OWNER, answers, let_pass, live, owners_dm
from tests.site import CHANNEL, PUBLIC
from tests.standins.model import Failure
from tests.support import eventually

pytestmark = pytest.mark.both_stores

SHORT = {"message_characters": 20}
LONG = "x" * 21
CROWD = [("ada", "t1"), ("ada", "t2"), ("bo", "t3")]


async def test_in_an_outage_each_person_is_told_once_and_answered_afterwards(site, model):
    site.configure({"retries": 0})
    model.always["reply"] = Failure(503)
    async with live(site, limits={"outage_notice_seconds": 0}) as moss:
        alerts = await owners_dm(moss)
        sent = [await moss.send("hi", user, thread=at, **PUBLIC) for user, at in CROWD]
        await eventually(lambda: len(site.sql("SELECT 1 FROM job WHERE attempts > 1")) == 3)
        model.always["reply"] = "Back."
        await eventually(lambda: answers(moss, *sent).count("Back.") == 3)
        await moss.settle()
        assert len(answers(moss, *sent[:2])) == 3 and len(answers(moss, sent[2])) == 2
        assert len(alerts()) == 1 and "openai/stand-in" in alerts()[0]
        assert "stand-in" not in " ".join(answers(moss, *sent))


async def test_a_hiccup_is_not_announced(site, model):
    site.configure({"retries": 0})
    model.script(Failure(503))
    async with live(site, limits={"outage_notice_seconds": 3600}) as moss:
        alerts = await owners_dm(moss)
        assert await moss.say("hi") == "Noted." and alerts() == []


async def test_having_told_someone_outlives_a_restart_but_not_a_quiet_hour(site):
    async with live(site, limits=SHORT) as moss:
        assert await moss.say(LONG)
    async with live(site, limits=SHORT) as moss:
        for _ in range(2):
            let_pass(site, minutes=40)
            assert await moss.say(LONG) is None
        let_pass(site, minutes=61)
        assert await moss.say(LONG)


async def test_a_crowd_is_one_alert_and_a_log_line_for_each_account(site, caplog):
    async with live(site, limits=SHORT) as moss:
        alerts = await owners_dm(moss)
        for user in ("ada", "bo", "ada", "cy"):
            await moss.say(LONG, user)
        assert len(alerts()) == 1
    assert sum("message_characters" in line for line in caplog.messages) == 3


async def test_someone_at_the_keyboard_is_told_every_time(site):
    site.write_bot(limits=SHORT)
    async with site.open(mode="chat") as moss:
        assert all([await moss.say(LONG), await moss.say(LONG)])


async def test_an_alert_never_goes_to_a_room_that_others_read(site, caplog):
    async with live(site, limits=SHORT) as moss:
        hellos = [await moss.send("hi", OWNER, **room) for room in (PUBLIC, CHANNEL)]
        await moss.say(LONG)
        assert answers(moss, *hellos) == ["Noted."] * 2
    assert "slack:ada sent a message over" in caplog.text


async def test_an_owner_who_never_wrote_gets_alerts_in_a_new_dm(site):
    async with live(site, limits=SHORT) as moss:
        await moss.say(LONG)
    assert [post.route["room"] for post in moss.posts if "limits." in post.text] == ["slack:olga"]


async def test_an_alert_goes_to_the_owners_room_and_answers_no_message_there(site):
    class WithRooms(LocalPlatform):
        def room_route(self, route):
            return {"id": "the room"}

    async with live(site, limits=SHORT) as moss:
        moss.surface.platform = WithRooms()
        await owners_dm(moss)
        await moss.say(LONG)
    assert [post.route["id"] for post in moss.posts if "limits." in post.text] == ["the room"]


async def test_a_former_owner_gets_no_alerts(site):
    async with live(site) as moss:
        await owners_dm(moss)
    async with live(site, owners=[], limits=SHORT) as moss:
        await moss.say(LONG)
        assert len(moss.posts) == 1


async def test_a_start_can_say_whom_alerts_will_not_reach(site):
    async def warning(moss):
        return await moss.bot.db.read(notices.reach_warning, moss.bot)

    on_slack = {"platforms": {"slack": {}}}
    async with live(site, owners=[], **on_slack) as moss:
        assert "no owners" in await warning(moss)
    async with live(site, owners=["discord:1"], **on_slack) as moss:
        assert "cannot reach discord:1" in await warning(moss)
    async with live(site, **on_slack) as moss:
        assert await warning(moss) is None
