import io
import json
import logging
import os
import sys
from dataclasses import dataclass
from unittest.mock import patch

import pytest

from denizen.adapters.terminal.cli import execute
from tests.site import clean_env


@dataclass
class Done:
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def denizen(site, capsys, monkeypatch):
    """The command line in this process, which spares each command the import of litellm."""

    def run(*words, stdin=b"", status=0, config=site.config):
        if not isinstance(stdin, bytes):
            stdin = "".join(f"{json.dumps(line)}\n" for line in stdin).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        got = execute([*map(str, words), "--config", str(config)])
        done = Done(*capsys.readouterr())
        assert got == status, done.err
        assert "Traceback" not in done.err, done.err
        return done

    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    with patch.dict(os.environ, clean_env(), clear=True):
        yield run
    root.handlers[:] = handlers
    root.setLevel(level)
    logging.captureWarnings(False)
