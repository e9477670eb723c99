"""A forked script cannot tell that it is not a fresh one."""

import os
import signal
import sys

import pytest

from tests.launcher import FORKED, FRESH, clean_env

REPORT = """
import atexit, os, signal, sys, threading
atexit.register(print, "at exit", end="")
print(sys.argv, sys.path, os.getcwd(), os.environ["MARK"], "PYTEST_VERSION" in os.environ)
print(__name__, threading.active_count(), sorted(os.listdir("/dev/fd")))
print([signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD)])
print(sys.stdin.seekable(), sys.stdout.line_buffering, sys.stdin.read(), file=sys.stderr)
sys.exit(7)
"""


@pytest.fixture
def script(tmp_path):
    def write(code):
        path = tmp_path / "script"
        path.write_text(f"#!{sys.executable}\n{code}")
        path.chmod(0o755)
        return str(path)

    return write


def test_a_fork_sees_and_ends_as_a_fresh_process_does(script, tmp_path):
    order = [script(REPORT), "a b"], "more than a pipe holds " * 9000, clean_env(MARK="x"), tmp_path
    forked, fresh = FORKED.run(*order), FRESH.run(*order)
    assert vars(forked) == vars(fresh)
    assert forked.returncode == 7 and forked.stdout.endswith("at exit")


def test_several_run_at_once_and_each_has_its_own_status(script):
    command = [script("import signal; signal.pause()")]
    with open(os.devnull, "r+") as nothing:  # noqa: PTH123
        first, second = (FORKED.start(command, [nothing] * 3, clean_env()) for _ in range(2))
    second.send_signal(signal.SIGKILL)
    assert (second.wait(), first.poll()) == (-signal.SIGKILL, None)
    first.send_signal(signal.SIGTERM)
    assert first.wait() == -signal.SIGTERM
