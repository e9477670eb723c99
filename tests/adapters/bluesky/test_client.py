import asyncio
import base64
import json
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from denizen.core.base.errors import OperatorError, TryLater
from tests.adapters.bluesky.kit import connected, hear
from tests.adapters.kit import listen
from tests.standins.postgres import free_port
from tests.support import eventually


async def test_a_restart_changes_nothing_and_so_any_number_need_one_login(stage, host, bot):
    saved = json.dumps(host.state)
    for _ in range(3):
        async with connected(stage.settings, host):
            assert json.dumps(host.state) == saved
    assert stage.proxy.calls == {"createSession": 1, "getSession": 4}
    assert stage.settings["password"] not in saved


def spoil_access_token(host, expires):
    handle, did, access, *rest = host.state["session"]["tokens"].split(":::")
    header, _, signature = access.split(".")
    claims = json.dumps({"exp": int((datetime.now(UTC) + expires).timestamp())})
    payload = base64.urlsafe_b64encode(claims.encode()).decode().rstrip("=")
    access = f"{header}.{payload}.{signature}"
    host.state["session"]["tokens"] = ":::".join([handle, did, access, *rest])


async def test_an_expired_session_is_refreshed_and_saved(stage, host, bot):
    spoil_access_token(host, timedelta(hours=-1))
    for _ in range(2):
        async with connected(stage.settings, host):
            pass
    assert (stage.proxy.calls["createSession"], stage.proxy.calls["refreshSession"]) == (1, 1)


async def test_a_session_that_the_server_refuses_gives_way_to_a_login(stage, host, bot):
    spoil_access_token(host, timedelta(hours=1))
    async with connected(stage.settings, host):
        assert stage.proxy.calls["createSession"] == 2


async def test_a_process_that_never_listens_follows_the_shared_session(stage, host, bot):
    calls = stage.proxy.calls
    read = partial(bot.read, "app.bsky.actor.getProfile", actor=stage.bot.did)
    spoil_access_token(host, timedelta(hours=-1))
    async with connected(stage.settings, host) as other:  # which refreshes it
        await read()
        assert stage.proxy.last_token == host.state["session"]["tokens"].split(":::")[2]
        assert (calls["createSession"], calls["refreshSession"]) == (1, 1)

        spoil_access_token(host, timedelta(hours=1))  # the server refuses it from now on
        with pytest.raises(TryLater):
            await read()
        async with listen(other):
            await eventually(lambda: calls["listNotifications"] >= 2)
        await read()
    await hear(bot, host, await stage.mention("ada", "the lease has moved"))
    assert (calls["createSession"], calls["refreshSession"]) == (2, 1)


async def failure(settings, host, kind):
    with pytest.raises(kind) as raised:
        async with connected(settings, host):
            pass
    assert "\n" not in str(raised.value)
    assert settings["password"] not in str(raised.value)
    return raised.value


async def test_a_wrong_password_is_reported_despite_a_saved_session(stage, host, bot):
    error = await failure(stage.bad_settings, host, OperatorError)
    assert "platforms.bluesky.password" in str(error)


async def test_a_revoked_password_is_reported(stage, host, bot):
    await stage.bot.procedure("com.atproto.server.revokeAppPassword", name="denizen")
    spoil_access_token(host, timedelta(hours=-1))
    assert "app password" in str(await failure(stage.settings, host, OperatorError))


async def test_a_deactivated_account_is_reported(stage, host, bot):
    await stage.bot.procedure("com.atproto.server.deactivateAccount")
    assert "deactivated" in str(await failure(stage.settings, host, OperatorError))


async def test_a_wrong_service_is_reported(stage, host):
    for service, kind in [
        (f"{stage.proxy.url}/elsewhere", OperatorError),
        (f"http://127.0.0.1:{free_port()}", TryLater),
    ]:
        error = await failure({**stage.settings, "service": service}, host, kind)
        assert "platforms.bluesky.service" in str(error)


async def test_the_real_login_limit_says_how_long_to_wait(stage, host):
    unknown = {**stage.bad_settings, "handle": f"no-{stage.bot.handle}"}
    await asyncio.gather(*(failure(unknown, host, OperatorError) for _ in range(30)))
    assert (await failure(unknown, host, TryLater)).after >= 1
