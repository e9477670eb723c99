"""Results go to stdout. People's text is printed so that it cannot steer the terminal."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from denizen.core.base.secrets import redact

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LINE_BREAKS = re.compile("[\x7f-\x9f\u2028\u2029]")


@cache
def stdout() -> "Console":
    from rich.console import Console  # slow to import

    return Console(highlight=False, markup=False, emoji=False)


def inert(text: object) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


def say(text: object) -> None:
    print(inert(text), flush=True)


def note(text: object) -> None:
    print(inert(text), file=sys.stderr, flush=True)


def complain(problem: object) -> None:
    """Print an error to stderr as one line, with no secret in it."""
    note("error: " + " ".join(redact(str(problem)).splitlines()))


def print_json(value: object) -> None:
    """Print a value as one line of JSON, with every kind of line break escaped."""
    line = json.dumps(value, ensure_ascii=False, default=str)
    print(_LINE_BREAKS.sub(lambda match: f"\\u{ord(match[0]):04x}", line), flush=True)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. When piped, it is tab-separated, so that no cell is wrapped."""
    cells = [["" if cell is None else inert(cell) for cell in row] for row in rows]
    if not stdout().is_terminal:
        for row in [columns, *cells]:
            print("\t".join(" ".join(cell.split()) for cell in row))
        return
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold")
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in cells:
        table.add_row(*row)
    stdout().print(table)
