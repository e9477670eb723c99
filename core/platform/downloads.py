"""Download an attachment, a page or search results: from trusted hosts, and only so much."""

from collections.abc import Callable, Mapping
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from denizen.core.base.errors import Gone, Refused, TryLater

_MOST_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)


class Download(NamedTuple):
    data: bytes
    media_type: str
    charset: str | None


def proxy_for(url: URL) -> str | None:
    """Return the proxy that HTTPS_PROXY and NO_PROXY give an address. Loopback has none."""
    if url.host in (None, "localhost", "127.0.0.1", "::1") or proxy_bypass(str(url.host)):
        return None
    return getproxies().get(url.scheme)


def same_server(url: URL, other: URL) -> bool:
    return (url.scheme, url.host, url.port) == (other.scheme, other.host, other.port)


async def download(
    address: str | URL,
    most_bytes: int | Callable[[str], int],
    trusted: Callable[[URL], bool],
    headers: Mapping[str, str] | None = None,
    connector: aiohttp.BaseConnector | None = None,
) -> Download:
    """Read up to `most_bytes` + 1, a limit that may depend on the media type.

    The address and each redirect must be `trusted`. With a `connector`, no proxy is used.
    """
    timeout = aiohttp.ClientTimeout(connect=30, sock_read=30)
    try:
        async with aiohttp.ClientSession(
            headers=headers, timeout=timeout, connector=connector
        ) as session:
            url = URL(address)
            for _ in range(_MOST_REDIRECTS + 1):
                if not trusted(url):
                    raise Refused("the file is not on the platform's own host")
                proxy = None if connector else proxy_for(url)
                async with session.get(url, allow_redirects=False, proxy=proxy) as response:
                    if response.status not in _REDIRECTS:
                        return await _read(response, most_bytes)
                    url = url.join(URL(response.headers.get("Location", "")))
    except ValueError:
        raise Refused("that is not a valid web address") from None
    except (aiohttp.ClientError, OSError) as error:
        raise TryLater(f"the host did not answer ({type(error).__name__})") from None
    raise Refused("the host redirects too many times")


async def _read(response: aiohttp.ClientResponse, limit: int | Callable[[str], int]) -> Download:
    if response.status not in (200, 203):
        passing = response.status > 501 or response.status in (408, 429, 500)
        raise (TryLater if passing else Gone)(f"the host answered with status {response.status}")
    data, most = bytearray(), 1 + (limit(response.content_type) if callable(limit) else limit)
    while len(data) < most and (chunk := await response.content.read(most - len(data))):
        data += chunk
    return Download(bytes(data), response.content_type, response.charset)
