"""Read text as people really save it."""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from denizen.config.errors import OperatorError

LARGEST = 1_000_000
LONGEST_LINE = 4_000_000
_UNDECODED = re.compile("[\udc80-\udcff]")


def open_binary(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise OperatorError(f"{path}: cannot be read ({error.strerror}); check the path") from None


def numbered_lines(stream: BinaryIO) -> Iterator[tuple[int, str | OperatorError]]:
    """Each line of UTF-8 or UTF-16, with a plain newline and no BOM; or why it is unreadable."""
    buffered = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)  # type: ignore[type-var]
    wide = buffered.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    encoding, errors = ("utf-16", "replace") if wide else ("utf-8", "surrogateescape")
    with io.TextIOWrapper(buffered, encoding, errors) as text:
        for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), start=1):
            if len(line) == LONGEST_LINE:
                yield number, OperatorError(f"it has over {LONGEST_LINE:,} characters; split it")
                while line and not line.endswith("\n"):
                    line = text.readline(LONGEST_LINE)
            elif "\0" in line or (not line.isascii() and _UNDECODED.search(line)):
                yield number, OperatorError("this is not UTF-8 text; save it as UTF-8")
            else:
                yield number, line.lstrip("\ufeff")  # joined files carry a BOM in the middle


def text_lines(stream: BinaryIO, name: object) -> Iterator[str]:
    for number, line in numbered_lines(stream):
        if isinstance(line, OperatorError):
            raise OperatorError(f"{name}:{number}: {line}")
        yield line


def read_text(path: Path) -> str:
    with open_binary(path) as stream:
        data = stream.read(LARGEST + 1)  # a pipe has no size to ask for
    if len(data) > LARGEST:
        raise OperatorError(f"{path}: the file is over {LARGEST:,} bytes; shorten it")
    return "".join(text_lines(io.BytesIO(data), path))
