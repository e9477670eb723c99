"""What the author of a Python tool may import, as `from denizen import ...`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from denizen.core.base.message import Audience

F = TypeVar("F", bound=Callable[..., Any])
READ_ONLY = "__denizen_read_only__"


@dataclass(frozen=True)
class TurnContext:
    """Who a tool is called for, and where. The model neither sees nor chooses it.

    A tool gets it by declaring a parameter of this type.
    """

    bot: str
    platform: str
    person: str
    """The speaker's account, as `PLATFORM:ID`."""
    name: str
    """The speaker's display name, which anyone can copy."""
    is_owner: bool
    audience: Audience
    """Who can read the reply."""
    community: str | None
    room: str | None
    thread: str | None
    message_id: str


def read_only(function: F) -> F:
    """Mark a tool as changing nothing outside, so that a retry or a dry run may call it."""
    setattr(function, READ_ONLY, True)
    return function
