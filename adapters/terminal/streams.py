"""The standard streams, made safe for pipes that close and disks that fill."""

import errno
import io
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

CLOSED_PIPE = 141  # what a shell reports for SIGPIPE


class _Results(io.FileIO):
    def write(self, data: Any) -> int:
        """Write results, and exit at once if nobody reads them. The store is safe against that."""
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EPIPE:
                os._exit(CLOSED_PIPE)
            print(f"error: stdout cannot be written ({error.strerror})", file=sys.stderr)
            os._exit(2)


class _Logs(io.FileIO):
    def write(self, data: Any) -> int:
        """Write logs, and go on if nobody reads them."""
        with suppress(OSError):
            return super().write(data)
        return len(data)


def prepare() -> None:
    """Make output UTF-8 whatever the locale, and replace any stream that is closed at the start."""
    sys.stdin = sys.stdin or Path(os.devnull).open()  # noqa: SIM115
    for name, kind in (("stdout", _Results), ("stderr", _Logs)):
        stream = getattr(sys, name)
        if stream and stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="replace")
            continue
        raw = kind(stream.fileno(), "w", closefd=False) if stream else kind(os.devnull, "w")
        text = io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", "replace", line_buffering=True)
        setattr(sys, name, text)
