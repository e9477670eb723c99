"""The seam between the core and a platform. Our adapters use nothing that a stranger's cannot."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from importlib.metadata import entry_points
from pathlib import Path
from typing import ClassVar, Protocol

from pydantic import JsonValue

from denizen.config.section import Section
from denizen.core.message import Message


@dataclass(frozen=True)
class Receipt:
    """Where a post landed."""

    id: str
    """What `Message.id` would be for this post."""
    details: Mapping[str, JsonValue] = field(default_factory=dict)
    """Any other ids that the adapter needs to continue from the post, or to delete it."""


@dataclass(frozen=True)
class Post:
    """One part of a reply. Only `maybe_sent` differs from one attempt to the next."""

    key: str
    """24 random hex digits, for the platform's idempotency key."""
    created: datetime
    text: str
    """Markdown that passed `Platform.fits`."""
    route: Mapping[str, JsonValue]
    """The `route` of the message being answered."""
    previous: Receipt | None = None
    """The part before this one, in a reply of several."""
    maybe_sent: bool = False
    """An earlier attempt may have reached the platform: look before sending again."""


class Host(Protocol):
    """What the core offers one bot's adapter. Each write is on disk when its call returns."""

    @property
    def catch_up_from(self) -> datetime:
        """Older messages get no reply: they predate the first start, or the catch-up age."""

    async def receive(self, message: Message) -> None:
        """Store a message in the inbox. Call this before acknowledging it.

        Repeats are ignored, except that one first given as context may come again as addressed.
        """

    async def knows(self, message_id: str) -> bool:
        """Whether this message came before as an addressed one, or is a post of the bot's."""

    async def edited(self, message_id: str, text: str) -> None:
        """Report a message's new text. An unknown id or an unchanged text is ignored."""

    async def deleted(self, message_id: str) -> None:
        """Report that a message is gone from the platform. An unknown id is ignored."""

    async def load(self, key: str) -> JsonValue:
        """A value that this adapter saved, such as a session or a cursor; None if there is none."""

    async def save(self, key: str, value: JsonValue) -> None:
        """Keep a value across restarts; None removes it. Never save people's text here."""


class Adapter(Protocol):
    """One connection to a platform.

    Any method may raise `OperatorError` or `TryLater`. When `connect` or `listen` does, the core
    closes the adapter, waits with backoff, and makes a new one.
    """

    async def connect(self) -> str:
        """Log in, and return the bot's name there. Receives nothing: `check --online` calls it."""

    async def listen(self) -> None:
        """Catch up, then pass messages to the host until cancelled. `send` works until `close`."""

    async def send(self, post: Post) -> Receipt:
        """Post exactly once, however often this is called. May raise `Refused` or `Gone`."""

    async def delete(self, receipt: Receipt) -> None:
        """Remove one of the bot's posts. One that is already gone is no error."""

    async def close(self) -> None:
        """Release every socket and task, even after a `connect` that failed."""


class Platform(Section):
    """A platform's keys in a bot file, and what its surface can do.

    A subclass is found by its entry point in the group `denizen.platforms`. Its module should
    import no SDK, so that commands that never connect stay quick.
    """

    style: ClassVar[str] = ""
    """A sentence or two that tell the model how to write here."""

    @abstractmethod
    def adapter(self, host: Host) -> Adapter:
        """Make an adapter that is not yet connected."""

    def fits(self, markdown: str) -> bool:
        """Whether this text is within one post's limit, once it is in the platform's markup."""
        return True

    def room_route(self, route: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
        """The route of a post that answers nothing, in the room of the message with this route."""
        return dict(route)

    @classmethod
    def example(cls) -> dict[str, str]:
        """The keys that `denizen init` writes for this platform."""
        return {}

    @classmethod
    def setup(cls, bot: str, folder: Path, env: Mapping[str, str]) -> str:
        """Write any file that the operator needs for this platform, and return the next steps."""
        return ""


def installed_platforms() -> dict[str, type[Platform]]:
    return {point.name: point.load() for point in entry_points(group="denizen.platforms")}
