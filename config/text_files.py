"""Read text as people really save it."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from denizen.config.errors import OperatorError

LONGEST_LINE = 4_000_000


def open_binary(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise OperatorError(f"{path}: cannot be read ({error.strerror}); check the path") from None


def text_lines(stream: BinaryIO, name: object) -> Iterator[str]:
    """Lines that end in a plain newline, from UTF-8 or UTF-16, with or without a BOM."""
    buffered = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)  # type: ignore[type-var]
    wide = buffered.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    text = io.TextIOWrapper(buffered, "utf-16" if wide else "utf-8", errors="surrogateescape")
    number = 0
    try:
        while line := text.readline(LONGEST_LINE):
            number += 1
            if len(line) == LONGEST_LINE:
                raise OperatorError(f"{name}:{number}: the line is over 4 MB; split it")
            line.encode()  # fails on the bytes that decoding had to escape
            yield line.removeprefix("\ufeff")  # joined files carry a BOM in the middle
    except UnicodeError:
        raise OperatorError(f"{name}:{number or 1}: this is not UTF-8; save it as UTF-8") from None


def read_text(path: Path, limit: int = 1_000_000) -> str:
    with open_binary(path) as stream:
        if path.stat().st_size > limit:
            raise OperatorError(f"{path}: the file is over {limit:,} bytes; shorten it")
        return "".join(text_lines(stream, path))
