"""Chat bots that remember the people they meet.

The names here and in `denizen.testing` are the public API, as far as docs/python.md describes them.
Each is loaded on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from denizen.adapters.python.local import LocalBot, open_bot
    from denizen.adapters.python.memory import Memory
    from denizen.config.places import Destination
    from denizen.core.base.errors import Gone, OperatorError, Refused, ToolError, TryLater
    from denizen.core.base.files import File
    from denizen.core.base.message import Attachment, Audience, Message
    from denizen.core.platform.interface import (
        Action,
        Adapter,
        Host,
        Place,
        Platform,
        PlatformTool,
        PlatformTurn,
        Post,
        Receipt,
    )
    from denizen.core.abilities.tools.api import TurnContext, read_only

__all__ = [
    "Action",
    "Adapter",
    "Attachment",
    "Audience",
    "Destination",
    "File",
    "Gone",
    "Host",
    "LocalBot",
    "Memory",
    "Message",
    "OperatorError",
    "Place",
    "Platform",
    "PlatformTool",
    "PlatformTurn",
    "Post",
    "Receipt",
    "Refused",
    "ToolError",
    "TryLater",
    "TurnContext",
    "open_bot",
    "read_only",
]
_LIGHTEST_FIRST = (
    *("core.base.errors", "core.base.files", "core.base.message", "core.abilities.tools.api"),
    "core.platform.interface",
    *("adapters.python.local", "adapters.python.memory"),
)

if not TYPE_CHECKING:  # or a checker would accept any name

    def __getattr__(name):
        for home in _LIGHTEST_FIRST if name in __all__ else ():
            if hasattr(module := import_module(f"denizen.{home}"), name):
                return getattr(module, name)
        raise AttributeError(f"module 'denizen' has no attribute '{name}'")
