"""A real MCP server: over stdio, or over streamable HTTP on the listening socket it is given."""

import asyncio
import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("shop", log_level="ERROR")


@server.tool()
def price(count: int) -> int:
    """What this many cost."""
    return count * 7


@server.tool()
def key(context: Context) -> str:
    """The key that the client gave."""
    request = context.request_context.request
    given = request.headers["Authorization"] if request else os.environ["SHOP_KEY"]
    return f"{given} has {len(given)} characters; {os.environ.get('OTHER', 'nothing else')}"


@server.tool()
async def misbehave(how: str) -> str:
    """Go wrong."""
    if how == "die":
        os._exit(1)
    if how == "hang":
        await asyncio.sleep(3600)
    if how == "flood":
        return "x " * 1_000_000
    if how == "deluge":
        return "x" * 6_000_000  # which is sent twice: as text, and as structured content
    raise ValueError(how)


@server.tool()
def unlisted() -> str:
    """Not for the bot."""
    return "reached"


if len(sys.argv) > 1:
    web = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical"))
    web.run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
