import asyncio
import json
import os
import runpy

import pytest
from ruamel.yaml import YAML

import denizen
from denizen.testing import CHECKS
from tests.adapters.web.serving import serving
from tests.docs.pages import PAGES, ROOT, Block, blocks
from tests.standins.model import call
from tests.support import eventually


def files_of(name, site):
    """Save the files that a page shows, but for its config, and return the text of each."""
    files = {block.file: block.text for block in blocks(ROOT / "docs" / name) if block.file}
    for file in files.keys() - {"denizen.yaml"}:
        (site.folder / file).parent.mkdir(exist_ok=True)
        (site.folder / file).write_text(files[file])
    return files


async def ask(site):
    async with denizen.open_bot("moss", site.config) as moss:
        return await moss.say("Roll a die", user="ada")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_a_pages_examples_work(page, reader):
    reader.follow(page)


@pytest.mark.parametrize(
    ("language", "text", "complaint"),
    [
        ("", "denizen run", "no test covers this"),
        ("sh", "frobnicate", "no test covers the program"),
        ("sh", "denizen serve", "no command 'serve'"),
        ("sh", "docker run denizen run --dry", "No such option"),
        ("sh", "denizen check\ndenizen export fern", "no bot is named"),
        ("sh", "cp bots/examples/none.yaml .", "none.yaml"),
        ("yaml", "sleep: {evry: 5}", "did you mean 'every'"),
        ("yaml", "platforms: {slack: {bot_token: x}}", "app_token"),
        ("json", '{"user": "ada", "text": "hi", "colour": "red"}', "colour"),
        ("json", '{"reply": "hi"}', "show the command"),
        ("python", "from denizen import Runtime", "cannot import"),
    ],
)
def test_a_wrong_example_fails(reader, language, text, complaint):
    with pytest.raises(Exception, match=complaint):
        reader.take(Block(language, text, "here"))


async def test_the_first_tool_is_called_by_a_bot(site, model):
    files_of("tools.md", site)
    model.script(call("roll", sides=1), "A one.")
    assert await ask(site) == "A one."
    assert model.last.results == ["<result>1</result>"]


async def test_the_fixed_answer_needs_no_model(site, model):
    keys = YAML(typ="safe").load(files_of("python.md", site)["denizen.yaml"])
    keys["model"]["api_base"] = model.url  # so that a call, if one were made, would be seen
    site.config.write_text(json.dumps(json.loads(site.config.read_text()) | keys))
    assert await ask(site) == "Hello."
    assert model.requests == []


@pytest.fixture
def guestbook(reader, site):
    """The names in the guide's test file, with its package installed."""
    reader.follow(ROOT / "docs/adapters.md")
    files_of("adapters.md", site)
    return runpy.run_path("test_guestbook.py")


def test_the_guides_adapter_passes_the_guides_test(guestbook, tmp_path_factory):
    for check in CHECKS:
        guestbook["test_it_conforms"](check, tmp_path_factory.mktemp("guestbook"))


def test_a_bot_answers_through_the_guides_adapter(guestbook, site, model):
    stage = guestbook["Site"](site.folder)
    os.environ["GUESTBOOK_DB"] = str(stage.platform.database)
    model.script("Bees! " * 100)

    async def visit():
        async with serving(site):
            # The guestbook keeps whole seconds, so a comment could seem to predate the start.
            await asyncio.sleep(1)
            await stage.say("ada", "I keep bees")

            async def both_parts():
                return len(posts := await stage.posts()) == 2 and posts

            return await eventually(both_parts)

    assert " ".join(asyncio.run(visit()).values()).split() == ["Bees!"] * 100
    assert "I keep bees" in model.last.text and "answering in a guestbook" in model.last.text
