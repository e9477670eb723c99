"""The text of a file that anyone may have sent. All of it blocks; call it from a thread."""

import codecs
import json
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from denizen.core.agent.readers import parsers

LARGEST = 200_000_000
SECONDS = 30
_SMALL_HTML, _FEW_TAGS = 10_000, 300  # the parser's time can grow with the square of the tags
_PATIENCE = 4  # the limit is on CPU time; a busy machine may take this many times as long
_MARKS = [  # UTF-32's begins with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
]
_BINARY = re.compile(rb"[\0-\x08\x0e-\x1a]")
# Terminal colours, as in a pasted log, and then all that cannot be stored or shown.
_CONTROL = re.compile(r"\x1b\[[\d;]{0,30}[A-Za-z]|[\0-\x08\x0e-\x1f\ud800-\udfff\ufeff]")
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}")


class Unreadable(Exception):
    """The message says why, as a clause about the file: "it needs a password"."""


def decode(data: bytes) -> str:
    """Decode UTF-8, what a BOM says, or else Western Windows text, with plain newlines."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    head = data[:10_000]
    if encoding is None and len(_BINARY.findall(head)) > 1 + len(head) // 50:
        raise Unreadable("it is not text; if it should be, save it as UTF-8")
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError:
        # A guess at any other encoding would be silently wrong too often.
        mixed = not data.decode("utf-8", "ignore").isascii()
        if encoding or mixed or _NOT_WESTERN.search(data):
            raise Unreadable("it is not UTF-8 text; save it as UTF-8") from None
        text = data.decode("cp1252", "replace")
    return _clean(text)


def html_text(html: str, *, seconds: int = SECONDS, stop: threading.Event | None = None) -> str:
    """Return what a reader sees, with headings, lists and table rows marked as in Markdown."""
    html = _clean(html)
    if len(html) <= _SMALL_HTML and html.count("<") <= _FEW_TAGS:
        with suppress(Exception):  # a damaged page fails in many ways, which the process names
            return _clean(parsers.read_html(html))
    return _parse_in_child("html", html.encode(), seconds, stop)[0]


def pdf_pages(
    data: bytes, *, seconds: int = SECONDS, stop: threading.Event | None = None
) -> list[str]:
    """Return the text of each page, blank ones included. Setting `stop` gives up at once."""
    return _parse_in_child("pdf", data, seconds, stop)


def _parse_in_child(
    kind: str, data: bytes, seconds: int, stop: threading.Event | None
) -> list[str]:
    """Parse in a child process, since pure Python in a thread is slow and cannot be stopped."""
    if len(data) > LARGEST:
        raise Unreadable(f"it is over {LARGEST // 1_000_000} MB; split it")
    command = [sys.executable, "-P", parsers.__file__, kind, str(seconds)]
    deadline, pipe = time.monotonic() + seconds * _PATIENCE, subprocess.PIPE
    with (
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
        ) as child,
        ThreadPoolExecutor(1) as talker,
    ):
        talk = talker.submit(child.communicate, data)
        while not wait([talk], 0.1).done:
            if time.monotonic() > deadline or (stop and stop.is_set()):
                child.kill()
    if child.returncode:
        raise Unreadable(f"it could not be read in {seconds} seconds; split or simplify it")
    answer = json.loads(talk.result()[0])
    if isinstance(answer, str):
        raise Unreadable(answer)
    return [_clean(page) for page in answer]


def _clean(text: str) -> str:
    return _CONTROL.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
