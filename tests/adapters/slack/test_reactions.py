from datetime import UTC, datetime

import pytest

from denizen.adapters.slack.tools import WORKING, slack_react
from denizen.core.base.errors import Gone, ToolError
from denizen.core.platform.interface import Action, PlatformTurn
from tests.adapters.kit import reply
from tests.adapters.slack.kit import running
from tests.support import eventually


@pytest.mark.parametrize("faults", [[], ["lose"]])
async def test_the_sign_of_work_is_no_post_and_is_cleared(stage, faults):
    stage.faults["reactions.add"].extend(faults)
    async with running(stage) as bot:
        message = await bot.heard(await stage.dm("Ada", "hello"))
        async with bot.adapter.working(message.route):
            await eventually(lambda: stage.workspace.reactions)
        await eventually(lambda: not stage.workspace.reactions)
    assert await stage.posts() == []


async def test_a_sign_that_a_killed_process_left_is_cleared(stage):
    async with running(stage) as bot:
        message = await bot.heard(await stage.dm("Ada", "hello"))
    stage.workspace.reactions.add((message.room, message.route["ts"], WORKING))
    async with running(stage, bot.host):
        await eventually(lambda: not stage.workspace.reactions)


async def test_without_its_scope_the_sign_is_only_a_warning_at_login(stage, caplog):
    stage.scopes.remove("reactions:write")
    async with running(stage) as bot:
        message = await bot.heard(await stage.dm("Ada", "hello"))
        async with bot.adapter.working(message.route):
            await eventually(lambda: stage.calls["reactions.add"])
        await bot.adapter.send(reply(message))
    [warning] = [r.message for r in caplog.records if r.name.startswith("denizen")]
    assert "lacks reactions:write" in warning


async def test_the_tool_reacts_once_to_the_message_in_hand(stage, bot):
    message, acts = await bot.heard(await stage.mention("Ada", "shipped")), []
    turn = PlatformTurn(message, bot.adapter, lambda *act: acts.append(act), None)
    for wrong in ("🎉", "", WORKING):
        with pytest.raises(ToolError):
            await slack_react(wrong, turn)
    await slack_react(":tada:", turn)
    await slack_react("no_such", turn)
    good, unknown = (Action("k", datetime.now(UTC), *act) for act in acts)
    await bot.adapter.act(good)
    await bot.adapter.act(good)
    with pytest.raises(Gone):
        await bot.adapter.act(unknown)
    assert stage.workspace.reactions == {(stage.channel, message.route["ts"], "tada")}
