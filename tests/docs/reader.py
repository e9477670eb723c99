"""Do what a page's examples say, in order. docs/contributing.md describes each step."""

import asyncio
import io
import json
import os
import re
import runpy
import subprocess
import sys
import tomllib
from contextlib import chdir, redirect_stderr, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import pytest
from ruamel.yaml import YAML

from denizen.adapters.terminal.cli import execute
from denizen.adapters.terminal.message_lines import MessageLines
from denizen.config.bot import BotSettings
from denizen.config.loader import load_config
from denizen.core.abilities.files import skill_folders
from denizen.core.admin.stories.loading import load_story
from denizen.core.models.catalog import check_models
from denizen.core.platform.interface import installed_platforms
from tests.adapters.web.serving import serving
from tests.docs import shell
from tests.docs.pages import ROOT, blocks, missing_paths

ADDRESS = "http://127.0.0.1:8300"
RUN = {"init", "check", "simulate", "search", "emit", "export", "backup", "queue", "memory"}
ABOUT_A_TURN = {"why", "trace", "replay", "usage", "search"}
NOT_WITH = {"--online", "--model", "--retry", "--drop", "--config"}
OTHER_PROGRAMS = {
    *("cd", "chmod", "chown", "chroma", "cp", "createdb", "docker", "echo", "export", "git"),
    *("install", "journalctl", "mkdir", "pg_dump", "pg_restore", "pip", "psql", "source", "ssh"),
    *("printf", "runuser", "sudo", "systemctl", "useradd"),
}
PROPS = {"questions.txt": "pets\n", "drafts/moss.yaml": "persona: I am Moss.\n", "backups/.x": ""}


class Reader:
    """The site's own config names only stand-ins. A page's YAML is loaded apart, and never run."""

    def __init__(self, site):
        self.site, self.apart = site, site.folder.parent / "apart"
        self.printed = ""
        site.write_bot(accepts=["deploy"])
        for name, text in PROPS.items():
            _write(site.folder / name, text)
        _write(self.apart / "denizen.yaml", "{}")

    def follow(self, page):
        for block in blocks(page):
            try:
                self.take(block)
            except BaseException as error:
                error.add_note(f"In the example at {block.where}:\n{block.text}")
                raise

    def take(self, block):
        steps = {"sh": self._shell, "console": self._shell, "python": self._python}
        steps |= {"yaml": self._yaml, "json": self._json, "toml": self._toml}
        steps |= {"markdown": self._skill, "text": lambda _: None}
        files = [path for path in (ROOT / "deploy").rglob("*") if path.is_file()]
        quoted = any(block.text in path.read_text("utf-8") for path in files)
        if not (quoted and block.language in ("yaml", "ini")):
            assert block.language in steps, "no test covers this; if it is output, label it `text`"
            steps[block.language](block)

    def _python(self, block):
        path = self.site.folder / (block.file or "example.py")

        def run(address=ADDRESS):
            runpy.run_path(str(_write(path, block.text.replace(ADDRESS, address))))

        self._with_server(run) if ADDRESS in block.text else run()

    def _yaml(self, block):
        keys = YAML(typ="safe").load(block.text)
        if "steps" in keys:
            _write(self.apart / f"bots/{keys['bot']}.yaml", "persona: Hello.")
            load_story(_write(self.apart / "story.yaml", block.text), load_config(self.apart))
            return
        variables = re.findall(r"\$\{(\w+)\}", block.text)
        _write(self.apart / ".env", "".join(f"{name}={_value(name)}\n" for name in variables))
        if block.file == "denizen.yaml" or not keys.keys() & BotSettings.model_fields.keys():
            _write(self.apart / "denizen.yaml", block.text)
            keys = {}
        _write(self.apart / "bots/moss.yaml", json.dumps({"persona": "I am Moss."} | keys))
        config = load_config(self.apart)
        bot = config.bot("moss")
        check_models(bot, config)
        for name in bot.settings.platforms:
            bot.platform(name, installed_platforms())
        _write(self.apart / "denizen.yaml", config.settings.model_dump_json(include={"blocks"}))

    def _json(self, block):
        if "user" not in json.loads(block.text.splitlines()[0]):
            return self._was_printed(block.text)
        lines = MessageLines(_write(self.apart / "lines.jsonl", block.text))
        with redirect_stderr(io.StringIO()) as complaints:
            list(lines)
        assert not complaints.getvalue(), complaints.getvalue()

    def _toml(self, block):
        points = tomllib.loads(block.text)["project"]["entry-points"]["denizen.platforms"]
        package = self.site.folder / "example-1.dist-info"
        _write(package / "METADATA", "Name: example\nVersion: 1\n")
        listed = "".join(f"{name} = {target}\n" for name, target in points.items())
        _write(package / "entry_points.txt", f"[denizen.platforms]\n{listed}")
        os.utime(self.site.folder)  # importlib keeps a folder's listing until this changes
        assert points.keys() <= installed_platforms().keys()

    def _skill(self, block):
        assert skill_folders.find(_write(self.apart / "a/SKILL.md", block.text).parent, pytest.fail)

    def _shell(self, block):
        for line, shown in shell.lines(block):
            piped = ""
            for words in shell.commands(line):
                assert not missing_paths(words), f"there is no {missing_paths(words)}"
                self._command(line, words, piped)
                piped = " ".join(words[1:]) if words[0] == "echo" else ""
            if shown.startswith("{"):
                self._was_printed(shown)

    def _command(self, line, words, piped):
        program, rest = Path(words[0]).name, words[1:]
        if program == "denizen":
            shell.parse(rest)
            if rest[0] in RUN | ABOUT_A_TURN and not NOT_WITH & set(rest):
                self._denizen(rest, piped)
        elif program == "curl":
            assert re.findall(r"\w+://[^/\s]*", line) == [ADDRESS]
            self._with_server(lambda address: self._curl(line.replace(ADDRESS, address)))
        elif program == "make":
            targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
            assert {word for word in rest if "=" not in word} <= set(targets)
        elif program.startswith("python") and rest[0] == "-m":
            assert find_spec(rest[1]), f"there is no module {rest[1]}"
        elif program != "pytest" and not words[0].startswith(".ci/"):
            assert program in OTHER_PROGRAMS, f"no test covers the program {program}"
            inner = [at for at, word in enumerate(rest[:-1], 1) if Path(word).name == "denizen"]
            if inner and rest[inner[-1]] in shell.DENIZEN.commands:  # as under docker or sudo
                shell.parse(rest[inner[-1] :])

    def _denizen(self, words, piped=""):
        if words[0] in ABOUT_A_TURN and not self.site.model.requests:
            self._denizen(["simulate", "moss"], '{"id": "m1", "user": "ada", "text": "My pets"}')
        (empty := self.apart / "init").mkdir(exist_ok=True)
        out, errors = io.StringIO(), io.StringIO()
        with (
            chdir(empty if words[0] == "init" else self.site.folder),
            patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode()))),
            redirect_stdout(out),
            redirect_stderr(errors),
        ):
            assert execute(words) == 0, errors.getvalue()
        self.printed = out.getvalue()

    def _curl(self, line):
        loopback_only = 'curl() { command curl -q --noproxy "*" --fail-with-body -sS "$@"; }; '
        done = subprocess.run(["bash", "-c", loopback_only + line], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        self.printed = done.stdout

    def _with_server(self, use):
        async def serve():
            async with serving(self.site) as (address, token, _):
                os.environ["CONSOLE_TOKEN"] = token
                await asyncio.to_thread(use, address)

        asyncio.run(serve())

    def _was_printed(self, shown):
        assert self.printed, "show the command that prints this, above it"
        assert _keys(json.loads(shown)) <= _keys(json.loads(self.printed.splitlines()[0]))


def _keys(value, above=""):
    if isinstance(value, list):
        return {key for item in value for key in _keys(item, above)}
    inside = value.items() if isinstance(value, dict) else ()
    return {above}.union(*(_keys(item, f"{above}.{key}") for key, item in inside))


def _value(variable):
    if "DATABASE" in variable:
        return "postgresql://127.0.0.1/example"
    return "http://127.0.0.1" if "URL" in variable else "moss.example.com"


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return path
