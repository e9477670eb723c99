"""The process in which one of the operator's Python files runs, so that it can harm no turn.

It speaks JSON lines: first what the file holds, then one answer for each request.
"""

import asyncio
import inspect
import json
import os
import signal
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, get_args, get_type_hints

from pydantic_core import to_json

from denizen.core.abilities.tools.api import READ_ONLY, TurnContext
from denizen.core.abilities.tools.outside import MOST_CHARACTERS, capped
from denizen.core.agent.tools import CONTEXT, Signature
from denizen.core.base.errors import ToolError
from denizen.core.base.files import MOST_BYTES, File, dump_file
from denizen.core.base.message import storable

_PACKAGE = "denizen_tools"


class ToolFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.tools: dict[str, tuple[Callable[..., Any], Signature]] = {}
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def load(self) -> dict[str, Any]:
        # Its neighbours can be imported as `x`, `.x` or `tools.x`, and shadow no library.
        package, module = ModuleType(_PACKAGE), ModuleType(f"{_PACKAGE}.{self.path.stem}")
        package.__path__ = [str(self.path.parent)]
        module.__file__, module.__package__ = str(self.path), _PACKAGE
        sys.modules |= {_PACKAGE: package, module.__name__: module}
        sys.path += [str(self.path.parent), str(Path.cwd())]
        try:
            exec(compile(self.path.read_bytes(), self.path, "exec"), vars(module))
        except BaseException as error:  # the edge of a tool
            return {"problem": self._explain(error)}
        skipped = []
        for name, function in list(vars(module).items()):
            if name.startswith("_") or (not inspect.isfunction(function) and not _wraps(function)):
                continue
            plain = inspect.unwrap(function)
            if plain.__module__ != module.__name__ or not (function.__doc__ or "").strip():
                continue
            where = f"{self.path}:{plain.__code__.co_firstlineno}: {name}"
            try:
                context = _context_parameter(function)
                if flaw := _flaw(function, context):
                    skipped.append(f"{where} is not a tool: {flaw}")
                else:
                    self.tools[name] = (function, Signature(function, context, strict=True))
            except Exception as error:  # annotations are the operator's code too
                reason = str(error).strip().splitlines()[0].split(". ")[0][:200]
                advice = "change it, or start the function's name with _"
                return {"problem": f"{where}: a model cannot give this type ({reason}); {advice}"}
        if not self.tools:
            advice = (
                "no tools here; a tool is a public function with typed parameters and a docstring"
            )
            return {"problem": skipped[0] if skipped else f"{self.path}:1: {advice}"}
        described = [
            [name, seen.description, seen.parameters, getattr(function, READ_ONLY, False)]
            for name, (function, seen) in self.tools.items()
        ]
        return {"tools": described, "skipped": skipped}

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            function, signature = self.tools[request["tool"]]
            if "turn" not in request:
                if inspect.iscoroutinefunction(inspect.unwrap(function)):
                    # If a call is blocking the loop, this one waits here, where it has not begun.
                    asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self._loop).result()
                return {"text": _as_text(signature.check(request["arguments"]))}
            value = function(**signature.bind(request["arguments"], TurnContext(**request["turn"])))
            if inspect.isawaitable(value):
                value, error = asyncio.run_coroutine_threadsafe(_caught(value), self._loop).result()
                if error:
                    raise error
            return _answer_with(value)
        except ToolError as error:
            return {"error": _as_text(str(error))}
        except BaseException as error:  # the edge of a tool
            return {
                "error": f"the tool failed ({type(error).__name__}).",
                "log": self._explain(error),
            }

    def _explain(self, error: BaseException) -> str:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
        said = str(error)
        if isinstance(error, SyntaxError) and error.filename == str(self.path):
            lines, said = [error.lineno], error.msg
        said = " ".join(said[:500].split())
        return f"{self.path}:{lines[-1] if lines else 1}: {type(error).__name__}: {said}"


def _wraps(value: object) -> bool:
    """Tell whether this wraps a function, asking statically since a proxy answers anything."""
    return inspect.isfunction(inspect.getattr_static(value, "__wrapped__", None))


def _context_parameter(function: Callable[..., Any]) -> str | None:
    hints = get_type_hints(function)
    for name in inspect.signature(function).parameters:
        hint = hints.get(name, TurnContext if name == CONTEXT else None)
        if hint is TurnContext or TurnContext in get_args(hint):
            return name
    return None


def _flaw(function: Callable[..., Any], context: str | None) -> str | None:
    if inspect.isasyncgenfunction(function):
        return "return the result, and do not yield it"
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            return f"make '{name}' a plain named parameter"
        if parameter.annotation is parameter.empty and name != context:
            return f"give '{name}' a type"
    return None


async def _caught(work: Awaitable[object]) -> tuple[object, BaseException | None]:
    """Catch `SystemExit`, which in a task would stop the loop that the other calls are on."""
    try:
        return await work, None
    except BaseException as error:
        return None, error


def _answer_with(value: object) -> dict[str, Any]:
    """Take the files out of a result, which may be one, or a list or tuple that has some."""
    parts = list(value) if isinstance(value, list | tuple) else [value]
    files = [part for part in parts if isinstance(part, File)]
    if not files:
        return {"text": _as_text(value)}
    if not all(isinstance(file.data, bytes | bytearray) for file in files):
        raise TypeError("a File's data must be bytes: use text.encode()")
    if sum(len(file.data) + len(file.name) + len(file.description) for file in files) > MOST_BYTES:
        raise ToolError(f"the tool ran, but its files are over {MOST_BYTES // 10**6} MB.")
    text = _as_text(iter([part for part in parts if not isinstance(part, File)]))
    return {"text": text, "files": [dump_file(file) for file in files]}


def _as_text(value: object) -> str:
    if isinstance(value, Iterator):  # which may never end
        pieces, size = [], 0
        while size <= MOST_CHARACTERS and (piece := next(value, ...)) is not ...:
            pieces.append(_as_text(piece))
            size += len(pieces[-1]) + 1
        value = "\n".join(pieces)
    elif isinstance(value, bytes):
        value = value.decode(errors="replace")
    if not isinstance(value, str):
        value = (
            "Done; it returned nothing." if value is None else to_json(value, fallback=str).decode()
        )
    return storable(capped(value))


def main() -> None:
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a tool prints is not an answer
    sys.stdout = sys.stderr
    with suppress(OSError):  # when memory runs out, Linux ends this process and not the bot's
        Path("/proc/self/oom_score_adj").write_text("1000")
    file, writing = ToolFile(Path(sys.argv[1])), threading.Lock()

    def send(answer: dict[str, Any]) -> None:
        with writing:
            print(json.dumps(answer), file=answers, flush=True)

    def serve(request: dict[str, Any]) -> None:
        send({"id": request["id"], **file.answer(request)})

    try:
        send(file.load())
        for line in requests:
            threading.Thread(target=serve, args=(json.loads(line),), daemon=True).start()
    finally:  # the bot is gone, so nothing that the file started may stay
        if sys.platform != "win32" and os.getpgrp() == os.getpid():
            os.killpg(0, signal.SIGKILL)
        os._exit(0)


if __name__ == "__main__":
    main()
