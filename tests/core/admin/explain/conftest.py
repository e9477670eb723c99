import asyncio
import json
import logging

import pytest

from denizen.adapters.terminal.cli import execute


@pytest.fixture
def denizen(site, capsys):
    """The command line in this process, beside the running bot. Returns what it printed."""

    async def run(*words, status=0):
        capsys.readouterr()
        got = await asyncio.to_thread(execute, [*map(str, words), "--config", str(site.config)])
        out, err = capsys.readouterr()
        assert got == status, err
        assert "Traceback" not in err, err
        return err if status else out

    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    yield run
    root.handlers[:] = handlers
    root.setLevel(level)
    logging.captureWarnings(False)


@pytest.fixture
def ask(denizen):
    """A command's `--json`."""

    async def run(*words):
        lines = [json.loads(line) for line in (await denizen(*words, "--json")).splitlines()]
        return lines if words[0] == "replay" else lines[0]

    return run


@pytest.fixture
def sql(site):
    return site.sql
