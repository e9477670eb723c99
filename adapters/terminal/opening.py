"""Open the store for the length of one command."""

import asyncio
import gc
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import typer

from denizen.config.loader import load_config
from denizen.core.app.runtime import Runtime
from denizen.core.base import logs
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot

T = TypeVar("T")


def with_runtime(path: Path, work: Callable[[Runtime], Awaitable[T]], *, timed: bool = False) -> T:
    gc.set_threshold(20_000)  # at the usual 700, collecting takes a tenth of an import's time
    config = load_config(path)
    logs.configure(config.settings.log, timed=timed)

    async def run() -> T:
        runtime = Runtime(config)
        try:
            return await work(runtime)
        finally:
            runtime.close()

    return asyncio.run(run())


def with_bot(path: Path, name: str, work: Callable[[Runtime, Bot], Awaitable[T]]) -> T:
    async def opened(runtime: Runtime) -> T:
        return await work(runtime, await runtime.open_bot(name))

    return with_runtime(path, opened)


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if sys.stdin.closed or not sys.stdin.isatty():  # closed once it was read as a file
        raise OperatorError(f"{question} There is no terminal to ask on; add --yes to go ahead")
    typer.confirm(question, abort=True, err=True)
