"""Read the commands in a shell example."""

import re
import shlex
import subprocess
from itertools import groupby

import typer

from denizen.adapters.terminal.cli import app

DENIZEN = typer.main.get_command(app)


def lines(block):
    """Each command line, with the output that is shown under it."""
    found = []
    for line in block.text.replace("\\\n", " ").splitlines():
        if block.language == "console" and not line.startswith("$ "):
            found[-1][1] += line
        elif line.strip():
            found.append([line.removeprefix("$ "), ""])
    script = "\n".join(line for line, _ in found)
    syntax = subprocess.run(["bash", "-n"], input=script, capture_output=True, text=True)
    assert syntax.returncode == 0, syntax.stderr
    return found


def commands(line):
    """The words of each command in a pipe or a list, less variables and redirections."""
    words = shlex.shlex(re.sub(r"\s\d?[<>]+\s*\S+", "", line), posix=True, punctuation_chars="|&;")
    words.whitespace_split = True
    for joins, group in groupby(words, lambda word: word in ("|", "||", "&", "&&", ";")):
        command = [] if joins else list(group)
        while command and re.match(r"[A-Z_]+=", command[0]):
            command.pop(0)
        if command:
            yield command


def find(words):
    """The `denizen` command that these words begin with, and the rest of them."""
    command = DENIZEN
    while words and hasattr(command, "commands") and re.fullmatch(r"[a-z]+", words[0]):
        assert words[0] in command.commands, f"there is no command '{words[0]}'"
        command, words = command.commands[words[0]], words[1:]
    return command, words


def parse(words):
    command, rest = find(words)
    command.make_context("denizen", list(rest))
