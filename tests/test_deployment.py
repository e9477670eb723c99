"""The image, the compose files and the unit agree with the command, the config and each other."""

import asyncio
import json
import re
import shlex
import sys
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import typer
from ruamel.yaml import YAML

from denizen.adapters.terminal.cli import app
from denizen.config.loader import load_config
from denizen.config.settings import WebSettings
from denizen.core.app.service import GRACE_SECONDS
from tests.adapters.web.serving import serving

ROOT = Path(__file__).parents[1]
DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
UNIT = dict(re.findall(r"^(\w+)=(.*)", (ROOT / "deploy/denizen.service").read_text(), re.MULTILINE))
COMMANDS = typer.main.get_command(app).commands


def instruction(name):
    """The Dockerfile's last of this kind."""
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)[-1]


def services(name):
    return YAML(typ="safe").load(ROOT / "deploy" / name)["services"]


ENV = dict(pair.split("=") for pair in instruction("ENV").split())
EMBEDDED, SERVERS = services("compose.yaml"), services("compose.servers.yaml")


def test_the_image_is_given_all_that_the_wheel_needs_and_the_same_torch():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = project["tool"]["hatch"]["build"]["only-include"] + project["project"]["license-files"]
    let_in = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert {*needed, project["project"]["readme"]} <= set(let_in)
    pin = re.compile(r"torch==[\d.]+")
    assert set(pin.findall(DOCKERFILE)) == set(pin.findall((ROOT / "Makefile").read_text()))


def test_the_image_keeps_its_models_in_its_volume_and_knows_the_usual_port():
    for name in ("XDG_CACHE_HOME", "HF_HOME"):
        assert Path(ENV[name]).is_relative_to(instruction("VOLUME"))
    assert ENV["HEALTH_PORT"] == instruction("EXPOSE") == str(WebSettings().port)


async def test_the_health_check_passes_only_while_the_server_says_that_it_works(site, monkeypatch):
    _, *check = json.loads(instruction("HEALTHCHECK").partition(" CMD ")[2])

    async def status():
        env = {"HEALTH_PORT": str(urlsplit(url).port)}
        return await (await asyncio.create_subprocess_exec(sys.executable, *check, env=env)).wait()

    async with serving(site) as (url, _, _):
        assert await status() == 0
        monkeypatch.setattr("denizen.core.store.database.RESERVE_BYTES", 2**70)  # a full disk
        assert await status() == 1
    assert await status() == 1


@pytest.mark.parametrize(
    "service", [EMBEDDED["denizen"], SERVERS["denizen"], SERVERS["worker"]], ids=range(3)
)
def test_a_container_runs_a_real_command_and_has_time_to_finish_its_turns(service):
    (command,) = service.get("command") or json.loads(instruction("CMD"))
    assert int(service["stop_grace_period"].removesuffix("s")) > GRACE_SECONDS
    assert [volume["target"] for volume in service["volumes"]] == [instruction("WORKDIR")]
    if command == "run":
        assert service["ports"] == [f"127.0.0.1:{WebSettings().port}:{WebSettings().port}"]
    else:
        assert service["healthcheck"] == {"disable": True} and "ports" not in service
    assert command in COMMANDS


def test_the_documented_keys_lead_to_the_compose_files_servers(site, monkeypatch):
    page = (ROOT / "docs/deployment.md").read_text()
    site.config.write_text(re.search(r"```yaml\n(database_url.*?)```", page, re.DOTALL)[1])
    for name, value in SERVERS["worker"]["environment"].items():
        monkeypatch.setenv(name, re.sub(r"\$\{.*?\}", "sesame", value))
    settings = load_config(site.config).settings
    user = SERVERS["postgres"]["environment"]["POSTGRES_USER"]  # which names the database too
    assert settings.database_url.get_secret_value() == f"postgresql://{user}:sesame@postgres/{user}"
    assert str(settings.chroma_url).rstrip("/") == "http://chroma:8000"


def test_the_chroma_server_is_the_clients_version_and_no_store_is_published():
    version = re.search(r"^chromadb==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    assert SERVERS["chroma"]["image"] == f"chromadb/chroma:{version[1]}"
    assert [name for name, service in SERVERS.items() if "ports" in service] == ["denizen"]


def test_the_unit_runs_a_real_command_and_has_time_to_finish_its_turns():
    program, command = shlex.split(UNIT["ExecStart"])
    assert Path(program).name == "denizen" and command in COMMANDS
    assert int(UNIT["TimeoutStopSec"]) > GRACE_SECONDS
