"""Finding an account's server. DNS and the well-known addresses are served on loopback."""

import asyncio

import dns.asyncresolver
import dns.message
import dns.rrset
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from denizen.adapters.bluesky import client, identity
from denizen.core.base.errors import OperatorError, TryLater
from tests.adapters.bluesky.kit import connected, hear
from tests.adapters.kit import reply


class Names(asyncio.DatagramProtocol):
    def __init__(self):
        self.txt, self.pages = {}, {}

    def connection_made(self, transport):
        self._transport = transport

    def datagram_received(self, data, address):
        answer = dns.message.make_response(query := dns.message.from_wire(data))
        name = query.question[0].name
        if did := self.txt.get(name.to_text(omit_final_dot=True).removeprefix("_atproto.")):
            answer.answer.append(dns.rrset.from_text(name, 60, "IN", "TXT", f'"did={did}"'))
        self._transport.sendto(answer.to_wire(), address)

    async def page(self, request):
        found = self.pages.get(request.path[1:])
        if isinstance(found, dict):
            return web.json_response(found)
        return web.Response(text=found, status=200 if found else 404)


@pytest.fixture
async def names(monkeypatch):
    loop, app = asyncio.get_running_loop(), web.Application()
    udp, names = await loop.create_datagram_endpoint(Names, local_addr=("127.0.0.1", 0))
    resolver = dns.asyncresolver.Resolver(configure=False)
    resolver.port = udp.get_extra_info("sockname")[1]
    resolver.nameservers = ["127.0.0.1"]
    monkeypatch.setattr(dns.asyncresolver, "default_resolver", resolver)
    app.router.add_get("/{path:.*}", names.page)
    async with TestServer(app, host="127.0.0.1") as server:
        names.url = f"http://127.0.0.1:{server.port}"
        monkeypatch.setattr(identity, "WELL_KNOWN", names.url + "/{host}/{name}")
        yield names
    udp.close()


async def test_an_account_on_a_pds_with_no_appview_is_found_and_answers(
    stage, host, ada, names, monkeypatch
):
    monkeypatch.setattr(client, "BLUESKY_APPVIEW", stage.network.appview_did)
    own = await stage.person_elsewhere("wren")
    made = await own.procedure("com.atproto.server.createAppPassword", name="denizen")
    names.txt[own.handle] = own.did
    settings = {"handle": own.handle, "password": made["password"], "dms": False}
    settings |= {"plc_directory": stage.network.plc, "poll_seconds": 0.25}
    async with connected(settings, host) as bot:
        message = await hear(bot, host, (await ada.post("hello", to=own))["uri"])
    names.txt.clear()  # a saved session needs no look-up
    async with connected(settings, host) as restarted:
        await restarted.send(reply(message))
    assert [post["value"]["text"] for post in await own.posts()] == ["Hello."]


async def test_a_server_with_an_appview_of_its_own_keeps_it(stage, host, monkeypatch):
    monkeypatch.setattr(client, "BLUESKY_APPVIEW", stage.chat.did)  # which is no AppView
    async with connected(stage.settings | {"appview": None}, host) as bot:
        assert (await hear(bot, host, await stage.mention("ada", "hello"))).addressed


def document(server, handle="wren.test"):
    service = {"id": "#atproto_pds", "serviceEndpoint": server}
    return {"alsoKnownAs": [f"at://{handle}"], "service": [service]}


@pytest.mark.parametrize(
    ("did", "page", "server", "expected"),
    [
        ("did:plc:a", "did:plc:a", "https://pds.test/", "https://pds.test"),
        ("did:web:a.test", "a.test/did.json", "https://pds.test", "https://pds.test"),
        ("did:plc:a", "did:plc:a", "https://x.us-east.host.bsky.network", "https://bsky.social"),
    ],
)
async def test_a_handle_is_also_found_over_http(names, did, page, server, expected):
    names.pages = {"wren.test/atproto-did": f"{did}\n", page: document(server)}
    for given in ("Wren.test", did):
        assert await identity.server_of(given, names.url) == expected


@pytest.mark.parametrize(
    ("handle", "found", "kind", "problem"),
    [
        ("wren", None, OperatorError, "not a whole handle"),
        ("wren@example.test", None, OperatorError, "not a whole handle"),
        ("nobody.test", None, TryLater, "cannot find the server"),
        ("wren.test", None, TryLater, "cannot find the server"),
        ("wren.test", document("https://pds.test", "other.test"), OperatorError, "another handle"),
        ("wren.test", document("http://pds.test"), OperatorError, "no https server"),
    ],
)
async def test_a_doubtful_handle_yields_no_server(names, handle, found, kind, problem):
    names.txt["wren.test"], names.pages["did:plc:a"] = "did:plc:a", found
    with pytest.raises(kind, match=f"{problem}.*platforms.bluesky.handle"):
        await identity.server_of(handle, names.url)
