"""The PDF and HTML parsers, which `text` runs as a script: bytes in, JSON out, under limits.

It imports nothing of ours, so that it starts quickly.
"""

import io
import json
import logging
import os
import re
import sys
import warnings
from contextlib import suppress
from typing import Any

MOST_PAGES = 10_000
MOST_CHARACTERS = 20_000_000
MOST_MEMORY = 1 << 30

_UNSEEN = "script, style, template, noscript, svg, iframe, nav, select, [hidden]"
_PARAGRAPHS = {"p", "pre", "table", "ul", "ol", "dl", "blockquote", "hr", "title", "section"}
_LINES = {"div", "br", "li", "tr", "dt", "dd", "main", "article", "header", "footer", "aside"}
_LINES |= {"figure", "figcaption", "caption", "details", "summary", "address", "form", "body"}
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


class Rejected(Exception):
    pass


def read_pdf(data: bytes) -> list[str]:
    from pypdf import PdfReader
    from pypdf.errors import LimitReachedError

    if b"%PDF-" not in data[:1024]:
        raise Rejected("it is not a PDF; export it again")
    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise Rejected("it needs a password; save a copy without one")
    if len(reader.pages) > MOST_PAGES:
        raise Rejected(f"it has over {MOST_PAGES:,} pages; split it")
    pages, size, damaged = [], 0, False
    for page in reader.pages:
        try:
            text = page.extract_text()
        except (MemoryError, LimitReachedError):
            raise MemoryError from None
        except Exception:  # a damaged page fails in many ways, and the others still count
            text, damaged = "", True
        pages.append(text.translate(_LIGATURES).strip())
        if (size := size + len(text)) > MOST_CHARACTERS:
            raise Rejected(f"it has over {MOST_CHARACTERS:,} characters; split it")
    if not any(pages):
        scan = "it has no text; if it is a scan, run it through OCR"
        raise Rejected("it is damaged; export it again" if damaged else scan)
    return pages


def read_html(html: str) -> str:
    from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
    from bs4.element import PreformattedString

    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        soup = BeautifulSoup(html, "html.parser")
    unseen = {id(tag) for tag in soup.select(_UNSEEN)}
    parts: list[str] = []
    gap = ""
    # A stack, because a page can nest deeper than Python recurses. None closes an element.
    stack: list[tuple[Any, str, bool]] = [(soup, "", False)]
    while stack:
        node, closing, verbatim = stack.pop()
        text = ""
        if node is None:
            gap = max(gap, closing, key=_width)
        elif isinstance(node, Tag) and id(node) not in unseen:
            name = node.name
            edge = "\n\n" if name in _PARAGRAPHS or name in _HEADINGS else "\n" * (name in _LINES)
            gap = max(gap, " | " if name in ("td", "th") else edge, key=_width)
            text = "- " if name == "li" else _HEADINGS.get(name, "")
            if name == "img" and (alt := " ".join(str(node.get("alt") or "").split())):
                text = f"[{alt}]"
            stack.append((None, edge, verbatim))
            stack += [(child, "", verbatim or name == "pre") for child in reversed(node.contents)]
        elif isinstance(node, str) and not isinstance(node, PreformattedString):
            text = node if verbatim else " ".join(node.split())
            if not verbatim and node[:1].isspace():
                gap = max(gap, " ", key=_width)
            if not verbatim and node[-1:].isspace():
                stack.append((None, " ", False))
        if text:
            after_marker = bool(parts) and re.fullmatch(r"(-|#+) ", parts[-1])
            parts += [gap if parts and not after_marker else "", text]
            gap = ""
    return "".join(parts).strip()


def _width(gap: str) -> tuple[int, int]:
    return gap.count("\n"), len(gap)


def _limit(seconds: int) -> None:
    with suppress(ImportError, ValueError, OSError):  # Windows has none, and macOS only the first
        import resource

        os.nice(5)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))


def main(kind: str, seconds: str) -> None:
    _limit(int(seconds))
    logging.disable()
    answer: list[str] | str
    try:
        data = sys.stdin.buffer.read()
        answer = read_pdf(data) if kind == "pdf" else [read_html(data.decode())]
    except Rejected as error:
        answer = str(error)
    except MemoryError:
        answer = "it takes too much memory to read; split or simplify it"
    except Exception:  # a damaged file fails in many ways
        answer = "it is damaged; export it again"
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
