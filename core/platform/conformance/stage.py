"""What an adapter's author supplies."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from denizen.config.places import Destination
from denizen.core.platform.interface import Platform


class Stage(ABC):
    """The other side of a platform: a stand-in server, or a real one that you own."""

    name: str
    """The name of the platform's entry point."""
    platform: Platform
    """Settings that reach this stage."""
    wrong_platform: Platform
    """The same, with a login that fails."""
    destination: Destination | None = None
    """One that `locate` can find."""
    patience: float = 60
    """The seconds to wait for anything."""

    @abstractmethod
    async def say(self, person: str, text: str) -> str:
        """Address the bot, which may be offline, always in one conversation. Returns the id."""

    @abstractmethod
    async def posts(self) -> Mapping[str, str]:
        """Return the text of each of the bot's posts by its id, oldest first."""

    async def files(self) -> Sequence[bytes] | None:
        """Return the contents of each file that the bot has posted. None skips that check."""
        return None

    async def notified(self) -> Sequence[str] | None:
        """Return the `user` id of each person whom a post mentioned. None skips that check."""
        return None

    async def lose_next_answer(self) -> None:
        """Let the next post land, and cut off the answer to it. By default nothing is lost."""
        return
