from dataclasses import replace

import pytest

from denizen.adapters.slack import Slack
from denizen.core.base.errors import TryLater
from tests.adapters.kit import reply


async def command(bot, text, channel=None, **options):
    stage, channel = bot.stage, channel or bot.stage.channel
    trigger = stage.command(channel, stage.person("Ada"), text, **options)
    message = await bot.heard(f"{channel}:command:{trigger}")
    await bot.settled()
    return message


@pytest.mark.parametrize(
    ("typed", "text"), [("forget me", "!forget me"), ("", "!help"), ("write a poem", "!help")]
)
async def test_the_slash_command_is_a_control_with_the_rooms_audience(stage, bot, typed, text):
    back = stage.workspace.add_channel("back", "group", [stage.person("Ada")])
    message = await command(bot, typed, back)
    assert (message.text, message.audience, message.room) == (text, "restricted", back)
    assert message.user == f"T1:{stage.person('Ada')}"


@pytest.mark.parametrize(("faults", "expired"), [([503], False), (["lose"], False), ([], True)])
async def test_a_command_is_answered_once_and_privately(stage, bot, faults, expired):
    post = reply(await command(bot, "memory", expired=expired), "a < b")
    stage.faults["respond"].extend(faults)
    if faults == [503]:
        with pytest.raises(TryLater):
            await bot.adapter.send(post)
    else:
        await bot.adapter.send(post)
    await bot.adapter.send(replace(post, maybe_sent=True))
    assert stage.workspace.ephemeral == [(stage.channel, stage.person("Ada"), "a &lt; b")]
    assert await stage.posts() == []


async def test_notices_never_go_to_another_dm_in_which_a_command_was_typed(stage, bot):
    message = await command(bot, "whoami", "DWITHBO")
    route = Slack(**stage.settings).room_route(message.route)
    await bot.adapter.send(replace(reply(message), route=route))
    [(channel, _)] = stage.workspace.posts()
    assert stage.workspace.channels[channel].members == [stage.workspace.bot, stage.person("Ada")]
