"""Two ways to start a Python script such as `denizen`: forked with its imports done, or fresh.

A fork saves ten seconds, and has its own arguments, streams, folder and environment. Take `FRESH`
to test what is imported and when, a variable that a library reads at import, or a terminal.
"""

import atexit
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

_PASSED_ON = ("PATH", "PYTHONPATH", "HOME", "TMPDIR", "LANG", "HF_", "SSL_", "REQUESTS_CA", "XDG_")


def clean_env(**extra):
    """No provider's key reaches a test, and `auto` finds no Ollama."""
    kept = {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)}
    return kept | {"OLLAMA_HOST": "127.0.0.1:1"} | extra


class Fork:
    """The part of `subprocess.Popen` that is about the process."""

    def __init__(self, answers):
        self._answers, self.returncode = answers, None
        self.pid = int(answers.readline())

    def wait(self):
        if self.returncode is None:
            with self._answers:
                self.returncode = int(self._answers.readline())
        return self.returncode

    def poll(self):
        if self.returncode is None and select.select([self._answers], [], [], 0)[0]:
            self.wait()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


class Fresh:
    def start(self, command, streams, env, cwd=None):
        """`streams` are three open files: stdin, stdout and stderr."""
        stdin, stdout, stderr = streams
        return subprocess.Popen(
            command, stdin=stdin, stdout=stdout, stderr=stderr, env=env, cwd=cwd
        )

    def run(self, command, text, env, cwd=None):
        """Like `subprocess.run`, with text through three pipes."""
        with ExitStack() as stack, ThreadPoolExecutor(3) as pool:
            (stdin, feed), (out, stdout), (err, stderr) = (_pipe(stack) for _ in range(3))
            with stdin, stdout, stderr:
                process = self.start(command, [stdin, stdout, stderr], env, cwd)
            try:
                pool.submit(_feed, feed, text.encode())
                printed = [read.result() for read in [pool.submit(out.read), pool.submit(err.read)]]
                return subprocess.CompletedProcess(command, process.wait(), *printed)
            finally:
                process.send_signal(signal.SIGKILL)


class Launcher(Fresh):
    """Forks any number of commands at once from `preloaded.py`, which starts at the first."""

    def __init__(self):
        self._lock, self._stack, self._orders = threading.Lock(), ExitStack(), None
        self._env = clean_env()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()
        self._orders = None

    def start(self, command, streams, env, cwd=None):
        order = {"command": command, "env": env, "cwd": str(cwd or Path.cwd())}
        ours, theirs = socket.socketpair()
        with self._lock, ours:
            try:
                with theirs:
                    descriptors = [file.fileno() for file in (theirs, *streams)]
                    socket.send_fds(self._orders or self._preload(), [b"."], descriptors)
                ours.sendall(f"{json.dumps(order)}\n".encode())
                return Fork(ours.makefile("rb", buffering=0))
            except (OSError, ValueError) as error:
                self._log.seek(0)
                error.add_note(f"The preloaded process said:\n{self._log.read()}")
                self.__exit__()
                raise

    def _preload(self):
        self._log = self._stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("preloaded.py")],
                stdin=theirs,
                stdout=self._log,
                stderr=self._log,
                env=self._env,
            )
        self._stack.enter_context(process)
        self._orders = self._stack.enter_context(ours)
        return ours


def _pipe(stack):
    ends = zip(os.pipe(), "rw", strict=True)
    return [stack.enter_context(os.fdopen(end, mode, encoding="utf-8")) for end, mode in ends]


def _feed(pipe, data):
    with suppress(BrokenPipeError), pipe:
        pipe.buffer.write(data)


FRESH, FORKED = Fresh(), Launcher()
atexit.register(FORKED.__exit__)
