"""Start `denizen` again and again, paying for its imports once.

Each line of stdin names a command. It runs in a fork, which has opened nothing yet. The answer is
two lines: the fork's process id, and later its exit status.
"""

import gc
import json
import os
import sys
from importlib import import_module

from denizen.adapters.terminal.cli import main
from denizen.core.models.library import load_litellm

SLOW = [
    "chromadb",
    "openai.resources",
    "denizen.adapters.terminal.running",
    "denizen.adapters.web.server",
    *(f"denizen.adapters.{name}.adapter" for name in ("bluesky", "discord", "slack")),
]


def serve():
    load_litellm()
    for module in SLOW:
        import_module(module)
    gc.freeze()
    for line in sys.stdin:
        order = json.loads(line)
        if (child := os.fork()) == 0:
            return become(order)
        print(child, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def become(order):
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for stream, path in enumerate(order["output"], start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), stream)
    sys.argv = order["command"]
    main()


if __name__ == "__main__":
    serve()
