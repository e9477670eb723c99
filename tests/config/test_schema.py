import re
from importlib.resources import files

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from denizen.config.loader import FRONT_MATTER
from denizen.config.schema import schemas
from denizen.core.platform.interface import installed_platforms
from tests.config import reference
from tests.config.examples import BOT, CONFIG

SCHEMAS = schemas(installed_platforms())
PACKAGE = files("denizen")


def errors(kind, text):
    validator = Draft202012Validator(SCHEMAS[f"{kind}.schema.json"])
    return [error.message for error in validator.iter_errors(YAML(typ="safe").load(text))]


@pytest.mark.parametrize("name", SCHEMAS)
def test_each_is_a_json_schema(name):
    Draft202012Validator.check_schema(SCHEMAS[name])


def test_the_examples_pass():
    quill = FRONT_MATTER.match((PACKAGE / "bots/quill.md").read_text())[2] + "persona: Hi"
    for bot in [BOT, (PACKAGE / "bots/moss.yaml").read_text(), quill]:
        assert errors("bot", bot) == []
    for config in [CONFIG, (PACKAGE / "config/example.yaml").read_text()]:
        assert errors("denizen", config) == []


def test_short_forms_variables_and_empty_keys_pass():
    config = "model: {api_base: '${URL}', fallbacks: [a/b]}\nweb: {port: '${PORT}'}\nblocks:"
    assert errors("denizen", config) == []
    assert errors("bot", "persona: Hi\nsleep: false\nmodel: a/b\nplatforms:") == []


@pytest.mark.parametrize(
    "keys",
    [
        "polices: None",
        "privacy: secret",
        "recall: many",
        "sleep: {evry: 5}",
        "platforms: {discrod: {token: x}}",
        "platforms: {slack: {bot_token: x}}",
    ],
)
def test_mistakes_fail(keys):
    assert errors("bot", f"persona: Hi\n{keys}")


def test_the_reference_page_is_current():
    page = reference.PAGE.read_text("utf-8")
    assert page == reference.updated(page), "run: .venv/bin/python -m tests.config.reference"


def test_every_key_is_described():
    assert re.findall(r"^\| (\S+) .*\|  \|$", reference.tables(), re.MULTILINE) == []
