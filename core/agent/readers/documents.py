"""Read a document of any kind that anyone may have sent. It blocks; call it from a thread."""

import json
import mimetypes
import re
import threading
from dataclasses import dataclass, field

from denizen.core.agent.readers import Unreadable, child
from denizen.core.agent.readers.text import clean, decode

VERSION = 2
"""Raise this when a kind of document reads differently, and stored ones are read again."""
LARGEST = 200_000_000
OFFICE_SUFFIXES = (
    *(".docx", ".docm", ".doc", ".odt", ".rtf", ".epub"),
    *(".pptx", ".pptm", ".ppsx", ".ppt", ".odp"),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
)
HTML_TYPES = ("text/html", "application/xhtml+xml")
OFFICE_TYPES = re.compile(r"officedocument|opendocument|/msword|\.ms-(word|excel|power)|/rtf|/epub")
_OFFICE_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")
_MORE_TYPES = {  # which Python knows only in some versions
    ".heic": "image/heic",
    ".heif": "image/heif",
    ".webp": "image/webp",
    ".jsonl": "application/json",
    ".xhtml": "application/xhtml+xml",
}
_JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"?')


@dataclass(frozen=True)
class Document:
    pages: list[str]
    """A PDF's own pages, blank ones included. Any other document is one page."""
    is_pdf: bool = False
    links: list[str] = field(default_factory=list)
    """A web page's links, as they are written."""
    base: str = ""
    """The address that a web page says its links are relative to."""
    robots: list[str] = field(default_factory=list)
    """A web page's directives to crawlers, such as `noindex`."""

    @property
    def text(self) -> str:
        return "\n\n".join(self.pages)


def read(
    data: bytes,
    media_type: str = "",
    charset: str | None = None,
    *,
    main_only: bool = False,
    seconds: int = child.SECONDS,
    stop: threading.Event | None = None,
) -> Document:
    """Return a document's text, or raise `Unreadable`. Setting `stop` gives up at once.

    A binary format is known by its content, whatever the media type says. With `main_only`, a
    web page is cut to its title and main content.
    """
    if len(data) > LARGEST:
        raise Unreadable(f"it is over {LARGEST // 1_000_000} MB; split it")
    if data.startswith(_OFFICE_SIGNATURES):
        return Document([clean(child.run("office:read", data, seconds, stop)).strip()])
    if data.startswith(b"%PDF-") or media_type == "application/pdf":
        return Document(list(map(clean, child.run("pdf:read", data, seconds, stop))), is_pdf=True)
    # What Word and many "Export to Excel" buttons save under an Office name is often a web page.
    is_web_page = OFFICE_TYPES.search(media_type) and re.search(rb"(?i)<html|<table", data[:2000])
    if media_type in HTML_TYPES or is_web_page:
        from bs4.dammit import EncodingDetector

        declared = EncodingDetector.find_declared_encoding(data, is_html=True) or ""
        # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
        source = decode(data, charset or declared.replace("utf-16", "utf-8"))
        parser = "html:read_main" if main_only else "html:read"
        page = child.run(parser, source.encode(), seconds, stop)
        return Document(**page | {"pages": [clean(page["pages"][0])]})
    text = decode(data, charset)
    if media_type.endswith("json") and "\\u" in text:
        text = clean(_JSON_STRING.sub(_unescaped, text))
    return Document([text])


def _unescaped(string: re.Match[str]) -> str:
    """Write a JSON string's escaped letters as themselves, so that a search finds them."""
    try:
        return json.dumps(json.loads(string[0]), ensure_ascii=False)
    except ValueError:
        return string[0]


def media_type_of(name: str) -> str:
    """Return the media type that a file's name suggests, or ""."""
    suffix = "." + name.rpartition(".")[2].lower()
    return _MORE_TYPES.get(suffix) or mimetypes.guess_type(f"a{suffix}")[0] or ""
