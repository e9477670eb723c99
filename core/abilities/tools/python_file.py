"""One of the operator's Python files, run by `host` in a process that is replaced when need be."""

import asyncio
import json
import logging
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from denizen.config.loader import Config
from denizen.core.abilities.tools.api import TurnContext
from denizen.core.abilities.tools.outside import MOST_CHARACTERS, Interrupted
from denizen.core.agent.tools import Arguments, Output, Tool
from denizen.core.base import processes
from denizen.core.base.errors import OperatorError, ToolError
from denizen.core.base.files import MOST_BYTES, load_file

log = logging.getLogger(__name__)

LOAD_SECONDS = 60
_RETRY_SECONDS = 300
_MOST_MOVES = 3
_LONGEST_ANSWER = 16 * MOST_CHARACTERS + 2 * MOST_BYTES  # JSON takes up to 12 bytes for a character


def inspect_file(path: Path, config: Config) -> tuple[list[str], list[str]]:
    """Return the names of a file's tools, and why each function that looks like one is not."""
    try:
        said = subprocess.run(
            processes.python_module(f"{__package__}.host", path),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=LOAD_SECONDS,
            **_surroundings(config),
        ).stdout
    except subprocess.TimeoutExpired:
        raise _too_slow(path) from None
    contents = _contents(path, said)
    return [name for name, *_ in contents["tools"]], contents["skipped"]


class PythonFile:
    """A file's tools. Calls share one process, until one hangs or the file changes."""

    def __init__(self, path: Path, config: Config) -> None:
        self._path, self._config = path, config
        self._hosts: list[_Host] = []
        """The last takes new calls. Any others are finishing theirs."""
        self._tools: list[Tool] = []
        self._version: object = None
        self._retry_at = 0.0
        self._closed = False
        self._starting = asyncio.Lock()

    async def tools(self) -> Sequence[Tool]:
        if self._tools and _version(self._path) == self._version:
            return self._tools  # a restart holds up the file's calls, and no other turn
        async with self._starting:
            version = _version(self._path)
            if version != self._version or (not self._tools and time.monotonic() > self._retry_at):
                await self._start()
                self._version, self._retry_at = version, time.monotonic() + _RETRY_SECONDS
        return self._tools

    async def close(self) -> None:
        self._closed = True
        for host in self._hosts:
            await host.close()

    async def _start(self) -> None:
        """Start a new process. If the file is broken, the last good one goes on while it lasts."""
        try:
            host, contents = await _Host.start(self._path, self._config)
        except (OperatorError, OSError) as error:
            log.error("%s", error)
            return
        if self._closed:
            return await host.close()
        for old in self._hosts:
            old.retire()
        self._hosts = [*(old for old in self._hosts if not old.ended), host]
        self._tools = [
            Tool(name, about, schema, partial(self._call, name), partial(self._check, name), safe)
            for name, about, schema, safe in contents["tools"]
        ]

    async def _host(self) -> "_Host":
        async with self._starting:
            if self._hosts[-1].retired and not self._closed:
                await self._start()
        if self._hosts[-1].retired:
            raise ToolError("the tool is out of order.")
        return self._hosts[-1]

    async def _check(self, name: str, arguments: Arguments) -> object:
        """Validate arguments, moving on from a process that another call has ruined."""
        request = {"tool": name, "arguments": arguments}
        for _ in range(_MOST_MOVES):
            with suppress(Interrupted):
                return (await (await self._host()).ask(request)).text
        raise ToolError("the tool is out of order.")

    async def _call(self, name: str, arguments: Arguments, turn: TurnContext) -> Output:
        request = {"tool": name, "arguments": arguments, "turn": asdict(turn)}
        return await (await self._host()).ask(request)


class _Host:
    def __init__(self, path: Path, process: asyncio.subprocess.Process) -> None:
        self.retired = False
        self._path, self._process = path, process
        self._numbers = count()
        self._waiting: dict[int, asyncio.Future[dict[str, Any] | None]] = {}
        self._checks: set[int] = set()
        self._reading = asyncio.create_task(self._read())

    @classmethod
    async def start(cls, path: Path, config: Config) -> tuple["_Host", dict[str, Any]]:
        with processes.OutputLog(path.name).file as output:
            process = await asyncio.create_subprocess_exec(
                *processes.python_module(f"{__package__}.host", path),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                limit=_LONGEST_ANSWER,
                **_surroundings(config),
            )
        assert process.stdout
        try:
            async with asyncio.timeout(LOAD_SECONDS):
                contents = _contents(path, await process.stdout.readline())
        except BaseException as error:
            processes.kill(process)
            await process.wait()
            if isinstance(error, TimeoutError):
                raise _too_slow(path) from None
            raise
        return cls(path, process), contents

    @property
    def ended(self) -> bool:
        return self._reading.done()

    async def ask(self, request: dict[str, Any]) -> Output:
        assert self._process.stdin
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        if "turn" not in request:
            self._checks.add(number)
        self._process.stdin.write(json.dumps({"id": number, **request}).encode() + b"\n")
        try:
            answer = await self._waiting[number]
        except asyncio.CancelledError:  # a thread cannot be stopped, but its process can
            self.retired = True
            raise
        finally:
            del self._waiting[number]
            self._checks.discard(number)
            if self.retired:
                self.retire()
        if answer is None:
            if "turn" in request:
                log.warning("%s: its process ended in a call of %s", self._path, request["tool"])
            raise Interrupted("the tool crashed.")
        if "log" in answer:
            log.warning("%s", answer["log"])
        if "error" in answer:
            raise ToolError(answer["error"])
        return Output(answer["text"], list(map(load_file, answer.get("files", ()))))

    def retire(self) -> None:
        """Take no more calls, and end once those in hand have."""
        self.retired = True
        if self._waiting.keys() <= self._checks:
            processes.kill(self._process)

    async def close(self) -> None:
        processes.kill(self._process)
        self._reading.cancel()
        await asyncio.gather(self._reading, self._process.wait(), return_exceptions=True)

    async def _read(self) -> None:
        assert self._process.stdout
        try:
            while (line := await self._process.stdout.readline()).endswith(b"\n"):
                answer = json.loads(line)
                if (waiting := self._waiting.get(answer["id"])) and not waiting.done():
                    waiting.set_result(answer)
        finally:
            self.retired = True
            for waiting in self._waiting.values():
                if not waiting.done():
                    waiting.set_result(None)


def _surroundings(config: Config) -> dict[str, Any]:
    return {"cwd": config.folder, "env": dict(config.document.env), "start_new_session": True}


def _contents(path: Path, said: bytes) -> dict[str, Any]:
    if not said:
        raise OperatorError(f"{path}: Python crashed while loading it; run it by itself to see why")
    contents: dict[str, Any] = json.loads(said)
    if "problem" in contents:
        raise OperatorError(contents["problem"])
    return contents


def _too_slow(path: Path) -> OperatorError:
    return OperatorError(f"{path}: loading takes over {LOAD_SECONDS} s; do that work in a function")


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
