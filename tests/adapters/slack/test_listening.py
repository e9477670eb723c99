import asyncio

import pytest

from denizen.core.base.errors import OperatorError
from tests.adapters.slack.kit import running
from tests.standins.host import MemoryHost
from tests.support import eventually


async def test_a_slow_message_holds_its_acknowledgement_and_its_channel_only(stage):
    entered, release = asyncio.Event(), asyncio.Event()

    class Slow(MemoryHost):
        async def receive(self, message):
            if message.text == "@moss 0":
                entered.set()
                await release.wait()
            await super().receive(message)

    async with running(stage, Slow()) as bot:
        sent = [await stage.mention(f"p{n % 3}", str(n)) for n in range(20)]
        await entered.wait()
        dm = await bot.heard(await stage.dm("Ada", "meanwhile"))
        waiting = [p["event"].get("text") for p in stage.sockets.unacknowledged.values()]
        assert waiting.count(f"<@{stage.workspace.bot}> 0") == 2
        release.set()
        await bot.settled()
    assert [m.id for m in bot.host.addressed] == [dm.id, *sent]


async def test_a_full_disk_stops_intake_and_loses_nothing(stage):
    async with running(stage) as bot:
        bot.host.no_room_for = lambda message: message.text == "first"
        before = await bot.heard(await stage.dm("Ada", "before"))
        await bot.settled()
        sent = [await stage.dm("Ada", "first"), await stage.dm("Ada", "second")]
        with pytest.raises(OSError, match="No space"):
            await bot.listening
    assert len(stage.sockets.unacknowledged) == 2
    bot.host.no_room_for = lambda message: False
    async with running(stage, bot.host) as bot:
        await bot.heard(sent[-1])
    assert [m.id for m in bot.host.addressed] == [before.id, *sent]


async def test_a_revoked_token_ends_listening_with_the_fix(stage, bot):
    stage.app_token = "xapp-new"
    await stage.drop_connections()
    with pytest.raises(OperatorError, match="app_token"):
        await bot.listening


async def test_a_passing_error_in_opening_the_next_socket_is_waited_out(stage, bot):
    stage.faults["apps.connections.open"].append("internal_error")
    stage.sockets.refresh()
    await bot.heard(await stage.mention("Ada", "in the gap"))


async def test_stopping_closes_the_socket_and_leaves_no_task(stage):
    async with running(stage) as bot:
        stage.gate("users.info")
        await stage.mention("Ada", "hello")
        await eventually(lambda: stage.calls["users.info"])
    await eventually(lambda: not stage.sockets.connected)
    assert bot.listening.cancelled()
    ours = ("slack_sdk", "adapters/slack")
    others = asyncio.all_tasks() - {asyncio.current_task()}
    assert not [task for task in others if any(part in repr(task) for part in ours)]
