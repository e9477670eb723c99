import time

import pytest

from denizen.core.base.errors import TryLater
from tests.adapters.discord.kit import connected, heard, listening


async def test_a_cut_connection_is_resumed(stage, host):
    async with listening(stage, host):
        await heard(host, await stage.mention("ada", "before"))
        await stage.drop_connections()
        await heard(host, await stage.dm("bob", "a first DM, which only a resume can bring"))
    assert (stage.server.gateway.identifies, stage.server.gateway.resumes) == (1, 1)


@pytest.mark.parametrize("code", [None, 4009])
async def test_a_session_that_cannot_be_resumed_is_caught_up_on(stage, host, code):
    async with listening(stage, host):
        await heard(host, first := await stage.mention("ada", "before"))
        stage.server.gateway.sessions.clear()
        await (stage.server.gateway.close(code) if code else stage.drop_connections())
        await heard(host, missed := await stage.mention("ada", "meanwhile"))
    assert list(host.messages) == [first, missed]
    assert stage.server.gateway.identifies == 2
    assert stage.server.gateway.failed_resumes == (0 if code else 1)


async def test_a_crash_loop_cannot_use_up_the_day_s_sessions(stage, host):
    host.state["sessions_drain_at"] = time.time() + 24 * 3600
    async with connected(stage, host) as adapter:
        with pytest.raises(TryLater) as error:
            await adapter.listen()
    assert error.value.after > 0
    assert stage.server.gateway.identifies == 0
