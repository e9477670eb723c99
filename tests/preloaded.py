"""The process behind `tests.launcher`: it does the slow imports once, and forks for each command.

Its stdin is a socket. An order is four descriptors: a channel, and the command's three streams.
The channel brings the command as a line of JSON, and takes back the process id, then the status.
"""

import gc
import json
import os
import runpy
import signal
import socket
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy

from denizen.core.models.library import load_litellm

SLOW = [
    "alembic.command",
    "chromadb.api.rust",
    "litellm._service_logger",
    "litellm.proxy._types",
    "denizen.core.work.shared_worker",
    "openai.resources",
    "procrastinate",
    "pydantic.v1",
    "sqlalchemy.dialects.postgresql",
    "denizen.adapters.terminal.cli",
    "denizen.adapters.terminal.running",
    "denizen.adapters.web.server",
    *(f"denizen.adapters.{name}.adapter" for name in ("bluesky", "discord", "slack")),
]


def preload():
    """Returns the variables that the imports set, as they would have in the command itself."""
    before = dict(os.environ)
    gc.disable()
    load_litellm()
    for module in SLOW:
        import_module(module)
    gc.freeze()
    gc.enable()
    return {name: value for name, value in os.environ.items() if name not in before}


def next_order():
    """Returns in a new process for each order, and ends when the tests do."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=os.dup(0)) as orders:
        while descriptors := socket.recv_fds(orders, 1, 4)[1]:
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return descriptors
            for descriptor in descriptors:
                os.close(descriptor)
    os._exit(0)


def watch(child, channel):
    """Only a parent learns a status. It also kills a command that its test has left behind."""

    def kill_when_left():
        with suppress(OSError):
            channel.recv(1)
        os.kill(child, signal.SIGKILL)

    threading.Thread(target=kill_when_left, daemon=True).start()
    with suppress(OSError):
        channel.sendall(b"%d\n" % child)
        channel.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os._exit(0)


def become(order, streams, implied):
    for number, name in enumerate(["stdin", "stdout", "stderr"]):
        os.dup2(streams[number], number)
        os.close(streams[number])
        errors = getattr(sys, name).errors
        stream = open(number, "w" if number else "r", errors=errors, closefd=False)  # noqa: SIM115
        stream.reconfigure(line_buffering=name == "stderr")
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(implied | order["env"])
    numpy.random.seed()  # Python's own generator does this at a fork
    sys.argv = order["command"]
    sys.path.insert(0, str(Path(sys.argv[0]).parent))
    runpy.run_path(sys.argv[0], run_name="__main__")


def main():
    implied = preload()
    descriptor, *streams = next_order()
    with socket.socket(fileno=descriptor) as channel:
        with channel.makefile() as lines:
            order = json.loads(lines.readline())
        if child := os.fork():
            for stream in streams:
                os.close(stream)
            watch(child, channel)
    become(order, streams, implied)


if __name__ == "__main__":
    main()
