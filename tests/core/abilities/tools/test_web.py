import asyncio
import gzip

import pytest
from aiohttp import web

from denizen.core.abilities.tools.addresses import may_connect
from tests.media import pdf
from tests.standins.model import call


def fetch(url):
    return call("fetch_page", url=url)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "127.9.9.9", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1"),
        *("169.254.1.1", "100.64.0.1", "192.0.0.192", "224.0.0.1", "255.255.255.255"),
        *("::1", "::", "fe80::1%eth0", "fc00::1", "fec0::1", "ff02::1", "::127.0.0.1"),
        *("::ffff:127.0.0.1", "64:ff9b::10.0.0.1", "2002:7f00:1::", "2001::1"),
    ],
)
def test_a_private_address_is_refused_whatever_name_led_to_it(address):
    assert not may_connect(address, "example.com", 80, ["other.example", "example.com:81"])


@pytest.mark.parametrize(
    ("address", "allow"),
    [
        ("93.184.216.34", []),
        ("2606:2800:220:1::1", []),
        ("64:ff9b::93.184.216.34", []),
        ("10.1.2.3", ["10.0.0.0/8"]),
        ("10.1.2.3", ["wiki"]),
        ("10.1.2.3", ["wiki:80"]),
    ],
)
def test_a_public_or_allowed_address_is_accepted(address, allow):
    assert may_connect(address, "wiki", 80, allow)


async def test_loopback_is_never_reached_unless_allowed_even_by_redirect(site, use, serve):
    reached = []

    async def inner(request):
        reached.append(request.path)
        return web.Response(text="inside")

    async def outer(request):
        raise web.HTTPFound(request.query.get("to", "/"))

    closed, allowed = await serve(inner), await serve(outer)
    port = closed.split(":")[1]
    site.write_bot(tools=[{"use": "fetch_page", "allow": [allowed]}])
    urls = [
        *(f"http://{closed}/", f"http://localhost:{port}/", f"http://[::ffff:127.0.0.1]:{port}/"),
        *(f"http://{allowed}/?to=http://{closed}/", f"http://{allowed}/?to={site.config.as_uri()}"),
        *(f"http://{allowed}/", "http://["),
    ]
    async with site.open() as moss:
        *private, file, loop, junk = await use(moss, *map(fetch, urls), text=" ".join(urls))
    assert reached == [] and all("is a private address" in result for result in private)
    assert "http://" in file and "too many times" in loop and "not a valid" in junk


async def test_a_page_is_read_as_text_within_limits(site, use, serve):
    html = "<script>track()</script><h1>Café</h1><p>Open &lt;daily&gt;.</p>".encode("latin-1")
    pages = {
        "/page": (html, {"Content-Type": "text/html; charset=latin-1"}),
        "/bomb": (
            gzip.compress(b"x " * 10_000_000),
            {"Content-Type": "text/plain", "Content-Encoding": "gzip"},
        ),
        "/paper": (pdf(["Bees", "Wasps"]), {"Content-Type": "application/pdf"}),
        "/image": (b"GIF89a", {"Content-Type": "image/gif"}),
        "/pdf": (b"%PDF-1.4 cut", {"Content-Type": "application/pdf"}),
    }

    async def answer(request):
        if request.path == "/moved":
            raise web.HTTPFound("/page")
        if request.path not in pages:
            raise web.HTTPNotFound
        return web.Response(body=pages[request.path][0], headers=pages[request.path][1])

    host = await serve(answer)
    site.write_bot(tools=[{"use": "fetch_page", "allow": ["127.0.0.1/32"], "seconds": 300}])
    paths = ("moved", "paper", "bomb", "image", "pdf", "none")
    urls = [f"http://{host}/{path}" for path in paths]
    async with site.open() as moss:
        page, paper, *others = await use(moss, *map(fetch, urls), text=" ".join(urls))
    assert "Café" in page and "Open &lt;daily>." in page and "track" not in page
    assert "[page 2]\nWasps" in paper
    for result, words in zip(others, ["of 200000", "image/gif", "damaged", "404"], strict=True):
        assert words in result


async def test_a_site_that_never_answers_costs_one_call(site, use, serve):
    over = asyncio.Event()

    async def answer(_):
        await over.wait()
        return web.Response()

    host = await serve(answer)
    site.write_bot(tools=[{"use": "fetch_page", "allow": [host], "seconds": 0.2}])
    async with site.open() as moss:
        [result] = await use(moss, fetch(f"http://{host}/"), text=f"Read {host}")
    over.set()
    assert "took over 0.2 seconds" in result


async def test_search_goes_to_the_provider_that_is_set(site, use, serve, monkeypatch, caplog):
    async def answer(request):
        hit = {"title": f"On {request.query['q']}", "url": "https://example.com/bees"}
        if request.path == "/search" and request.query["format"] == "json":
            return web.json_response({"results": [hit | {"content": "They hum."}]})
        if request.path != "/res/v1/web/search":
            raise web.HTTPNotFound
        if request.headers["X-Subscription-Token"] != "right-key-77":
            raise web.HTTPUnauthorized
        found = hit | {"description": "They <strong>hum</strong>."}
        return web.json_response({"web": {"results": [found]}})

    url = f"http://{await serve(answer)}"
    monkeypatch.setenv("SEARXNG_URL", url)
    brave = [
        {"use": "web_search", "prefix": f"{key}_", "brave_key": f"{key}-key-77", "brave_url": url}
        for key in ("right", "wrong")
    ]
    site.write_bot(tools=["web_search", *brave])
    names = ("web_search", "right_web_search", "wrong_web_search")
    async with site.open() as moss:
        *found, refused = await use(moss, *(call(name, query="bees & wasps") for name in names))
    hit = "<result>\nOn bees & wasps\nhttps://example.com/bees\nThey hum.\n</result>"
    assert found == [hit, hit]
    assert "status 401" in refused and "check the key" in caplog.text
