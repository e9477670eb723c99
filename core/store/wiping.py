"""Remove the bytes of deleted rows from an SQLite file, while others go on using it.

`secure_delete` zeroes a row as it is deleted, which leaves two kinds of copies. FTS5 only marks a
row's words as deleted, until their segment is merged. And a B-tree page that was rebalanced keeps
the rows that moved out of it in its unused space. `rewrite` removes both in one go, and holds up
all writers. `wipe` does so in short transactions: it merges the segments, and zeroes that space.

`wipe` needs the `sqlite_dbpage` table, which Python's SQLite seldom has, so it uses sqlean's. It
runs as a program, since two copies of SQLite in one process cannot see each other's locks. The
layout of pages is that of https://sqlite.org/fileformat2.html.
"""

import json
import os
import struct
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from sqlite3 import SQLITE_CORRUPT, Connection
from typing import NoReturn

PATIENCE_SECONDS = 120
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # by the first byte of a B-tree page
# Other pages start with a page's number, whose first byte is below 2 in a file of fewer pages.
_MOST_PAGES = 2**25
_PAGES_READ, _PAGES_WRITTEN, _PAGES_MERGED = 1000, 200, 100
_FEW_INDEX_PAGES = 64
_REST = 2  # times as long as a transaction took, since SQLite does not queue those who wait
_PAGES = "SELECT pgno, data FROM json_each(?) CROSS JOIN sqlite_dbpage ON pgno = value"


class Malformed(Exception):
    """A page contradicts itself, so nothing in it is known to be unused."""


def rewrite(db: Connection) -> None:
    """Make the word index and the whole file anew."""
    _command(db, "rebuild")
    db.execute("VACUUM")


def wipe(db: Connection) -> None:
    """Remove what was deleted before this call, in transactions of some milliseconds each."""
    _purge_words(db)
    last = _pragma(db, "page_count")
    if last >= _MOST_PAGES or _pragma(db, "auto_vacuum") or _has_data_in_free_pages(db):
        db.execute("VACUUM")  # pages cannot be told apart, or another program has deleted rows
        return
    found: list[int] = []
    for first in range(1, last + 1, _PAGES_READ):
        numbers = range(first, min(first + _PAGES_READ, last + 1))
        found += [number for number, page in _pages(db, numbers) if wiped(page) != page]
    for at in range(0, len(found), _PAGES_WRITTEN):
        with _short_write(db):  # they are read again, as they may have changed since
            for number, page in _pages(db, found[at : at + _PAGES_WRITTEN]):
                db.execute(
                    "UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?", (wiped(page), number)
                )


def wiped(page: bytes) -> bytes:
    """Return a page with its unused space zeroed. One that is not a B-tree's stays as it is."""
    if page[0] not in _HEADER_BYTES:  # this skips the first page too, which has only the schema
        return page
    block, count, content = struct.unpack_from(">HHH", page, 1)
    pointers, content = _HEADER_BYTES[page[0]], content or 2**16
    if not pointers + 2 * count <= content <= len(page):
        raise Malformed
    unused, end = [(pointers + 2 * count, content)], content
    while block:  # the free blocks among the cells, each with a header of four bytes
        if not end <= block <= len(page) - 4:
            raise Malformed
        following, size = struct.unpack_from(">HH", page, block)
        if size < 4 or (end := block + size) > len(page):
            raise Malformed
        unused.append((block + 4, end))
        block = following
    for start, stop in unused:
        if not page.startswith(zeros := bytes(stop - start), start):
            if any(start <= at < stop for at in struct.unpack_from(f">{count}H", page, pointers)):
                raise Malformed
            page = page[:start] + zeros + page[stop:]
    return page


def _purge_words(db: Connection) -> None:
    """Merge the word index into one segment, which drops the words that are marked as deleted."""
    _command(db, "usermerge", 2)  # or a merge could do no work while it is still unfinished
    _finish_merging(db)
    with _short_write(db):
        if db.execute("SELECT count(*) FROM entry_words_data").fetchone()[0] <= _FEW_INDEX_PAGES:
            return _command(db, "rebuild")
        # If all segments are on one level, FTS5 merges them there and keeps the marks, each of
        # which spells out its word. A small new segment is on another level than a large one.
        db.execute("INSERT INTO entry_words (rowid, words) VALUES (0, '0')")
        db.execute("DELETE FROM entry_words WHERE rowid = 0")
        _command(db, "merge", -_PAGES_MERGED)
    return _finish_merging(db)


def _finish_merging(db: Connection) -> None:
    while True:
        before = db.total_changes
        with _short_write(db):
            _command(db, "merge", _PAGES_MERGED)
        if db.total_changes - before < 2:  # which is how FTS5 says that it found nothing to do
            return


def _command(db: Connection, name: str, value: int | None = None) -> None:
    db.execute("INSERT INTO entry_words (entry_words, rank) VALUES (?, ?)", (name, value))


def _has_data_in_free_pages(db: Connection) -> bool:
    """Tell whether a program without `secure_delete` has left rows in the pages that it freed."""
    with db:
        db.execute("BEGIN")
        ((_, header),) = _pages(db, [1])
        (trunk,), empty = struct.unpack_from(">I", header, 32), bytes(len(header))
        for _ in range(_pragma(db, "freelist_count")):  # a bound, as a damaged list could loop
            if not trunk:
                break
            ((_, page),) = _pages(db, [trunk])
            trunk, count = struct.unpack_from(">II", page)
            if any(
                leaf != empty for _, leaf in _pages(db, struct.unpack_from(f">{count}I", page, 8))
            ):
                return True
    return False


def _pages(db: Connection, numbers: Iterable[int]) -> list[tuple[int, bytes]]:
    return db.execute(_PAGES, [json.dumps(list(numbers))]).fetchall()


def _pragma(db: Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])


@contextmanager
def _short_write(db: Connection) -> Iterator[None]:
    """Run a write transaction, and then leave the lock to others for a while."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        began = time.monotonic()
        yield
    time.sleep(_REST * (time.monotonic() - began))


def main(path: str) -> NoReturn:
    """Wipe a file, and exit with SQLite's code for what went wrong, if anything did."""
    import sqlean

    status = 0
    try:
        db = sqlean.connect(path, timeout=PATIENCE_SECONDS, isolation_level=None)
        db.execute("PRAGMA secure_delete=1")
        db.execute("PRAGMA synchronous=FULL")
        wipe(db)
    except (sqlean.Error, Malformed, struct.error) as error:
        print(repr(error), file=sys.stderr, flush=True)
        status = getattr(error, "sqlite_errorcode", SQLITE_CORRUPT) & 0xFF
    # With no close. A parent that has opened the file by other means has lost its locks on it, and
    # SQLite would take this for the last connection, and delete the log that the parent uses.
    os._exit(status)


if __name__ == "__main__":
    main(sys.argv[1])
