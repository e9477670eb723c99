"""What servers that are not built on the Python SDK may answer, written out by hand."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from denizen.config.tools import McpSettings
from denizen.core.abilities.tools.checking import server_trials
from denizen.core.abilities.tools.mcp_server import McpServer
from denizen.core.abilities.tools.outside import Interrupted
from denizen.core.base.errors import OperatorError, ToolError
from tests.support import eventually

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "plain", "version": "1"},
}


def page(name, cursor=None, **properties):
    tool = {"name": name, "inputSchema": {"type": "object", "properties": properties}}
    return {"tools": [tool]} | ({} if cursor is None else {"nextCursor": cursor})


@asynccontextmanager
async def connected(pages, called=None, status=None):
    """`pages` is keyed by cursor. `called` is a result, or a whole HTTP response."""

    async def answer(request):
        asked = await request.json()
        if status or "id" not in asked:
            return web.Response(status=status or 202)
        listed = pages[asked.get("params", {}).get("cursor")]
        result = {"initialize": HELLO, "tools/list": listed, "tools/call": called}.get(
            asked["method"]
        )
        if isinstance(result, web.Response):
            return result
        said = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        return web.json_response({"jsonrpc": "2.0", "id": asked["id"], **said})

    app = web.Application()
    app.router.add_post("/", answer)
    async with TestServer(app, host="127.0.0.1") as http:
        server = McpServer(McpSettings(url=f"http://127.0.0.1:{http.port}/"), Path())
        try:
            yield None if status else await eventually(server.tools) and await server.tools()
        finally:
            await server.close()


async def test_every_page_is_read_once_whatever_its_cursor():
    async with connected({None: page("a", ""), "": page("b", "2"), "2": page("c", "")}) as tools:
        assert [tool.name for tool in tools] == ["a", "b", "c"]


@pytest.mark.parametrize("word", [{"pattern": r"^\p{L}+$"}, {"$ref": "#/$defs/absent"}])
async def test_a_schema_that_python_cannot_read_is_left_to_the_server(word):
    async with connected({None: page("a", word=word)}) as (tool,):
        assert await tool.check({"word": "é"}) == {"word": "é"}


async def test_each_kind_of_content_is_shown_or_named():
    content = [
        {"type": "text", "text": "words"},
        {"type": "image", "data": "AA==", "mimeType": "image/png"},
        {
            "type": "image",
            "data": "AA==",
            "mimeType": "image/png",
            "annotations": {"audience": ["assistant"]},
        },
        {"type": "resource", "resource": {"uri": "file:///a%20b.pdf", "blob": "AQ=="}},
        {"type": "resource_link", "name": "n", "uri": "notes://1"},
        {"type": "resource", "resource": {"uri": "notes://2", "text": "a note"}},
    ]
    async with connected({None: page("a")}, {"content": content}) as (tool,):
        shown = await tool.run({}, None)
    assert shown.text == "words\n[image not shown]\n[resource_link notes://1]\na note"
    assert [(f.name, f.data) for f in shown.files] == [("a-2.png", b"\0"), ("a b.pdf", b"\1")]


@pytest.mark.parametrize(
    "response",
    [{"status": 504}, {"text": "<html>"}, {"text": '{"cut', "content_type": "application/json"}],
)
async def test_a_call_whose_answer_is_lost_may_have_taken_effect(response):
    async with connected({None: page("a")}, web.Response(**response)) as (tool,):
        with pytest.raises(Interrupted):
            await tool.run({}, None)


async def test_a_call_that_the_server_refuses_has_not():
    async with connected({None: page("a")}) as (tool,):
        with pytest.raises(ToolError, match="unknown") as raised:
            await tool.run({}, None)
    assert not isinstance(raised.value, Interrupted)


@pytest.mark.parametrize(("status", "fix"), [(401, "check its headers"), (405, "SSE transport")])
async def test_a_server_that_refuses_us_is_logged_with_the_fix(caplog, status, fix):
    async with connected({}, status=status):
        await eventually(lambda: "is down" in caplog.text)
    assert f"status {status}" in caplog.text and fix in caplog.text


async def test_the_online_check_says_why_a_server_or_a_tool_cannot_be_used(site):
    listed = {"tools": [page("fine", ids={"type": "array"})["tools"][0]]}
    listed["tools"] += page("clash", **{"a[": {}, "a]": {}})["tools"]

    async def answer(request):
        asked = await request.json()
        if request.path == "/locked" or "id" not in asked:
            return web.Response(status=401 if request.path == "/locked" else 202)
        result = {"initialize": HELLO, "tools/list": listed}.get(asked["method"])
        said = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        return web.json_response({"jsonrpc": "2.0", "id": asked["id"], **said})

    app = web.Application()
    app.router.add_post("/{path}", answer)
    async with TestServer(app, host="127.0.0.1") as http:
        entries = [("open", "fine"), ("open", "clash"), ("locked", "other")]
        url = f"http://127.0.0.1:{http.port}"
        site.write_bot(tools=[{"mcp": {"url": f"{url}/{p}"}, "only": [n]} for p, n in entries])
        async with site.open() as moss:
            fine, clash, locked = (trial for _, trial in server_trials(moss.bot))
            assert (await fine).endswith("has fine")
            with pytest.raises(OperatorError, match="'clash' of the MCP server is left out"):
                await clash
            with pytest.raises(OperatorError, match="status 401, so check its headers"):
                await locked


@pytest.mark.parametrize("schema", [{}, {"anyOf": [{"type": "object"}]}, {"properties": {"x": 1}}])
async def test_one_malformed_schema_does_not_cost_the_servers_other_tools(schema):
    listed = {"tools": [{"name": "odd", "inputSchema": schema}, *page("fine")["tools"]]}
    async with asyncio.timeout(25), connected({None: listed}) as tools:
        assert "fine" in [tool.name for tool in tools]
