"""Nothing is lost to downtime, a cut connection or a crash."""

import asyncio
import errno
import time
from datetime import UTC, datetime

import pytest

from denizen.core.errors import TryLater
from tests.standins.discord import Stage
from tests.standins.discord.running import connected, heard, listening
from tests.standins.discord.world import VIEW
from tests.standins.host import MemoryHost
from tests.support import eventually


@pytest.fixture
async def stage():
    async with Stage() as stage:
        yield stage


@pytest.fixture
def host():
    return MemoryHost()


async def test_a_cut_connection_is_resumed(stage, host):
    async with listening(stage, host):
        await heard(host, await stage.mention("ada", "before"))
        await stage.drop_connections()
        await heard(host, await stage.dm("bob", "a first DM, which only a resume can bring"))
    assert (stage.server.gateway.identifies, stage.server.gateway.resumes) == (1, 1)


async def test_a_session_that_cannot_be_resumed_is_caught_up_on(stage, host):
    async with listening(stage, host):
        await heard(host, first := await stage.mention("ada", "before"))
        stage.server.gateway.sessions.clear()
        await stage.drop_connections()
        await heard(host, missed := await stage.mention("ada", "meanwhile"))
    assert list(host.messages) == [first, missed]
    assert stage.server.gateway.identifies == 2


async def test_catch_up_covers_new_channels_new_threads_and_known_dms(stage, host):
    async with listening(stage, host):
        await heard(host, await stage.dm("ada", "hi"))
    thread = stage.server.add_thread(stage.channel("quiet"), "new")
    in_thread = stage.server.say(stage.person("bob"), thread, f"<@{stage.bot.id}> hi")
    in_channel, in_dm = await stage.mention("bob", "hi", "new"), await stage.dm("ada", "back?")
    async with listening(stage, host):
        assert (await heard(host, in_thread)).thread == thread.id
        assert (await heard(host, in_channel)).audience == "community"
        assert (await heard(host, in_dm)).member_of == (stage.guild.id,)


async def test_a_missed_first_dm_is_found_when_the_person_writes_again(stage, host):
    missed = await stage.dm("ada", "hello?")
    async with listening(stage, host):
        await heard(host, live := await stage.dm("ada", "anyone?"))
    assert list(host.messages) == [missed, live]


async def test_catch_up_is_paged_and_never_overtaken(stage, host):
    ids = []
    for number in range(120):
        ids.append(await stage.mention("ada", str(number)))
        stage.server.say(stage.person("bob"), stage.channel(), "chatter")
    stage.server.rest.faults["history"].append(503)
    async with listening(stage, host):
        ids.append(await stage.mention("ada", "live"))
        await heard(host, ids[-1])
    assert list(host.messages) == ids


async def test_an_old_backlog_is_left_alone(stage, host):
    await stage.mention("ada", "old")
    await asyncio.sleep(0.01)
    host.catch_up_from = datetime.now(UTC)
    new = await stage.mention("ada", "new")
    async with listening(stage, host):
        await heard(host, new)
    assert list(host.messages) == [new]


async def test_no_history_is_asked_for_without_need_or_right(stage, host):
    stage.channel("empty")
    hidden = stage.server.add_channel(stage.guild, "hidden", deny={stage.guild.id: VIEW})
    stage.server.say(stage.person("bob"), hidden, "secret")
    missed = await stage.mention("ada", "hi")
    async with listening(stage, host):
        await heard(host, missed)
    assert [status for name, status in stage.server.rest.log if name == "history"] == [200]


async def test_a_history_that_keeps_failing_delays_but_loses_nothing(stage, host):
    missed = await stage.mention("ada", "missed")
    stage.server.rest.faults["history"].extend([503] * 100)
    async with listening(stage, host):
        await heard(host, await stage.mention("ada", "live"))
    stage.server.rest.faults.clear()
    async with listening(stage, host):
        await heard(host, missed)


@pytest.mark.parametrize("live", [True, False])
async def test_a_full_disk_stops_intake_and_loses_nothing(stage, live):
    class Full(MemoryHost):
        full = True

        async def receive(self, message):
            if self.full and "two" in message.text:
                raise OSError(errno.ENOSPC, "No space left on device")
            await super().receive(message)

    host = Full()
    async with connected(stage, host) as adapter:
        task = asyncio.create_task(adapter.listen())
        if live:
            await stage.ready()
        ids = [await stage.mention("ada", text) for text in ("one", "two", "three")]
        with pytest.raises(OSError, match="No space"):
            await task
    host.full = False
    async with listening(stage, host):
        await eventually(lambda: list(host.messages) == ids)


async def test_a_crash_loop_cannot_use_up_the_day_s_sessions(stage, host):
    host.state["sessions_drain_at"] = time.time() + 24 * 3600
    async with connected(stage, host) as adapter:
        with pytest.raises(TryLater) as error:
            await adapter.listen()
    assert error.value.after > 0
    assert stage.server.gateway.identifies == 0
