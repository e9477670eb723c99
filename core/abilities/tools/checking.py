"""What `denizen check --online` tries of a bot's tools."""

from collections.abc import Awaitable, Iterator

from denizen.config.lost_text import KeyPath
from denizen.config.tools import ToolSettings
from denizen.core.abilities.tools.mcp_server import McpServer
from denizen.core.abilities.tools.settings import every_entry
from denizen.core.abilities.tools.toolbox import usable_tools
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot


def server_trials(bot: Bot) -> Iterator[tuple[str, Awaitable[str]]]:
    """Yield a label and a trial for each MCP server. A trial raises if the server is unusable."""
    for at, entry in every_entry(bot.file):
        if entry.mcp:
            yield ".".join(map(str, at)), _try_server(bot, entry, at)


async def _try_server(bot: Bot, entry: ToolSettings, at: KeyPath) -> str:
    assert entry.mcp
    server, problems = McpServer(entry.mcp, bot.config.folder), list[str]()
    try:
        listed = await server.first_tools()
    finally:
        await server.close()
    room = bot.settings.rooms[int(at[1])] if at[0] == "rooms" else None
    window = bot.model_with(bot.file.models_in(room).reply).window
    tools = usable_tools(entry, listed, window, problems.append)
    if problems:
        raise OperatorError("; ".join(problems))
    return f"{server.name} has {', '.join(tool.name for tool in tools)}"
