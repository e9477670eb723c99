"""Count the work that SQLite does, which unlike time is the same on every machine."""

import re
from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

from sqlalchemy import event

from denizen.core.store import sqlite

_GRAIN = 20
_VALUE = re.compile(r"x?'(?:[^']|'')*'|\b\d+(?:\.\d+)?\b")


class Work:
    """The steps of SQLite's virtual machine and the number of runs, by statement."""

    def __init__(self):
        self.steps, self.runs = Counter(), Counter()

    def watch(self, connection, *_):
        current = ""

        def began(statement):
            nonlocal current
            if not statement.startswith("--"):  # a trigger's, or one inside the full-text index
                current = " ".join(_VALUE.sub("?", statement).split())
                self.runs[current] += 1

        def stepped():
            self.steps[current] += _GRAIN

        connection.set_trace_callback(began)
        connection.set_progress_handler(stepped, _GRAIN)


def _leave(connection, *_):
    if connection:
        connection.set_trace_callback(None)
        connection.set_progress_handler(None, 0)


@contextmanager
def counting(db):
    """Count the work of the transactions that begin on an embedded store within the block."""
    work, engines = Work(), (db.backend.reading, db.backend.writing)

    @contextmanager
    def inline(connection, _seconds):
        work.watch(driver := connection.connection.driver_connection)
        yield
        _leave(driver)

    for engine in engines:
        event.listen(engine, "checkout", work.watch)
        event.listen(engine, "checkin", _leave)
    try:
        with patch.object(sqlite, "limited", inline):  # which would take the handler
            yield work
    finally:
        for engine in engines:
            event.remove(engine, "checkout", work.watch)
