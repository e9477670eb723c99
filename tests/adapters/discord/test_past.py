from datetime import datetime

import pytest

from denizen.core.base.errors import Refused
from tests.adapters.discord.kit import connected
from tests.standins.discord.world import FORUM, HISTORY, VIEW, time_of


async def test_the_past_has_archived_posts_and_real_audiences_without_a_gateway(stage, host):
    server, ada, channel = stage.server, stage.person("ada"), stage.channel()
    stage.guild.members[ada].append(role := server.add_role(stage.guild, "team"))
    forum = server.add_channel(stage.guild, "bugs", type=FORUM, deny={"1": VIEW})
    said = [server.say(ada, channel, "old", id=str(int(server.snowflake()) - (10_000 << 22)))]
    said += [server.say(ada, channel, f"line {number}") for number in range(230)]
    server.say(ada, server.add_thread(channel, "open"), "in a thread")
    server.say(ada, server.add_thread(channel, "closed", private=True), "hush")
    server.forum_post(stage.person("bob"), forum, "Old", "bug").channel.archived = True
    async with connected(stage, host, listen=[channel.id, forum.id], staff=[role]) as adapter:
        past = [message async for message in adapter.past(None)]
        since = datetime.fromisoformat(time_of(said[-1].id))
        later = {message.id async for message in adapter.past(since)}
    assert [m.text for m in past] == [*(s.content for s in said), "in a thread", "Old\n\nbug"]
    assert {(m.audience, m.staff) for m in past[:-1]} == {("community", True)}
    assert (past[-1].audience, past[-1].staff) == ("restricted", False)
    assert said[-1].id in later and said[0].id not in later
    assert server.gateway.identifies == 0


@pytest.mark.parametrize("denied", [VIEW, HISTORY])
async def test_a_past_that_is_hidden_is_an_error(stage, host, denied):
    channel = stage.server.add_channel(stage.guild, "x", deny={stage.bot.id: denied})
    async with connected(stage, host, listen=[channel.id]) as adapter:
        with pytest.raises(Refused, match=f"{channel.id}.*Read Message History"):
            await anext(adapter.past(None))
