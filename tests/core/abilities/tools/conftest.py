from textwrap import dedent

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

MAIL = '''
from pathlib import Path

def send_mail(to: str, body: str = "hello") -> str:
    """Send a letter."""
    with Path("sent.txt").open("a") as sent:
        sent.write(f"{to}: {body}\\n")
    return f"Receipt {len(Path('sent.txt').read_text().splitlines())} for {to}"
'''


@pytest.fixture
def give(site):
    """Write a tool file, and a bot that names it: on the terms given, or as a plain path."""

    def write(source, bot=None, **terms):
        path = site.folder / "tools/mine.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(dedent(source).lstrip("\n"))
        entry = {"use": "tools/mine.py", **terms} if terms else "tools/mine.py"
        site.write_bot(tools=[entry], **(bot or {}))
        return path

    return write


@pytest.fixture
def sent(site):
    """What `MAIL` has done to the world."""
    path = site.folder / "sent.txt"
    return lambda: path.read_text().splitlines() if path.exists() else []


@pytest.fixture
def use(model):
    """Have the model make these calls, a step each, and return what it was told."""

    async def play(talk, *calls, text="please", **fields):
        model.script(*calls, "Done.")
        assert await talk.say(text, **fields) == "Done."
        return model.last.results

    return play


@pytest.fixture
async def serve():
    """Start a loopback web server with one handler for every path."""
    servers = []

    async def start(handler):
        app = web.Application()
        app.router.add_get("/{path:.*}", handler)
        servers.append(server := TestServer(app, host="127.0.0.1"))
        await server.start_server()
        return f"127.0.0.1:{server.port}"

    yield start
    for server in servers:
        await server.close()
