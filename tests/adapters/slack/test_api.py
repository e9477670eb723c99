import asyncio

import pytest

from denizen.adapters.slack import Slack
from denizen.core.base.errors import OperatorError, TryLater
from tests.standins.host import MemoryHost


async def connect(settings):
    adapter = Slack(**settings).adapter(MemoryHost())
    try:
        return await adapter.connect()
    finally:
        await adapter.close()


@pytest.mark.parametrize("ending", ["", "/"])
async def test_connect_gives_the_name_and_opens_no_socket(stage, ending):
    api_base = stage.settings["api_base"].rstrip("/") + ending
    assert await connect({**stage.settings, "api_base": api_base}) == "moss"
    assert stage.sockets.connections == 0


@pytest.mark.parametrize("key", ["bot_token", "app_token"])
@pytest.mark.parametrize("token", ["xoxb-wrong", "xoxb-wrong\nline", ""])
async def test_a_bad_token_is_named_in_one_line_without_its_value(stage, key, token):
    with pytest.raises(OperatorError, match=f"Slack.*{key}") as raised:
        await connect({**stage.settings, key: token})
    assert "wrong" not in str(raised.value) and "\n" not in str(raised.value)


async def test_swapped_tokens_are_the_operators_to_fix(stage):
    with pytest.raises(OperatorError, match="bot_token"):
        await connect({**stage.settings, "bot_token": stage.app_token})


async def test_a_missing_scope_is_named_at_login(stage):
    stage.scopes.remove("im:history")
    with pytest.raises(OperatorError, match=r"im:history.*reinstall"):
        await connect(stage.settings)


@pytest.mark.parametrize("fault", [200, 429, 503, "lose", "internal_error"])
async def test_an_outage_at_login_is_for_later(stage, fault):
    stage.broken["auth.test"] = fault
    with pytest.raises(TryLater):
        await connect(stage.settings)


async def test_a_failed_login_leaves_no_task(stage):
    with pytest.raises(OperatorError):
        await connect(stage.bad_settings)
    assert not [task for task in asyncio.all_tasks() if "slack_sdk" in repr(task)]
