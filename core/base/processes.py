"""Child processes that cannot outlive their call, or flood this one."""

import asyncio
import logging
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

log = logging.getLogger(__name__)


def python_module(name: str, *arguments: object) -> list[str]:
    """Return the command that runs a module, with -P so that no local file shadows one."""
    return [sys.executable, "-P", "-m", name, *map(str, arguments)]


def kill(process: asyncio.subprocess.Process) -> None:
    """Kill a process that has a session of its own, and all that it started."""
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)


async def output_of(
    command: Sequence[str], stdin: bytes, most_bytes: int, **options: Any
) -> tuple[bytes, int | None]:
    """Run a command, and return its output and status. The status is None if it wrote too much."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, start_new_session=True, **options
    )
    assert process.stdin and process.stdout
    try:
        process.stdin.write(stdin)
        process.stdin.close()
        return await process.stdout.readexactly(most_bytes), None
    except asyncio.IncompleteReadError as ended:
        return ended.partial, await process.wait()
    finally:
        kill(process)
        await process.stdout.read()  # `wait` needs the pipe to be empty
        await process.wait()


class OutputLog:
    """A pipe for what a child prints. It goes to the debug log, never to our stdout."""

    def __init__(self, name: str) -> None:
        reading, writing = os.pipe()
        self.file = os.fdopen(writing, "w")
        self.last_line = ""
        threading.Thread(target=self._drain, args=(name, reading), daemon=True).start()

    def _drain(self, name: str, reading: int) -> None:
        while chunk := os.read(reading, 65536):
            if text := chunk.decode(errors="replace").strip():
                self.last_line = text.rpartition("\n")[2]
                log.debug("%s: %s", name, text)
        os.close(reading)
