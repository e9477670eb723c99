"""Tools that a bot file can turn on by name."""

import re

from denizen.core.base.errors import ToolError
from denizen.core.platform.interface import PlatformTurn

WORKING = "hourglass_flowing_sand"
"""The reaction that shows that a reply is on its way."""


async def slack_react(name: str, turn: PlatformTurn) -> str:
    """React to the message that you are answering. Give the emoji's Slack name, such as tada."""
    name, route = name.strip().strip(":").lower(), turn.message.route
    if not re.fullmatch(r"[a-z0-9_+'-]{1,100}(::skin-tone-[2-6])?", name):
        raise ToolError("name must be an emoji's name, such as thumbsup, and not the emoji itself.")
    if name == WORKING:
        raise ToolError("that one shows that you are working; choose another.")
    if not route.get("ts"):
        raise ToolError("there is no message to react to.")
    turn.act("react", {"channel": route["channel"], "timestamp": route["ts"], "name": name})
    return f"You will react with :{name}:."
