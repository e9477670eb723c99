"""What holds for every command."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import typer

from denizen.adapters.terminal.cli import app
from tests.site import clean_env

WITH_A_BOT = [
    ["chat", "moss"],
    ["simulate", "moss"],
    ["import", "moss", "-"],
    ["search", "moss", "bees"],
    ["trace", "moss", "m1", "--json"],
    ["forget", "moss", "slack:U1", "--yes"],
]


def commands(group=None, prefix=""):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def test_every_command_takes_a_config():
    lacking = [n for n, c in commands() if not any("--config" in p.opts for p in c.params)]
    assert lacking == []


def test_the_reference_names_every_command():
    page = (Path(__file__).parents[3] / "docs/commands.md").read_text()
    names = {name.split()[0] for name, _ in commands()}
    assert [name for name in names if not re.search(rf"`(denizen )?{name}\b", page)] == []


@pytest.mark.parametrize("words", [*WITH_A_BOT, ["run"], ["check"], ["start"], ["init"]])
def test_a_wrong_key_in_the_config_is_one_line_on_stderr(denizen, site, words):
    site.config.write_text("bots: bots\nmodle: auto\n")
    done = denizen(*words, status=2)
    assert done.out == ""
    assert done.err == f"error: {site.config}:2: unknown key 'modle'; did you mean 'model'?\n"


@pytest.mark.parametrize("words", WITH_A_BOT)
def test_a_misspelt_bot_gets_the_nearest_name(denizen, words):
    done = denizen(words[0], "Mos", *words[2:], status=2)
    assert "no bot is named 'Mos'; did you mean 'moss'?" in done.err


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["simulate", "moss", "absent.jsonl"], "absent.jsonl: cannot be read"),
        (["import", "moss", "."], "Is a directory"),
        (["simulate", "moss", "--concurrency", "0"], "--concurrency"),
        (["search", "moss"], "either a QUERY or --queries"),
        (["search", "moss", "x", "--queries", "q.txt"], "either a QUERY or --queries"),
        (["search", "moss", "x", "--limit", "0"], "--limit"),
        (["search", "moss", "x", "--since", "01/02/2026"], "not an ISO 8601 time"),
        (["trace", "moss", "m9"], "answered no message 'm9'"),
        (["trace", "moss", "caf\udce9"], "not UTF-8"),
        (["init", "--platform", "slak"], "did you mean 'slack'?"),
        (["init", "--bot", "../up"], "one word"),
        (["serch"], "serch"),
    ],
)
def test_bad_arguments_are_explained(denizen, words, said):
    done = denizen(*words, status=2)
    assert said in done.err
    assert done.out == ""


@pytest.mark.parametrize("command", ["check", "init"])
@pytest.mark.parametrize("name", ["x" * 300, "denizen.yaml/below"])
def test_an_impossible_config_path_is_one_line(denizen, site, command, name):
    done = denizen(command, config=site.folder / name, status=2)
    assert done.err.startswith("error: ") and done.err.count("\n") == 1


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


def test_a_closed_stdout_ends_a_command_quietly(site, closed_pipe):
    done = subprocess.run(
        site.command("check"), stdout=closed_pipe, stderr=subprocess.PIPE, env=clean_env()
    )
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_closed_stderr_stops_nothing(site, closed_pipe):
    done = subprocess.run(
        site.command("init"), stdout=subprocess.PIPE, stderr=closed_pipe, env=clean_env()
    )
    assert done.returncode == 0
    assert b"denizen chat moss" in done.stdout


def test_a_command_runs_with_no_streams_at_all(site):
    words = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *site.command("import", "moss", "-")]
    assert subprocess.run(words, env=clean_env()).returncode == 0
