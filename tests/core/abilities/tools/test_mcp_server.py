import asyncio
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.site import clean_env
from tests.standins.model import call
from tests.support import eventually

SHOP = [sys.executable, "-P", str(Path(__file__).with_name("shop_server.py"))]
KEY = "shop-key-5512"
DIE, DELUGE = call("misbehave", how="die"), call("misbehave", how="deluge")


def give_server(site, **mcp):
    entries = [{"only": ["price", "key", "misbehave"]}, {"only": ["misbehave"], "prefix": "brief_"}]
    entries[1]["seconds"] = 0.5
    site.write_bot(tools=[{"mcp": mcp, **entry} for entry in entries])


@contextmanager
def http_shop(port=0):
    with socket.create_server(("127.0.0.1", port)) as listener:
        port, fd = listener.getsockname()[1], listener.fileno()
        process = subprocess.Popen([*SHOP, str(fd)], pass_fds=[fd], env=clean_env())
    try:
        yield port
    finally:
        process.kill()
        process.wait()


async def until_offered(moss, model, offered=True):
    async def probe():
        await asyncio.sleep(1)  # a turn costs CPU that the starting server needs
        assert await moss.say("hello") == "Noted."
        return ("price" in model.last.tools) == offered

    await eventually(probe, timeout=400)


async def works_and_survives(moss, model, use, *last):
    await until_offered(moss, model)
    results = await use(
        moss,
        call("price", count="many"),
        call("unlisted"),
        call("key"),
        call("misbehave", how="raise"),
        call("misbehave", how="flood"),
        call("brief_misbehave", how="hang"),
        call("price", count=6),
        *last,
    )
    expected = [
        *("count: 'many' is not of type", "there is no tool", "[secret] has", "Error: "),
        *("of 200000", "took over 0.5 seconds", ">42<"),
        *["outcome is unknown"] * len(last),
    ]
    for result, words in zip(results, expected, strict=True):
        assert words in result
    return results[2]


async def test_a_server_over_stdio_is_restarted(site, model, use, monkeypatch):
    monkeypatch.setenv("OTHER", "inherited")
    give_server(site, command=SHOP, env={"SHOP_KEY": KEY})
    async with site.open() as moss:
        assert "13 characters; nothing else" in await works_and_survives(moss, model, use, DIE)
        await until_offered(moss, model)
        price, deluge = await use(moss, call("price", count=1), DELUGE)
    assert price == "<result>7</result>" and "sent too much" in deluge


async def test_a_server_over_http_is_found_again(site, model, use):
    with http_shop() as port:
        headers = {"Authorization": f"Bearer {KEY}"}
        give_server(site, url=f"http://127.0.0.1:{port}/mcp", headers=headers)
        async with site.open() as moss:
            assert "20 characters" in await works_and_survives(moss, model, use, DELUGE, DIE)
            await until_offered(moss, model, offered=False)
            with http_shop(port):
                await until_offered(moss, model)
                assert await use(moss, call("price", count=1)) == ["<result>7</result>"]


async def test_a_server_that_cannot_start_is_retried_and_costs_no_turn(site, model, caplog):
    starts = site.folder / "starts"
    give_server(site, command=["sh", "-c", "echo >> starts; echo no licence >&2; sleep 0.5"])
    async with site.open() as moss:
        assert await moss.say("hello") == "Noted."
        await eventually(lambda: starts.exists() and len(starts.read_text()) >= 2)
    assert "price" not in model.last.tools
    assert "it last said: no licence" in caplog.text
