"""Progress bars, on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

stderr = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar. In a log file it is a line now and then."""
    if not total:
        yield lambda count: None
        return
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=stderr, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        printed = time.monotonic()

        def advance(count: int) -> None:
            nonlocal printed
            bar.advance(task, count)
            if not stderr.is_terminal and time.monotonic() - printed > _SECONDS_BETWEEN_LINES:
                stderr.print(f"{title}: {bar.tasks[0].completed:.0f} of {total}")
                printed = time.monotonic()

        yield advance
