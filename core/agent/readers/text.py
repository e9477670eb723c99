"""Turn bytes that anyone may have sent into clean text."""

import codecs
import re
from contextlib import suppress
from typing import Any

import webencodings

from denizen.config import text_files
from denizen.core.agent.readers import Unreadable

_NOT_TEXT = re.compile(r"[\0-\x08\x0e-\x1a\ufffd]")
# Terminal colours, as in a pasted log, and then all that cannot be stored or shown.
_CONTROL = re.compile(r"\x1b\[[\d;]{0,30}[A-Za-z]|[\0-\x08\x0e-\x1f\ud800-\udfff\ufeff]")


def decode(data: bytes, charset: str | None = None) -> str:
    """Return the text of a file. A declared charset is read as a browser would read it."""
    if charset and (declared := _web_encoding(charset)):
        text, _ = webencodings.decode(data, declared)
    else:
        encoding = text_files.detect_encoding(data)
        if not encoding.startswith("utf") and _is_mostly_utf8(data):
            raise Unreadable("it mixes UTF-8 with another encoding; save it as UTF-8")
        text = text_files.decode(data, encoding, errors="replace")
    head = text[:10_000]
    if len(_NOT_TEXT.findall(head)) > 1 + len(head) // 50:
        raise Unreadable("it is not text or a known kind of document; save it as PDF or UTF-8 text")
    return clean(text)


def _web_encoding(label: str) -> Any:
    """Return the encoding that a label means on the web, where Latin-1 stands for Windows-1252."""
    with suppress(LookupError, ValueError):
        return webencodings.lookup(label) or webencodings.lookup(codecs.lookup(label).name)


def clean(text: str) -> str:
    """Return text with plain newlines and no control characters."""
    return _CONTROL.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def superscript(text: str) -> str:
    """Write raised text after a caret. An ordinal's ending or a sign such as ® needs none."""
    if text.strip() in ("st", "nd", "rd", "th") or not re.search(r"\w", text) or text[0] == "[":
        return text
    return f"^{text}" if re.fullmatch(r"[-−+]?\w+\s*", text) else f"^({text.strip()})"


def _is_mostly_utf8(data: bytes) -> bool:
    """Tell whether a code page would garble more of a text than it mends."""
    valid = data.decode("utf-8", "ignore")
    size = len(valid.encode())
    return size - len(valid.encode("ascii", "ignore")) >= 8 * (len(data) - size) > 0
