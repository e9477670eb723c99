"""Several messages that share one answer, when the process stops at each step of the way."""

import asyncio

import pytest

from denizen.core.admin import brakes
from denizen.core.work import inbox
from tests.core.work.test_delivery import Wall, drained, running
from tests.rooms import Slow, history, piling_up
from tests.site import CHANNEL
from tests.standins.model import call
from tests.support import eventually

pytestmark = pytest.mark.both_stores

WORDS = ["one", "two", "three"]


@pytest.fixture
def wall(site):
    site.write_bot(recall=0, alerts={"to": {"room": "slack:team"}, "when": "It is broken."})
    return Wall()


async def send_together(moss):
    async with piling_up(moss, settle=False):
        return [await moss.send(text, **CHANNEL) for text in WORDS]


async def redeliver(moss, messages):
    for message in messages:
        await inbox.receive(moss.bot, moss.surface.via, message)


async def test_a_stop_during_the_turn_loses_none_and_a_newcomer_joins_them(site, model, wall):
    model.script(call("alert_team", summary="It broke"), slow := Slow("Never posted."), "All four.")
    async with running(site, wall) as moss:
        sent = await send_together(moss)
        await eventually(lambda: slow.asked)
        sent.append(await moss.send("four", **CHANNEL))
        await moss.bot.db.write(brakes.set_paused, "moss", True)
    slow.free = True
    async with running(site, wall) as moss:
        async with piling_up(moss, settle=False):
            await redeliver(moss, sent)
        await drained(moss)
    assert [(post.route["id"], post.text) for post in wall.posts] == [(sent[-1].id, "All four.")]
    assert history(site) == [*WORDS, "four", "All four."]
    assert moss.posts == []  # where the abandoned attempt's alert would have gone


@pytest.mark.parametrize("step", ["before", "after"])
async def test_a_stop_around_the_send_gives_one_answer_and_no_second_turn(site, model, wall, step):
    model.script("All three.")
    setattr(wall, step, lambda post: asyncio.Event().wait())
    async with running(site, wall) as moss:
        sent = await send_together(moss)
        await eventually(lambda: wall.attempts)
    setattr(wall, step, lambda post: None)
    async with running(site, wall) as moss:
        await redeliver(moss, sent)
        await drained(moss)
    assert wall.texts == ["All three."]
    assert history(site) == [*WORDS, "All three."]
    assert len(model.of("reply")) == 1
