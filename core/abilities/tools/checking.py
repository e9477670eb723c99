"""What `denizen check --online` tries of a bot's tools."""

from collections.abc import Awaitable, Iterator

from denizen.config.tools import ToolSettings
from denizen.core.abilities.tools.mcp_server import McpServer
from denizen.core.abilities.tools.settings import entries_of
from denizen.core.abilities.tools.toolbox import usable_tools
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot


def server_trials(bot: Bot) -> Iterator[tuple[str, Awaitable[str]]]:
    """Yield a label and a trial for each MCP server. A trial raises if the server is unusable."""
    for index, entry in enumerate(entries_of(bot.file)):
        if entry.mcp:
            yield f"tools.{index}", _try_server(bot, entry)


async def _try_server(bot: Bot, entry: ToolSettings) -> str:
    assert entry.mcp
    server, problems = McpServer(entry.mcp, bot.config.folder), list[str]()
    try:
        listed = await server.first_tools()
    finally:
        await server.close()
    tools = usable_tools(entry, listed, bot.model.window, problems.append)
    if problems:
        raise OperatorError("; ".join(problems))
    return f"{server.name} has {', '.join(tool.name for tool in tools)}"
