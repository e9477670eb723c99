"""Fetch an attachment for an adapter: only from the platform's own hosts, and only so much."""

from collections.abc import Callable, Mapping
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from denizen.core.base.errors import Gone, Refused, TryLater

_MOST_HOPS = 4
_REDIRECTS = (301, 302, 303, 307, 308)


def proxy_for(url: URL) -> str | None:
    """The proxy that HTTPS_PROXY and NO_PROXY name for an address. Loopback never has one."""
    if url.host in (None, "localhost", "127.0.0.1", "::1") or proxy_bypass(str(url.host)):
        return None
    return getproxies().get(url.scheme)


def same_server(url: URL, other: URL) -> bool:
    return (url.scheme, url.host, url.port) == (other.scheme, other.host, other.port)


async def download(
    address: str,
    most_bytes: int,
    trusted: Callable[[URL], bool],
    headers: Mapping[str, str] | None = None,
) -> tuple[bytes, str]:
    """Up to `most_bytes` + 1, and their media type. Each redirect must be trusted as well."""
    timeout = aiohttp.ClientTimeout(connect=30, sock_read=30)
    try:
        url = URL(address)
        async with aiohttp.ClientSession(headers=headers, timeout=timeout) as session:
            for _ in range(_MOST_HOPS):
                if not trusted(url):
                    raise Refused("the file is not on the platform's own host")
                proxy = proxy_for(url)
                async with session.get(url, allow_redirects=False, proxy=proxy) as response:
                    if response.status not in _REDIRECTS:
                        return await _read(response, most_bytes + 1), response.content_type
                    url = url.join(URL(response.headers.get("Location", "")))
    except ValueError:
        raise Refused("the file's address is malformed") from None
    except (aiohttp.ClientError, OSError) as error:
        raise TryLater(f"the file's host did not answer ({type(error).__name__})") from None
    raise Refused("the file's host keeps redirecting")


async def _read(response: aiohttp.ClientResponse, most: int) -> bytes:
    if response.status != 200:
        passing = response.status > 501 or response.status in (408, 429, 500)
        raise (TryLater if passing else Gone)(f"the file's host said HTTP {response.status}")
    data = bytearray()
    while len(data) < most and (chunk := await response.content.read(most - len(data))):
        data += chunk
    return bytes(data)
