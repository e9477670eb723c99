from datetime import UTC, datetime, timedelta

import pytest

from denizen.core.base.errors import Refused
from tests.adapters.slack.kit import running, texts


async def test_the_past_is_every_thread_in_order_and_a_former_guest_narrows_nothing(stage):
    space, ada = stage.workspace, stage.person("Ada")
    stage.methods.page_size = 2
    old = space.say(stage.channel, space.add_user("Gus", is_restricted=True), "old", age=9000)
    space.say(stage.channel, ada, "old reply", old, age=8000)
    space.say(stage.channel, ada, "new reply", old, age=100, subtype="thread_broadcast")
    space.say(stage.channel, ada, "new", age=50)
    space.say(stage.channel, ada, "joined", age=40, subtype="channel_join")
    async with running(stage, listen=[stage.channel]) as bot:
        past = [message async for message in bot.adapter.past(None)]
        recent = [m async for m in bot.adapter.past(datetime.now(UTC) - timedelta(hours=1))]
        space.channels[stage.channel].members.remove(space.bot)
        with pytest.raises(Refused, match="/invite"):
            await anext(bot.adapter.past(None))
    assert texts(past) == ["new", "old", "old reply", "new reply"]
    assert texts(recent) == ["new", "new reply"]
    assert {(m.audience, m.addressed) for m in past} == {("community", False)}
