import re
from pathlib import Path

import pytest

import denizen
from denizen.config.loader import load_config
from denizen.core.abilities.tools.settings import reserved, tool_problems
from denizen.core.base.errors import OperatorError
from tests.core.abilities.tools.conftest import MAIL
from tests.standins.model import call

PAGE = Path(__file__).parents[4] / "docs/tools.md"


def problems(site):
    config = load_config(site.config)
    try:
        return tool_problems(config.bot("moss"), config)
    except OperatorError as error:
        return [str(error)]


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("x = 1\ndef f(:", "mine.py:2: SyntaxError"),
        ("\n# one\nimport no_such_library", "mine.py:2: ModuleNotFoundError: No module named"),
        ("raise SystemExit('a\\nb')", "mine.py:1: SystemExit: a b"),
        ("import os; os._exit(1)", "mine.py: Python crashed while loading it"),
        ("def f(a: int): ...", "mine.py:1: no tools here"),
        ('def f(a):\n  "Doc."', "mine.py:1: f is not a tool: give 'a' a type"),
        ('class C: ...\ndef f(a: C):\n  "Doc."', "mine.py:2: f: a model cannot give this type"),
        ('def memory_insert():\n  "Doc."', "tools.0: there is already a tool 'memory_insert'"),
    ],
)
def test_a_broken_file_is_one_line_with_its_place(site, give, source, problem):
    give(source)
    [found] = problems(site)
    assert problem in found and "\n" not in found


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("web_serch", "did you mean 'web_search'?"),
        ("tools/gone.py", "there is no file"),
        (7, "should be a mapping"),
        ("", "is empty"),
        ({"use": "run_code", "aproval": True}, "did you mean 'approval'?"),
        ({"use": "run_code", "people": ["olga"]}, "people.0: write owners"),
        ({"use": "run_code", "people": []}, "people"),
        ({"use": "run_code", "allow": ["wiki"]}, "allow is a key of fetch_page"),
        ({"use": "fetch_page", "allow": ["http://wiki"]}, "write a host"),
        ({"use": "tools/mine.py", "only": ["sendmail"]}, "did you mean 'send_mail'?"),
        ({"mcp": {"command": ["sh"]}}, "only: [NAME"),
        ({"mcp": {}, "only": ["a"]}, "either command or url"),
        ({"mcp": {"command": ["./no-such-server"]}, "only": ["a"]}, "cannot run"),
    ],
)
def test_a_wrong_entry_is_named_with_its_fix(site, give, entry, problem):
    give(MAIL)
    site.write_bot(tools=[entry])
    [found] = problems(site)
    assert re.search(r"moss.yaml:\d+: ", found) and problem in found


async def test_a_name_is_taken_only_where_another_key_gives_that_tool(site, give, model):
    source = 'def list_files():\n  "Doc."'
    give(source)
    assert problems(site) == []
    (site.folder / "skills/tea").mkdir(parents=True)
    (site.folder / "skills/tea/SKILL.md").write_text("---\ndescription: Tea.\n---\nBrew it.")
    keys = {"files": ["tools"], "skills": ["skills"], "reminders": True, "owners": ["slack:ada"]}
    give(source, bot=keys)
    [found] = problems(site)
    assert "there is already a tool 'list_files'" in found
    site.write_bot(**keys)
    async with site.open() as moss:
        await moss.say("hello")
        assert reserved(moss.bot.file) == {*model.last.tools, "read_result"}


async def test_the_operator_is_told_if_the_model_cannot_call_tools(site, caplog):
    site.write_bot(tools=["run_code"])
    site.configure(model={"tools": False})
    async with site.open() as moss:
        await moss.say("hello")
    assert "the model cannot call tools" in caplog.text


def test_every_public_name_can_be_imported():
    assert all(getattr(denizen, name) for name in denizen.__all__)
    assert not hasattr(denizen, "Section")


async def test_the_first_example_in_the_docs_works(site, use):
    source, bot = re.findall(r"```\w+\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[:2]
    assert len(f"{source}{bot}".splitlines()) <= 10
    (site.folder / "tools").mkdir()
    (site.folder / "tools/dice.py").write_text(source)
    (site.folder / "bots/moss.yaml").write_text(bot)
    async with site.open() as moss:
        assert await use(moss, call("roll", sides=1)) == ["<result>1</result>"]
