"""The built-in `fetch_page`."""

import asyncio
import socket
import threading
from contextlib import suppress
from typing import Any

import aiohttp
from yarl import URL

from denizen.config.tools import ToolSettings
from denizen.core.abilities.tools.addresses import may_connect
from denizen.core.abilities.tools.outside import MOST_CHARACTERS
from denizen.core.agent.readers import text
from denizen.core.base.errors import ToolError, TryLater
from denizen.core.platform.downloads import Download, download

_MOST_BYTES = {"html": 2_000_000, "pdf": 20_000_000, "text": 4 * MOST_CHARACTERS}
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Denizen)"}


async def fetch_page(turn: ToolSettings, url: str) -> str:
    """Read the text of a web page or PDF, at an address from a message or a result."""
    host, stop = "", threading.Event()

    def is_web(hop: URL) -> bool:
        nonlocal host
        if hop.scheme not in ("http", "https") or not hop.host:
            raise ToolError("only addresses that start with http:// or https:// can be read.")
        host = hop.host
        return True

    def public_socket(target: tuple[Any, ...]) -> socket.socket:
        """Judge the very address that is connected to, so a second DNS answer changes nothing."""
        family, kind, protocol, _, (address, port, *_) = target
        if not may_connect(address, host, port, turn.allow):
            refused.add(host)
            raise OSError("refused")
        return socket.socket(family, kind, protocol)

    connector, refused = aiohttp.TCPConnector(socket_factory=public_socket), set[str]()
    try:
        page = await download(url, lambda t: _MOST_BYTES[_kind(t)], is_web, _HEADERS, connector)
        return await asyncio.to_thread(_text_of, page, stop) or "The page has no text."
    except TryLater:
        if host in refused:
            raise ToolError(f"{host} is a private address, which may not be read.") from None
        raise
    except text.Unreadable as error:
        raise ToolError(f"the page cannot be read: {error}.") from None
    finally:
        stop.set()  # the time limit ends the parser's process too


def _kind(media_type: str) -> str:
    if media_type.endswith(("/html", "/xhtml+xml", "/pdf")):
        return "pdf" if media_type.endswith("/pdf") else "html"
    if media_type.startswith("text/") or media_type.endswith(("json", "xml", "javascript")):
        return "text"
    raise ToolError(f"the page is {media_type[:80]}, which has no text to read.")


def _text_of(page: Download, stop: threading.Event) -> str:
    kind = _kind(page.media_type)
    if kind == "pdf":
        pages = enumerate(text.pdf_pages(page.data, stop=stop), 1)
        return "\n\n".join(f"[page {number}]\n{words}" for number, words in pages if words)
    return (text.html_text(_decode(page), stop=stop) if kind == "html" else _decode(page)).strip()


def _decode(page: Download) -> str:
    from bs4 import UnicodeDammit

    if page.charset:
        with suppress(LookupError):  # a page that was cut short may end in half a character
            return page.data.decode(page.charset, "replace")
    return UnicodeDammit(page.data, user_encodings=["utf-8"], is_html=True).unicode_markup or ""
