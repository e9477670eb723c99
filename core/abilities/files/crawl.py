"""Bring the stored pages of one site up to date."""

import asyncio
import hashlib
import re
import threading
from collections import deque
from pathlib import PurePosixPath
from typing import Any

from yarl import URL

from denizen.core.abilities.files import folders, site_client, stored
from denizen.core.abilities.files.site_client import Outage, Response, SiteClient
from denizen.core.abilities.files.stored import PAGE, Origin
from denizen.core.agent.readers import Unreadable, documents
from denizen.core.agent.readers.text import clean
from denizen.core.bot import Bot

_MOST_FAILURES, _MOST_SITEMAPS, _MOST_LINKS = 5, 50, 5000
_TEXT_TYPES = ("text/plain", "text/markdown", "text/csv", "application/pdf", *documents.HTML_TYPES)
_ASSET_TYPES = re.compile(r"^(image|audio|video|font)/|zip|tar|/xml|package|octet-stream|diskimage")


class Crawl:
    """One pass over a site. It stores pages as it goes, and tells which ones are gone."""

    def __init__(self, bot: Bot, name: str, site: dict[str, Any], started: float) -> None:
        """Prepare a crawl, which skips pages that a pass with the same `started` has checked."""
        self._bot, self._name, self._site, self._started = bot, name, site, started
        self._start = start = URL(site["url"])
        self._client = SiteClient(start)
        self._is_sitemap = bool(re.search(r"(?i)\.xml(\.gz)?$|/sitemap(\.php)?$", start.path))
        is_file = self._is_sitemap or PurePosixPath(start.path).suffix.lower() in (
            folders.DOCUMENT_SUFFIXES | {".php", ".aspx"}
        )
        folder = start.path.rpartition("/")[0] if is_file else start.path.rstrip("/")
        self._under = "/" if self._is_sitemap else folder + "/"
        self._queue: deque[URL] = deque()
        self._queued: set[URL] = set()
        self._digests: set[str] = set()
        self._known: dict[str, dict[str, Any]] = {}
        self._last_refusal = "it has no text; if scripts write its pages, list a folder instead"
        self.kept: set[str] = set()
        """The paths of the pages that the site still has."""
        self.problems: list[str] = []
        self.is_partial = False
        """Whether some page could not be checked."""

    async def run(self) -> set[str]:
        """Return the paths of the stored pages that are gone. Raises `Outage`."""
        prefix = f"{self._name}/"
        known = await self._bot.db.read(stored.known, self._bot.name, PAGE + prefix)
        self._known = {prefix + path: facts for path, facts in known.items()}
        try:
            await self._seed()
            failures = 0
            while self._queue:
                url = self._queue.popleft()
                try:
                    await self._visit(url)
                    failures = 0
                except Outage as error:
                    failures += 1
                    if error.wait is not None:
                        raise
                    if failures % _MOST_FAILURES == 0:
                        await self._client.get(self._start)  # it raises if the whole site is down
                    self.is_partial = True
                    self.problems.append(str(error))
                    self._keep(url)
        finally:
            await self._client.close()
        if not self.kept and not self.is_partial:
            self.problems.append(f"no page could be read, as {self._last_refusal}")
        gone = self._known.keys() - self.kept
        if self.is_partial:  # the only link to a page may be in one that failed
            gone &= {self._origin(url).path for url in self._queued}
        return gone

    async def _seed(self) -> None:
        """Queue the start, and the pages that the sitemaps list."""
        robots = await self._client.robots(self._start)
        if not self._is_sitemap:
            self._add(self._start, [str(self._start)])
        links = [str(self._start)] if self._is_sitemap else list(robots.sitemaps)
        sitemaps, seen = deque(self._resolved(self._start, links)), set[URL]()
        while sitemaps and len(seen) < _MOST_SITEMAPS:
            if (url := sitemaps.popleft()) in seen:
                continue
            seen.add(url)
            try:
                response = await self._client.get(url)
                if response.location:
                    links, is_index = [response.location], True
                elif response.status == 200:
                    links, is_index = await asyncio.to_thread(
                        site_client.read_sitemap, response.data
                    )
                else:
                    raise Unreadable(f"it answered {response.status}")
            except (Unreadable, Outage) as error:
                if self._is_sitemap:  # without the whole list, nothing can be called gone
                    raise Outage(
                        f"{url} cannot be read: {error}", getattr(error, "wait", None)
                    ) from None
                self.is_partial |= isinstance(error, Outage)
                continue
            if links and not self._resolved(url, links[:100]):
                self._last_refusal = f"{url} leads to {links[0][:200]!r}, on another site"
            if is_index:
                sitemaps += self._resolved(url, links)
            else:
                self._add(url, links)
        if sitemaps:
            self.problems.append(f"only its first {_MOST_SITEMAPS} sitemaps were read")

    def _resolved(self, base: URL, links: list[str]) -> list[URL]:
        return [url for link in links if (url := self._client.resolve(base, link))]

    def _wanted(self, base: URL, links: list[str]) -> list[URL]:
        """Return the links that may lead to documents under the start."""
        return [
            url
            for url in dict.fromkeys(self._resolved(base, links))
            if f"{url.path}/".startswith(self._under)
            and (
                url.suffix.lower() in folders.DOCUMENT_SUFFIXES
                or not _ASSET_TYPES.search(documents.media_type_of(url.suffix))
            )
        ]

    def _add(self, base: URL, links: list[str]) -> None:
        for url in self._wanted(base, links):
            if url in self._queued:
                continue
            if len(self._queued) >= (most := self._site["max_pages"]):
                problem = f"only its first {most} addresses are read; raise `max_pages`"
                self.problems += [problem] * (problem not in self.problems)
                return
            self._queued.add(url)
            self._queue.append(url)

    def _origin(self, url: URL) -> Origin:
        inside = re.sub(r"/+", "/", url.path + "index" * url.path.endswith("/"))
        query = f"?{url.query_string}".replace("/", "%2F") if url.query_string else ""
        path = " ".join(clean(self._name + inside + query).split())
        return Origin(PAGE, re.sub(r"/+", "/", path), self._site["url"], str(url))

    def _keep(self, url: URL) -> None:
        """Keep a page as it is stored, and go on to the pages that it links to."""
        path = self._origin(url).path
        if facts := self._known.get(path):
            self.kept.add(path)
            self._digests.add(facts.get("digest", ""))
            self._add(url, facts.get("links", []))

    async def _visit(self, url: URL) -> None:
        origin = self._origin(url)
        facts = self._known.get(origin.path, {})
        if origin.path in self.kept:
            return
        if not await self._client.may_read(url):
            self._last_refusal = f"robots.txt bars {url}; allow the agent {site_client.AGENT}"
            return
        is_current = facts.get("link") == str(url) and facts.get("version") == documents.VERSION
        if is_current and facts["checked"] == self._started:
            return self._keep(url)
        response = await self._client.get(url, facts["conditions"] if is_current else None)
        # A firewall also answers 403, so only a second one in a row counts.
        is_first_403 = response.status == 403 and not facts.get("forbidden")
        if is_current and (response.status == 304 or is_first_403):
            checked = facts | {"checked": self._started, "forbidden": is_first_403}
            await self._bot.db.write(stored.note, self._bot.name, origin, checked)
            self._keep(url)
        elif response.location:
            self._last_refusal = f"{url} leads to {response.location[:200]!r}; list that address"
            self._add(url, [response.location])
        elif response.status != 200:
            self._last_refusal = f"{url} answered {response.status}"
        else:
            try:
                await self._store(url, origin, response)
            except Unreadable as error:
                self.problems.append(f"{url} was not read, as {error}")
                self._keep(url)

    async def _store(self, url: URL, origin: Origin, response: Response) -> None:
        document = await _read(url, response)
        header = response.headers.get("X-Robots-Tag", "").lower()
        directives = {*document.robots, *re.findall(r"\w+", "" if ":" in header else header)}
        links = []
        if not self._is_sitemap and not directives & {"nofollow", "none"}:
            base = self._client.resolve(url, document.base) or url
            links = [str(link) for link in self._wanted(base, document.links[:_MOST_LINKS])]
            self._add(url, links)
        digest = hashlib.sha256(document.text.encode()).hexdigest()
        if not document.text.strip() or digest in self._digests or directives & {"noindex", "none"}:
            return
        validators = {"If-None-Match": "ETag", "If-Modified-Since": "Last-Modified"}
        conditions = {
            condition: value
            for condition, name in validators.items()
            if (value := response.headers.get(name)) and value.isascii()
        }
        facts = {"checked": self._started, "conditions": conditions, "digest": digest}
        await stored.save(
            self._bot, origin, document, links=links, version=documents.VERSION, **facts
        )
        self.kept.add(origin.path)
        self._digests.add(digest)


async def _read(url: URL, response: Response) -> documents.Document:
    """Return the document in a response, which is empty if it is of another kind."""
    kind, stop = response.media_type, threading.Event()
    is_named = url.suffix.lower() in folders.DOCUMENT_SUFFIXES
    if not (kind in _TEXT_TYPES or documents.OFFICE_TYPES.search(kind) or is_named):
        return documents.Document([])
    if len(response.data) > site_client.LARGEST:
        raise Unreadable(f"it is over {site_client.LARGEST // 10**6} MB")
    try:
        return await asyncio.to_thread(
            documents.read, response.data, kind, response.charset, main_only=True, stop=stop
        )
    finally:
        stop.set()  # if this is a shutdown, the parser must not hold it up
