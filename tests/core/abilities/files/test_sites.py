import gzip
import zlib
from datetime import timedelta

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from sqlmodel import select

from denizen.core.abilities.files import site_client, sites
from denizen.core.agent.readers import child, html
from denizen.core.store.tables import Entry, now
from tests.media import docx
from tests.site import PUBLIC
from tests.standins.model import call


def page(text, *links, head=""):
    menu = "".join(f'<a href="{link}">more</a>' for link in links)
    return f"<html><head>{head}</head><nav>{menu}</nav><main>{text}</main><footer>Legal</footer>"


def sitemap(*addresses, kind="urlset", item="url"):
    listed = "".join(f"<{item}><loc> {address} </loc></{item}>" for address in addresses)
    return f'<{kind} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{listed}</{kind}>'


class Web:
    """A site on loopback. A page is a body, a status, or a status with its headers."""

    def __init__(self):
        self.pages, self.asked, self.everything, self.hours = {}, [], None, 0

    async def answer(self, request):
        content = self.everything or self.pages.get(request.path_qs, 404)
        if isinstance(content, int | tuple):
            status, headers = content if isinstance(content, tuple) else (content, {})
            response = web.Response(status=status, headers=headers)
        else:
            body = content.encode() if isinstance(content, str) else content
            tag = f'"{zlib.crc32(body)}"'
            kind = "text/html" if isinstance(content, str) else "application/octet-stream"
            response = web.Response(body=body, content_type=kind, headers={"ETag": tag})
            if request.headers.get("If-None-Match") == tag:
                response = web.Response(status=304)
        self.asked.append((request.path_qs, response.status))
        return response

    async def crawl(self, talk, hours=7):
        """Let time pass, run the crawl that is due, and return the stored texts."""
        self.hours += hours
        self.asked.clear()
        library = next(one.library for one in talk.bot.abilities if hasattr(one, "library"))
        await library.sync()
        await library.sites.wait(80)
        query = select(Entry.text).where(Entry.kind == "file")
        return set(await talk.bot.db.read(lambda session: session.exec(query).all()))


@pytest.fixture
async def docs(site, monkeypatch):
    served, app, run = Web(), web.Application(), child.run

    def quick(parser, data, *limits):
        """Spare each page the start of a process."""
        return html.read_main(data) if parser == "html:read_main" else run(parser, data, *limits)

    monkeypatch.setattr(child, "run", quick)
    monkeypatch.setattr(site_client, "PAUSE", 0)
    monkeypatch.setattr(sites, "now", lambda: now() + timedelta(hours=served.hours))
    app.router.add_get("/{path:.*}", served.answer)
    async with TestServer(app, host="127.0.0.1") as server:
        served.url = f"http://127.0.0.1:{server.port}"
        served.pages = {
            "/docs": (301, {"Location": "/docs/"}),
            "/docs/": page("Home", "a", "b#top"),
            "/docs/a": page("Refunds take a fortnight.", "c"),
            "/docs/b": page("B"),
            "/docs/c": page("C"),
        }
        site.write_bot(files=[{"path": f"{served.url}/docs", "name": "help"}])
        yield served


ALL = {"Home", "Refunds take a fortnight.", "B", "C"}


async def test_a_site_is_read_before_the_first_turn_and_cited_by_its_links(site, docs, model):
    model.script(call("open_file", path="help/docs/a"), "Done.")
    async with site.open() as moss:
        await moss.say("How long do refunds take?")
        assert f"{docs.url}/docs/a" in model.last.results[0]
        site.write_bot(
            files=[{"path": f"{docs.url}/docs", "name": "help", "audience": {"person": "slack:x"}}]
        )
        await moss.runtime.open_bot("moss")
        await moss.say("How long do refunds take?", **PUBLIC)
        assert "fortnight" not in model.last.text
        site.write_bot()
        await moss.runtime.open_bot("moss")
        assert await docs.crawl(moss) == set()


async def test_a_crawl_keeps_to_its_part_of_the_site_and_to_robots_txt(site, docs):
    elsewhere = docs.url.replace("127.0.0.1", "localhost") + "/docs/elsewhere"
    links = [
        "/blog",
        "/docs-old",
        "../x",
        "private/x",
        "logo.png",
        "mailto:a@b",
        "http://[",
        elsewhere,
    ]
    docs.pages |= {
        "/robots.txt": f"User-agent: Denizen\nDisallow: /docs/private\nSitemap: {docs.url}/map.xml",
        "/map.xml": sitemap(f"{docs.url}/docs/unlinked", f"{docs.url}/blog"),
        "/docs/unlinked": page("Unlinked"),
        "/docs/b": page("B", *links, "out", "copy", "draft", "terms.docx"),
        "/docs/out": (302, {"Location": elsewhere}),
        "/docs/copy": page("B"),
        "/docs/draft": page("Draft", head='<meta name="ROBOTS" content="NOINDEX">'),
        "/docs/terms.docx": docx("Terms"),
    }
    async with site.open() as moss:
        assert await docs.crawl(moss) == ALL | {"Unlinked", "Terms"}
    assert sorted(path for path, _ in docs.asked) == sorted(docs.pages)


@pytest.mark.both_stores
async def test_only_changed_pages_are_fetched_again_and_those_that_go_are_dropped(site, docs):
    async with site.open() as moss:
        assert await docs.crawl(moss) == ALL
        assert await docs.crawl(moss, hours=1) == ALL and docs.asked == []
        docs.pages |= {"/docs/c": page("New C"), "/docs/b": 410}
        assert await docs.crawl(moss) == ALL - {"B", "C"} | {"New C"}
        assert {("/docs/", 304), ("/docs/a", 304), ("/docs/c", 200)} < set(docs.asked)
        docs.pages["/docs/c"] = 403
        assert "New C" in await docs.crawl(moss)
        assert "New C" not in await docs.crawl(moss)


async def test_an_outage_drops_nothing(site, docs, caplog):
    async with site.open() as moss:
        await docs.crawl(moss)
        for failure in (503, 429, 403, 404, page("Back soon")):
            docs.everything = failure
            assert await docs.crawl(moss) - {"Back soon"} == ALL
            docs.everything = None
            assert await docs.crawl(moss, hours=1) == ALL
        for path in ("/docs/a", "/docs"):
            docs.pages[path] = 500
            assert await docs.crawl(moss, hours=48) == await docs.crawl(moss, hours=48) == ALL
        docs.everything = 404
        assert await docs.crawl(moss) == ALL
        assert await docs.crawl(moss, hours=25) == set()
    assert "robots.txt answered 503; its pages are kept" in caplog.text


async def test_a_site_that_asks_for_a_rest_gets_it_and_the_crawl_resumes(site, docs):
    docs.pages["/docs/b"] = (429, {"Retry-After": "7200"})
    async with site.open() as moss:
        assert await docs.crawl(moss) == ALL - {"B", "C"}
        docs.pages["/docs/b"] = page("B")
        await docs.crawl(moss, hours=1)
        assert docs.asked == []
        assert await docs.crawl(moss, hours=2) == ALL
        assert "/docs/a" not in dict(docs.asked)


async def test_a_sitemap_names_the_pages(site, docs):
    a, b = f"{docs.url}/docs/a", f"{docs.url}/docs/b"
    docs.pages["/sitemap.xml"] = sitemap(
        f"{docs.url}/1.xml.gz", kind="sitemapindex", item="sitemap"
    )
    site.write_bot(files=[f"{docs.url}/sitemap.xml"])
    async with site.open() as moss:
        for listing, texts in (
            (gzip.compress(sitemap(a, b).encode()), ALL - {"Home", "C"}),
            (sitemap(b)[:-3], ALL - {"Home", "C"}),
            (404, ALL - {"Home", "C"}),
            (sitemap(b), {"B"}),
        ):
            docs.pages["/1.xml.gz"] = listing
            assert await docs.crawl(moss) == texts


async def test_a_crawl_stops_at_its_limit_and_says_so(site, docs, caplog):
    site.write_bot(files=[{"path": f"{docs.url}/docs/", "max_pages": 2}])
    async with site.open() as moss:
        assert await docs.crawl(moss) == ALL - {"B", "C"}
    assert "raise `max_pages`" in caplog.text
