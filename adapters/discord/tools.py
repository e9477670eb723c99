"""Tools that a bot file can turn on by name."""

import unicodedata

from denizen.core.base.errors import ToolError
from denizen.core.platform.interface import PlatformTurn

_LONGEST_EMOJI = 12


async def discord_react(emoji: str, turn: PlatformTurn) -> str:
    """React to the message that you are answering with one emoji, such as 👍."""
    emoji, route = emoji.strip(), turn.message.route
    has_words = any(char.isspace() or (char.isascii() and char.isalpha()) for char in emoji)
    pictured = any(unicodedata.category(char) in ("So", "Cn") or char == "\ufe0f" for char in emoji)
    if has_words or not pictured or len(emoji) > _LONGEST_EMOJI:
        raise ToolError("emoji must be one emoji character, such as 👍, and not its name.")
    if not route.get("message"):
        raise ToolError("there is no message to react to.")
    turn.act("react", {"channel": route["channel"], "message": route["message"], "emoji": emoji})
    return f"You will react with {emoji}."
