"""Keep the rows of a long table with the names of their columns."""

import re

_MARKDOWN_TABLE = re.compile(r"^(\|.*\|\n\|(?: *:?-+:? *\|)+\n)((?:\|.*(?:\n|\Z))+)", re.MULTILINE)
_CSV_ROW = re.compile(r'(?:(?<![^,;\t\n])"(?:[^"]|"")*+"|[^\n])*+\n?')
_CELL_EDGE = re.compile(r"[,;\t]")


def repeat_headers(text: str, path: str, size: int) -> str:
    """Break each table into blocks of up to `size` characters that all begin with its header."""
    if not path.lower().endswith((".csv", ".tsv")):
        return _MARKDOWN_TABLE.sub(lambda t: _blocks(t[1], re.findall(".+\n?", t[2]), size), text)
    rows = _CSV_ROW.findall(text)
    # A title may stand above the header, which is the first row to fill most of its cells.
    cells = [[c for c in _CELL_EDGE.split(row) if c.strip()] for row in rows[:20]]
    enough = max(2, max(map(len, cells)) / 2)
    at = next((number for number, row in enumerate(cells) if len(row) >= enough), 0)
    if not all(re.search(r"[^\W\d]", cell) for cell in cells[at]):  # these are values, not names
        return text
    return "".join(rows[:at]) + _blocks(rows[at], rows[at + 1 :], size)


def _blocks(header: str, rows: list[str], size: int) -> str:
    if len(header) > size // 2 or not re.search(r"\w", header):
        return header + "".join(rows)
    # With blocks of half a chunk, each chunk can end between two, whatever came before the table.
    size = max(size // 2, min(size, 4 * len(header)))
    parts, used = [header], len(header)
    for row in rows:
        if used + len(row) >= size and used > len(header) and row:
            parts.append("\n" + header)
            used = len(header)
        parts.append(row)
        used += len(row)
    return "".join(parts)
