"""Make requests to one site as a polite crawler does."""

import asyncio
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from xml.etree import ElementTree

import aiohttp
from protego import Protego
from yarl import URL

from denizen.core.agent.readers import Unreadable
from denizen.core.platform.downloads import proxy_for

AGENT = "Denizen"
LARGEST = 20_000_000
PAUSE = 0.5
"""The seconds between requests, unless robots.txt asks for more."""
_LONGEST_ADDRESS, _MOST_REDIRECTS = 500, 5


class Outage(Exception):
    """The site cannot answer now. The message says why, as a clause."""

    def __init__(self, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.wait = wait
        """If the site asks to be left alone, the seconds that it names, or 0."""


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    media_type: str = ""
    charset: str | None = None
    data: bytes = b""

    @property
    def location(self) -> str | None:
        return self.headers.get("Location") if self.status in (301, 302, 303, 307, 308) else None


class SiteClient:
    """Asks one site for one thing at a time. It follows no redirect but those of robots.txt."""

    def __init__(self, start: URL) -> None:
        self._start = start
        self._robots: dict[URL, Protego] = {}
        self._pause = 0.0
        self._session = aiohttp.ClientSession(
            headers={"User-Agent": f"Mozilla/5.0 (compatible; {AGENT})"},
            timeout=aiohttp.ClientTimeout(total=120, connect=30, sock_read=30),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def close(self) -> None:
        await self._session.close()

    def resolve(self, base: URL, link: str) -> URL | None:
        """Return the address that a link leads to, or None if it is not on this site.

        The site is the start's host, with or without `www.`, and never with less than its TLS.
        """
        try:
            url = base.join(URL(link.strip())).with_fragment(None)
            if _site_of(url) != _site_of(self._start) or url.user or url.password:
                return None
            if url.scheme not in ("http", "https") or len(str(url)) > _LONGEST_ADDRESS:
                return None
            url = url.with_scheme("https") if self._start.scheme == "https" else url
            return url.with_path(url.raw_path, encoded=True, keep_query=True)  # "" becomes "/"
        except ValueError:
            return None

    async def robots(self, url: URL) -> Protego:
        """Return the rules for an address. As in RFC 9309, a 4xx sets none and a 5xx bars all."""
        if (origin := url.origin()) not in self._robots:
            at = origin / "robots.txt"
            for _ in range(_MOST_REDIRECTS + 1):
                response = await self.get(at)
                if not (moved := response.location and self.resolve(at, response.location)):
                    break
                at = moved
            rules = await asyncio.to_thread(
                Protego.parse, response.data[:512_000].decode("utf-8-sig", "replace")
            )
            self._robots[origin] = rules
            self._pause = max(self._pause, rules.crawl_delay(AGENT) or 0)
        return self._robots[origin]

    async def may_read(self, url: URL) -> bool:
        return bool((await self.robots(url)).can_fetch(str(url), AGENT))

    async def get(self, url: URL, headers: Mapping[str, str] | None = None) -> Response:
        """Return the response, with up to one byte more than `LARGEST`. Raises `Outage`."""
        await asyncio.sleep(self._pause)
        self._pause = max(self._pause, PAUSE)
        try:
            async with self._session.get(
                url, headers=headers, allow_redirects=False, proxy=proxy_for(url)
            ) as got:
                if got.status >= 500 or got.status in (408, 429):
                    asked = got.headers.get("Retry-After", "")
                    wait = float(asked) if asked.isdecimal() else 0
                    is_busy = got.status == 429 or bool(asked)
                    raise Outage(f"{url} answered {got.status}", wait if is_busy else None)
                data = bytearray()
                while got.status == 200 and (
                    part := await got.content.read(LARGEST + 1 - len(data))
                ):
                    data += part
                return Response(got.status, got.headers, got.content_type, got.charset, bytes(data))
        except (aiohttp.ClientError, OSError) as error:
            raise Outage(f"{url} did not answer ({type(error).__name__})") from None


def _site_of(url: URL) -> tuple[str, int | None]:
    return (url.host or "").removeprefix("www."), None if url.is_default_port() else url.port


def read_sitemap(data: bytes) -> tuple[list[str], bool]:
    """Return a sitemap's addresses, and whether they are those of further sitemaps."""
    try:
        if data.startswith(b"\x1f\x8b"):
            data = zlib.decompressobj(wbits=31).decompress(data, LARGEST)
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, zlib.error, ValueError, LookupError):
        raise Unreadable(f"it is not a sitemap in XML of up to {LARGEST // 10**6} MB") from None
    kind = root.tag.rpartition("}")[2]
    if kind not in ("urlset", "sitemapindex"):
        raise Unreadable("it is not a sitemap")
    return [loc.text or "" for loc in root.iterfind("*/{*}loc")], kind == "sitemapindex"
