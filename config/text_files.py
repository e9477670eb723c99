"""Turn bytes into text, whichever editor saved them."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from denizen.config.errors import OperatorError

LARGEST = 1_000_000
LONGEST_LINE = 4_000_000
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_TEXT = "this is not UTF-8 text; save it as UTF-8"


def detect_encoding(data: bytes, among: tuple[str, ...] | None = None) -> str:
    """Return the name of the codec that the data is in, or UTF-8 if none fits."""
    # Valid UTF-8 needs no guess. chardet takes 0.3 s to load, and reads `~{ab~}` as Chinese.
    with suppress(UnicodeDecodeError):
        if "\0" not in data.decode():
            return "utf-8"
    import chardet

    found = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(data),
        prefer_superset=True,
        include_encodings=among,
        no_match_encoding=None,
    )
    return codecs.lookup(found["encoding"] or "utf-8").name


def decode(data: bytes, encoding: str | None = None, errors: str = "strict") -> str:
    """Return the text, with plain newlines and no BOM. The encoding is detected unless given.

    By default it raises `UnicodeDecodeError` if the bytes are not text in that encoding.
    """
    text = data.decode(encoding or detect_encoding(data), errors)
    # Files that were joined carry a BOM in the middle.
    return re.sub(r"\r\n?", "\n", text).replace("\ufeff", "")


def open_binary(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise OperatorError(f"{path}: cannot be read ({error.strerror}); check the path") from None


def numbered_lines(stream: BinaryIO) -> Iterator[tuple[int, str | OperatorError]]:
    """Yield each line's number with its text, or with the reason why it cannot be read.

    A stream must be in a Unicode encoding. Only its start can be seen beforehand, and a code page
    that was guessed from one damaged line there would garble all the others.
    """
    buffered = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)  # type: ignore[type-var]
    encoding = detect_encoding(buffered.peek(), among=_UNICODE)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    with io.TextIOWrapper(buffered, encoding, errors) as text:
        for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), start=1):
            if len(line) == LONGEST_LINE:
                yield number, OperatorError(f"it has over {LONGEST_LINE:,} characters; split it")
                while line and not line.endswith("\n"):
                    line = text.readline(LONGEST_LINE)
            elif "\0" in line or (not line.isascii() and _UNDECODED.search(line)):
                yield number, OperatorError(_NOT_TEXT)
            else:
                yield number, line.lstrip("\ufeff")  # joined files carry a BOM in the middle


def text_lines(stream: BinaryIO, name: object) -> Iterator[str]:
    """Yield each line of a stream, and raise at the first that cannot be read."""
    for number, line in numbered_lines(stream):
        if isinstance(line, OperatorError):
            raise OperatorError(f"{name}:{number}: {line}")
        yield line


def read_text(path: Path) -> str:
    """Return the text of a small file that the operator wrote, which must be in a Unicode encoding.

    Settings hold too few accents to tell code pages apart: chardet reads a Western "Zoë" as the
    Baltic "Zoė", and the same slip would change a password.
    """
    with open_binary(path) as stream:
        data = stream.read(LARGEST + 1)  # a pipe has no size to ask for
    if len(data) > LARGEST:
        raise OperatorError(f"{path}: the file is over {LARGEST:,} bytes; shorten it")
    try:
        text = decode(data, detect_encoding(data, among=_UNICODE))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise OperatorError(f"{path}:{line}: {_NOT_TEXT}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise OperatorError(f"{path}:{line}: {_NOT_TEXT}")
    return text
