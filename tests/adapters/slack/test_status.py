import pytest

from tests.adapters.kit import reply
from tests.adapters.slack.kit import running
from tests.support import eventually


@pytest.fixture
def agent(stage):
    stage.scopes.add("assistant:write")
    return stage.workspace


async def test_an_agent_answers_a_dm_in_its_thread_under_a_status_line(stage, agent):
    async with running(stage) as bot:
        message = await bot.heard(await stage.dm("Ada", "hi"))
        session = (message.room, message.route["ts"])
        async with bot.adapter.working(message.route):
            await eventually(lambda: agent.sessions == {session: "processing"})
        await eventually(lambda: agent.sessions == {session: "active"})
        await bot.adapter.send(reply(message))
    assert [(channel, said["thread_ts"]) for channel, said in agent.posts()] == [session]
    assert (message.thread, stage.calls["reactions.add"]) == (None, 0)


async def test_where_agents_are_turned_off_it_reacts(stage, agent):
    stage.broken["agents.sessions.setStatus"] = "feature_disabled"
    async with running(stage) as bot:
        message = await bot.heard(await stage.mention("Ada", "hi"))
        async with bot.adapter.working(message.route):
            await eventually(lambda: agent.reactions)
        await eventually(lambda: not agent.reactions)


async def test_a_status_that_a_killed_process_left_ends_with_the_reply(stage, agent):
    asked = await stage.mention("Ada", "hi")
    agent.sessions[session := tuple(asked.split(":"))] = "processing"
    async with running(stage) as bot:
        await bot.adapter.send(reply(await bot.heard(asked)))
    assert agent.sessions[session] == "active"


async def test_people_s_reactions_to_the_bot_s_posts_are_reported(stage):
    space, ada, bob = stage.workspace, stage.person("Ada"), stage.person("Bob")
    async with running(stage, staff=[bob]) as bot:
        ours, theirs = (space.say(stage.channel, who, "Hm.") for who in (space.bot, ada))
        for ts, user, name, removed in [
            (theirs, bob, "+1", False),
            (ours, space.bot, "tada", False),
            (ours, ada, "-1::skin-tone-3", False),
            (ours, bob, "partyparrot", True),
        ]:
            space.react(stage.channel, ts, user, name, removed=removed)
            await bot.settled()
    post = f"{stage.channel}:{ours}"
    assert bot.host.reactions == [
        (post, f"T1:{ada}", "👎", False, False),
        (post, f"T1:{bob}", ":partyparrot:", True, True),
    ]
