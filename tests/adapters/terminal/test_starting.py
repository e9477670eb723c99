import base64
import json

import jsonschema
import pytest
from ruamel.yaml import YAML

from denizen.adapters.terminal.starting import bot_to_chat_with
from denizen.config.loader import load_config


@pytest.fixture
def config(tmp_path):
    return tmp_path / "new place" / "denizen.yaml"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_bare_init_writes_a_config_that_checks_and_prints_no_platforms_steps(denizen, config):
    assert len(denizen("init", config=config).out.splitlines()) == 2
    assert not (config.parent / "slack-manifest.yaml").exists()
    assert (config.parent / ".env").stat().st_mode & 0o077 == 0
    schema = json.loads((config.parent / "denizen.schema.json").read_text())
    jsonschema.validate(YAML(typ="safe").load(config), schema)
    checked = denizen("check", config=config)
    assert [line.split()[1] for line in checked.out.splitlines()] == ["moss", "quill"]


def test_init_says_how_to_set_up_each_platform_that_it_is_given(denizen, config):
    said = denizen("init", "--platform", "discord", "--platform", "slack", config=config).out
    assert "https://discord.com/oauth2/authorize?client_id=" in said and "Intents:" in said
    manifest = YAML().load(config.parent / "slack-manifest.yaml")
    assert manifest["settings"]["socket_mode_enabled"]


def test_init_again_keeps_all_that_the_operator_wrote(denizen, config):
    denizen("init", "--platform", "slack", config=config)
    (config.parent / "bots/quill.md").unlink()
    for name in ["denizen.yaml", ".env", "slack-manifest.yaml", "bots/moss.yaml"]:
        with (config.parent / name).open("a") as file:
            file.write("# mine\n")
    before = contents(config.parent)
    denizen("init", config=config)
    assert contents(config.parent) == before


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("sage.yaml", "# mine\npersona: |\n  I am Sage.\n"),
        ("sage.yaml", "# mine\r\npersona: I am Sage.\r\nplatforms:"),
        ("sage.md", "---\n# mine\n---\nI am Sage.\n"),
        ("sage.md", "I am Sage.\n\n# mine"),
    ],
)
def test_adding_a_platform_keeps_the_file_and_asks_for_its_tokens(denizen, site, name, text):
    path = site.folder / "bots" / name
    path.write_text(text)
    (site.folder / ".env").write_text("SLACK_BOT_TOKEN=xoxb-mine")
    for _ in range(2):
        denizen("init", "--bot", "sage", "--platform", "slack", "--platform", "discord")
    settings = load_config(site.config).bot("sage").settings
    assert settings.persona.startswith("I am Sage.") and "# mine" in path.read_text()
    assert list(settings.platforms) == ["slack", "discord"]
    env = (site.folder / ".env").read_text()
    assert env == "SLACK_BOT_TOKEN=xoxb-mine\nSLACK_APP_TOKEN=\nDISCORD_TOKEN=\n"
    assert "${SLACK_APP_TOKEN} is not set" in denizen("check", status=2).err


def test_a_second_bot_gets_a_file_and_variables_of_its_own(denizen, site):
    token = base64.b64encode(b"80351110224678912").decode() + ".a.b"
    (site.folder / ".env").write_text(f"DISCORD_TOKEN={token}\n")
    assert "client_id=80351110224678912&" in denizen("init", "--platform", "discord").out
    said = denizen("init", "--platform", "discord", "--bot", "old-sage").out
    assert "as OLD_SAGE_DISCORD_TOKEN" in said and "80351110224678912" not in said
    platforms = load_config(site.config).bot("old-sage").settings.platforms
    assert platforms == {"discord": {"token": "${OLD_SAGE_DISCORD_TOKEN}"}}


def test_start_chats_until_a_bot_names_a_platform(denizen, config):
    assert bot_to_chat_with(config) == "moss"
    denizen("init", "--bot", "quill", "--platform", "discord", config=config)
    assert bot_to_chat_with(config) is None


def test_start_opens_a_chat(denizen):
    assert denizen("start", stdin=b"hello\n").out == "moss: Noted.\n"
