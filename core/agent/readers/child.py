"""Run a parser in a child process, where its memory and time are limited and it can be stopped.

The child runs this module as a script: bytes come in on stdin, and JSON goes out on stdout.
"""

import json
import logging
import os
import pkgutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from denizen.core.agent.readers import Unreadable

SECONDS = 30
_MOST_MEMORY = 1 << 30
_PATIENCE = 4  # the limit is on CPU time; a busy machine may take this many times as long
_TOO_HEAVY = "it takes too much memory to read; split or simplify it"


def run(parser: str, data: bytes, seconds: int, stop: threading.Event | None) -> Any:
    """Return what `parser`, a `module:function` of this package, makes of the data. It blocks.

    Raises `Unreadable` if the parser does, if it passes a limit, or once `stop` is set.
    """
    command = [sys.executable, "-P", "-m", __name__, f"{__package__}.{parser}", str(seconds)]
    deadline, pipe = time.monotonic() + seconds * _PATIENCE, subprocess.PIPE
    with (
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
        ) as child,
        ThreadPoolExecutor(1) as talker,
    ):
        talk = talker.submit(child.communicate, data)
        while not wait([talk], 0.1).done:
            if time.monotonic() > deadline or (stop and stop.is_set()):
                child.kill()
    if child.returncode == -signal.SIGABRT:  # how native code ends when it is refused memory
        raise Unreadable(_TOO_HEAVY)
    if child.returncode:
        raise Unreadable(f"it could not be read in {seconds} seconds; split or simplify it")
    answer = json.loads(talk.result()[0])
    if "problem" in answer:
        raise Unreadable(answer["problem"])
    return answer["result"]


def _limit(seconds: int) -> None:
    with suppress(ImportError, ValueError, OSError):  # Windows has none, and macOS none on memory
        import resource

        os.nice(5)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))


def _main(parser: str, seconds: str) -> None:
    # Each thread of these would reserve address space, which counts against the limit.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["RAYON_NUM_THREADS"] = "1"
    _limit(int(seconds))
    logging.disable()
    sys.setrecursionlimit(20_000)  # a page with unclosed tags nests deeply
    try:
        answer = {"result": pkgutil.resolve_name(parser)(sys.stdin.buffer.read())}
    except Unreadable as error:
        answer = {"problem": str(error)}
    except MemoryError:
        answer = {"problem": _TOO_HEAVY}
    except ImportError as error:
        answer = {"problem": f"{error.name} cannot be loaded; install Denizen again"}
    except Exception:  # a damaged file fails in many ways
        answer = {"problem": "it is damaged; export it again"}
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    _main(*sys.argv[1:])
