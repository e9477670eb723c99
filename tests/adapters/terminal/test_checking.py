import asyncio
import socket
import subprocess
import sys

from tests.config.examples import BOT, VARIABLES
from tests.standins import discord, slack
from tests.standins.model import Failure


def test_every_broken_bot_is_reported_and_nothing_is_called_or_made(denizen, site, model):
    site.write_bot("fern", polices="None.")
    site.write_bot("sage", platforms={"discord": {"token": "${NO_SUCH}"}, "slak": {}})
    done = denizen("check", status=2)
    assert done.out == "ok: moss (model openai/stand-in; no platform yet)\n"
    fern, variable, platform = done.err.splitlines()
    assert "fern.yaml:4: unknown key 'polices'; did you mean 'policies'?" in fern
    assert "sage.yaml:6: platforms.discord.token: ${NO_SUCH} is not set" in variable
    assert "did you mean 'slack'?" in platform
    assert model.requests == [] and not site.data.exists()


def test_no_slow_library_is_loaded_even_for_a_bot_on_every_platform(site):
    (site.folder / "bots" / "moss.yaml").write_text(BOT.replace("tools/dice.py", ""))
    (site.folder / ".env").write_text(VARIABLES)
    command = [sys.executable, "-X", "importtime", *site.command("check")]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pydantic" in loaded and "bluesky, discord, slack" in done.stdout
    slow = {"sqlalchemy", "numpy", "litellm", "fastapi", "atproto", "discord", "slack_sdk"}
    assert loaded & slow == set()


def test_a_malformed_model_name_is_reported_once_at_its_line(denizen, site):
    site.write_bot("sage")
    site.config.write_text("bots: bots\nmodel: my model\n")
    (line,) = denizen("check", status=2).err.splitlines()
    assert "denizen.yaml:2: model: 'my model' is not a model" in line


def test_a_data_dir_that_is_a_file_is_reported(denizen, site):
    site.data.touch()
    assert "is not a folder that can be written" in denizen("check", status=2).err


def test_tool_files_are_loaded(denizen, site):
    site.write_bot(tools=["dice.py", "web_search"])
    (site.folder / "dice.py").write_text('def roll() -> int:\n    """Roll."""')
    assert "set SEARXNG_URL or BRAVE_API_KEY" in denizen("check").err
    (site.folder / "dice.py").write_text("def (")
    assert "dice.py:1: SyntaxError" in denizen("check", status=2).err


def test_two_bots_with_one_login_get_a_warning(denizen, site):
    for name, token in [("fern", "token-1"), ("moss", "token-2"), ("sage", "token-1")]:
        site.write_bot(name, platforms={"discord": {"token": token}})
    (line,) = denizen("check").err.splitlines()
    assert "sage.yaml" in line and "fern has the same login" in line


async def test_online_tries_the_model_the_embedder_and_each_login(denizen, site, model):
    async with slack.Stage() as workspace, discord.Stage() as server:
        site.write_bot(platforms={"slack": workspace.settings, "discord": server.settings})
        done = await asyncio.to_thread(denizen, "check", "--online")
        for said in ["stand-in answers", "slack: logged in", "discord: logged in", "ok: embedder"]:
            assert said in done.out

        site.write_bot(platforms={"slack": workspace.bad_settings, "discord": server.settings})
        site.configure(model={"api_key": "sk-the-wrong-key"})
        done = await asyncio.to_thread(denizen, "check", "--online", status=2)
    key, token = done.err.splitlines()
    assert "has no valid key" in key and "bot_token" in token
    assert "sk-the-wrong-key" not in done.err and "xoxb-wrong-secret" not in done.err
    assert "discord: logged in" in done.out


def test_online_tries_a_fallback_even_though_the_first_model_answers(denizen, site, model):
    site.configure(model={"fallbacks": ["openai/spare"]})
    model.script("ok", Failure(404, "no such model"))
    assert "model openai/spare" in denizen("check", "--online", status=2).err


def test_online_names_a_server_that_is_not_there(denizen, site):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"
        site.configure(model={"api_base": address})
        (line,) = denizen("check", "--online", status=2).err.splitlines()
    assert f"{address} is unreachable" in line


def test_online_offers_no_tools_to_a_model_that_has_none(denizen, site, model):
    site.configure(model={"tools": False})
    denizen("check", "--online")
    assert model.last.tools == []
