"""The built-in `fetch_page`."""

import socket
import subprocess
from collections.abc import Sequence
from typing import Any

import aiohttp
from yarl import URL

from denizen.config.tools import ToolSettings
from denizen.core.abilities.tools.addresses import may_connect
from denizen.core.abilities.tools.outside import MOST_CHARACTERS
from denizen.core.base import processes
from denizen.core.base.errors import ToolError

_MOST_REDIRECTS = 5
_MOST_BYTES = {"html": 2_000_000, "pdf": 20_000_000, "text": 4 * MOST_CHARACTERS}
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Denizen)"}


async def fetch_page(turn: ToolSettings, url: str) -> str:
    """Read the text of a web page or PDF."""
    try:
        # The model may have read the address in a prompt, where it was escaped.
        place = URL(url.strip().replace("&amp;", "&"))
        for _ in range(_MOST_REDIRECTS + 1):
            found = await _get(place, turn.allow)
            if isinstance(found, str):
                return found
            place = found
    except ValueError:
        raise ToolError("that is not a valid web address.") from None
    raise ToolError("the page redirects too many times.")


async def _get(url: URL, allow: Sequence[str]) -> str | URL:
    """The page's text, or where it has moved to."""
    if url.scheme not in ("http", "https") or not url.host:
        raise ToolError("only addresses that start with http:// or https:// can be read.")
    refused = []

    def guarded(target: tuple[Any, ...]) -> socket.socket:
        """Judges the very address that is connected to, so a second DNS answer changes nothing."""
        family, kind, protocol, _, (address, port, *_) = target
        if not may_connect(address, url.host or "", port, allow):
            refused.append(address)
            raise OSError("refused")
        return socket.socket(family, kind, protocol)

    connector = aiohttp.TCPConnector(socket_factory=guarded)
    try:
        async with (
            aiohttp.ClientSession(connector=connector, headers=_HEADERS) as session,
            session.get(url, allow_redirects=False) as response,
        ):
            if 300 <= response.status < 400 and "Location" in response.headers:
                return url.join(URL(response.headers["Location"]))
            if response.status >= 300:
                raise ToolError(f"the site answered with status {response.status}.")
            kind = _kind(response.content_type)
            body, charset = await read_at_most(response, _MOST_BYTES[kind]), response.charset
    except aiohttp.ClientError as error:
        if refused:
            raise ToolError(f"{url.host} is a private address, which may not be read.") from None
        raise ToolError(f"{url.host} could not be read ({type(error).__name__}).") from None
    return await _readable(body, kind, charset)


async def read_at_most(response: aiohttp.ClientResponse, most_bytes: int) -> bytes:
    body = bytearray()
    while len(body) < most_bytes and (chunk := await response.content.read(most_bytes - len(body))):
        body += chunk
    return bytes(body)


def _kind(media_type: str) -> str:
    if media_type.endswith(("/html", "/xhtml+xml", "/pdf")):
        return "pdf" if media_type.endswith("/pdf") else "html"
    if media_type.startswith("text/") or media_type.endswith(("json", "xml", "javascript")):
        return "text"
    raise ToolError(f"the page is {media_type[:80]}, which has no text to read.")


async def _readable(body: bytes, kind: str, charset: str | None) -> str:
    """A stranger chooses the page, so it is parsed in a process that the time limit can end."""
    command = processes.python_module(f"{__package__}.readable", kind, charset or "")
    text, status = await processes.output_of(
        command, body, 4 * MOST_CHARACTERS, stderr=subprocess.DEVNULL
    )
    if status:
        raise ToolError("the page is damaged, locked or too large to read.")
    return text.decode(errors="replace").strip() or "The page has no text."
