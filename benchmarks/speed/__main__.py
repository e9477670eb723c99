"""Speed and size, on a bot with 600,000 messages and 60,000 passages, and on one a tenth of it.

    python -m benchmarks.speed FOLDER [--only NAME ...] [--messages 600000] [--turns 10000]

The bots are built in FOLDER, once, which takes 5 GB. Each measure runs in a new process, and prints
a line of JSON. The model is a stand-in on loopback; query embeddings are real. Linux only.
"""

import argparse
import asyncio
import inspect
import json
import multiprocessing
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.speed import commands, forgetting, growth, prompts, turns, workers
from benchmarks.speed.building import build
from tests.standins.quick_model import quick_model


def measures(options: argparse.Namespace, model: Callable[..., str], empty: Path) -> dict[str, Any]:
    small, full = (options.folder / str(options.messages // part) for part in (10, 1))
    return {
        "turn-small": (turns.latency, small, model()),
        "turn-full": (turns.latency, full, model()),
        "crowd-small": (turns.crowd, small, model(1)),
        "crowd-full": (turns.crowd, full, model(1)),
        "growth-small": (growth.steps, small, model()),
        "growth-full": (growth.steps, full, model()),
        "cache-new": (prompts.cache_misses, empty),
        "cache-small": (prompts.cache_misses, small),
        "commands": (commands.quick_commands,),
        "import": (commands.importing, options.messages // 6),
        "start": (commands.start, full, model()),
        "memory": (commands.memory, full, model(), options.turns),
        "forget-small": (forgetting.forget, small, model()),
        "forget-full": (forgetting.forget, full, model()),
        "workers": (workers.scaling, model(1), 1),
        "workers-slow-model": (workers.scaling, model(4), 4),
    }


def report(name: str, measure: Callable[..., Any], *arguments: object) -> None:
    figures = measure(*arguments)
    figures = asyncio.run(figures) if inspect.iscoroutine(figures) else figures
    print(json.dumps({name: {key: round(value, 2) for key, value in figures.items()}}), flush=True)


def apart(function: Callable[..., None], *arguments: object) -> None:
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where the bots are built, or were before")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="measures, such as turn-small")
    parser.add_argument("--messages", type=int, default=600_000)
    parser.add_argument("--turns", type=int, default=10_000, help="over which memory may grow")
    options = parser.parse_args()
    with quick_model() as model, tempfile.TemporaryDirectory() as empty:
        known = measures(options, model, Path(empty))
        if unknown := set(options.only or ()) - known.keys():
            parser.error(f"no measure is called {min(unknown)}; choose from {', '.join(known)}")
        for name in options.only or known:
            for folder in known[name]:
                if isinstance(folder, Path) and folder.parent == options.folder:
                    apart(build, folder, int(folder.name))
            apart(report, name, *known[name])


if __name__ == "__main__":
    main()
