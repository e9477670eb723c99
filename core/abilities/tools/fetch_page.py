"""The built-in `fetch_page`."""

import asyncio
import socket
import threading
from typing import Any

import aiohttp
from yarl import URL

from denizen.config.tools import ToolSettings
from denizen.core.abilities.tools.addresses import may_connect
from denizen.core.abilities.tools.outside import MOST_CHARACTERS
from denizen.core.agent.readers import Unreadable, documents
from denizen.core.base.errors import ToolError, TryLater
from denizen.core.platform.downloads import Download, download

_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Denizen)"}


async def fetch_page(turn: ToolSettings, url: str) -> str:
    """Read the text of a web page or document, at an address from a message or a result."""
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
        page = await download(url, _most_bytes, is_web, _HEADERS, connector)
        return await asyncio.to_thread(_text_of, page, stop) or "The page has no text."
    except TryLater:
        if host in refused:
            raise ToolError(f"{host} is a private address, which may not be read.") from None
        raise
    except Unreadable as error:
        raise ToolError(f"the page cannot be read: {error}.") from None
    finally:
        stop.set()  # the time limit ends the parser's process too


def _most_bytes(media_type: str) -> int:
    if media_type in documents.HTML_TYPES:
        return 2_000_000
    if media_type.endswith(("/pdf", "/octet-stream")) or documents.OFFICE_TYPES.search(media_type):
        return 20_000_000
    if media_type.startswith("text/") or media_type.endswith(("json", "xml", "javascript", "yaml")):
        return 4 * MOST_CHARACTERS
    raise ToolError(f"the page is {media_type[:80]}, which has no text to read.")


def _text_of(page: Download, stop: threading.Event) -> str:
    document = documents.read(page.data, page.media_type, page.charset, stop=stop)
    if document.is_pdf:
        pages = enumerate(document.pages, 1)
        return "\n\n".join(f"[page {number}]\n{words}" for number, words in pages if words)
    return document.text.strip()
