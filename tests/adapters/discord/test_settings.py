import pytest
from pydantic import ValidationError

from denizen.adapters.discord import Discord
from tests.standins.discord.world import USUAL


@pytest.mark.parametrize("key", ["api_base", "gateway_url"])
def test_an_address_needs_its_scheme(key):
    with pytest.raises(ValidationError, match="must start with"):
        Discord(token="t", **{key: "127.0.0.1:1"})


async def test_setup_gives_the_invite_link(stage, tmp_path):
    steps = Discord.setup("moss", tmp_path, {"DISCORD_TOKEN": stage.bot.token})
    assert f"client_id={stage.bot.id}&scope=bot+applications.commands&permissions={USUAL}" in steps
    assert stage.bot.token not in steps
    assert "Intents" in steps


@pytest.mark.parametrize("env", [{}, {"DISCORD_TOKEN": "é.x"}, {"DISCORD_TOKEN": "abcde.x"}])
def test_setup_without_a_usable_token_says_where_the_id_is(env, tmp_path):
    steps = Discord.setup("moss", tmp_path, env)
    assert "client_id=APPLICATION_ID" in steps
    assert "General Information" in steps


def test_a_channel_is_named_by_its_id():
    assert Discord(token="t", listen=[12, "34"]).listen == ["12", "34"]
    with pytest.raises(ValidationError, match="Copy ID"):
        Discord(token="t", listen=["#help"])
