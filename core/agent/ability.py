"""The one way in which anything beyond memory joins a turn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import Tool
from denizen.core.bot import Bot


@dataclass(frozen=True)
class Offer:
    """What an ability adds to one turn. Its text is escaped already, and is bounded."""

    tools: Sequence[Tool] = ()
    steady: str = ""
    """Joins the instructions, so it should seldom change."""
    changing: str = ""
    """Goes beside the new message."""
    review: Callable[[str], str] | None = None
    """Takes the model's last text, and gives what to post. A `ToolError` has it try again."""

    def __add__(self, other: "Offer") -> "Offer":
        return Offer(
            [*self.tools, *other.tools],
            "\n\n".join(filter(None, [self.steady, other.steady])),
            "\n".join(filter(None, [self.changing, other.changing])),
            self.review or other.review,
        )


class Ability:
    """A feature of one bot. `bot.settings` change when its file is reloaded, so read them anew."""

    def __init__(self, bot: Bot) -> None:
        self.bot = bot

    async def offer(self, turn: TurnState) -> Offer:
        return Offer()

    async def tend(self) -> None:
        """Do periodic work, every few seconds while a worker runs, and never twice at once."""

    async def close(self) -> None:
        """Release every process and socket."""
