"""The seam between the core and a platform. All of it is public: see docs/adapters.md."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, ClassVar, Protocol

from pydantic import JsonValue

from denizen.config.places import Destination
from denizen.config.section import Section
from denizen.core.base.errors import Refused
from denizen.core.base.files import File
from denizen.core.base.message import Attachment, Audience, Message


@dataclass(frozen=True)
class Receipt:
    """Where a post landed."""

    id: str
    """What `Message.id` would be for this post."""
    details: Mapping[str, JsonValue] = field(default_factory=dict)
    """Any other ids that the adapter needs to continue from the post, or to delete it."""


@dataclass(frozen=True)
class Post:
    """One part of a reply. Attempts differ only in `maybe_sent`, and in refused `files`."""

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
    mention: str | None = None
    """The `user` id of the one person whom this post must notify."""
    files: tuple[File, ...] = ()
    """What `Platform.postable` took. After `Refused`, the post comes again without them."""


@dataclass(frozen=True)
class Place:
    """A destination as it is now. Its fields mean what those of a `Message` said there would."""

    route: Mapping[str, JsonValue]
    audience: Audience
    community: str | None = None
    room: str | None = None


@dataclass(frozen=True)
class Action:
    """A like, a follow or a reaction. Like a post, it comes from the outbox, perhaps twice."""

    key: str
    created: datetime
    name: str
    arguments: Mapping[str, JsonValue]


@dataclass(frozen=True)
class PlatformTurn:
    """What a platform's tool is given as its parameter `turn`."""

    message: Message
    adapter: Any
    """The platform's connected adapter, for reading. It may not be listening."""
    act: Callable[[str, Mapping[str, JsonValue]], None]
    """Have `Adapter.act` called with this name and these arguments once the turn commits."""
    post: Callable[[Mapping[str, JsonValue], str], None]
    """Have this text posted by this route once the turn commits."""
    hears: Callable[[str], bool] = lambda user: True
    """Tell whether the bot's allow and block lists let this `user` id be heard."""


@dataclass(frozen=True)
class PlatformTool:
    """An async typed function, which a bot file turns on by its name. It may raise `ToolError`."""

    function: Callable[..., Awaitable[str]]
    _: KW_ONLY
    public: bool = False
    """What it does can be seen by anyone, so only a public turn on this platform may use it."""
    here: bool = False
    """It acts on the message being answered, so only a turn on this platform may use it."""
    when: Callable[[Message], bool] | None = None
    """Tells whether a turn that answers this message can use it. No other turn is offered it."""


class Host(Protocol):
    """What the core offers one bot's adapter. Each write is on disk when its call returns."""

    @property
    def catch_up_from(self) -> datetime:
        """Return the time of the oldest message that may get a reply.

        It is the first start or the catch-up age, whichever is later.
        """

    async def receive(self, message: Message) -> None:
        """Store a message in the inbox. Call this before acknowledging it.

        Repeats are ignored, except that one first given as context may come again as addressed.
        """

    async def knows(self, message_id: str) -> bool:
        """Tell whether this message came before as an addressed one, or is a post of the bot's."""

    async def edited(self, message_id: str, text: str) -> None:
        """Report a message's new text. An unknown id or an unchanged text is ignored."""

    async def deleted(self, message_id: str) -> None:
        """Report that a message is gone from the platform. An unknown id is ignored."""

    async def thread_deleted(self, thread: str) -> None:
        """Report that a thread, or a room, is gone from the platform with all that was in it."""

    async def reacted(
        self, message_id: str, user: str, emoji: str, *, removed: bool = False, staff: bool = False
    ) -> None:
        """Report a reaction to one of the bot's posts, or its removal. Any other id is ignored.

        `emoji` is the character, or `:name:` for a custom one.
        """

    async def load(self, key: str) -> JsonValue:
        """Return a value that this adapter saved, such as a session or a cursor, or None."""

    async def save(self, key: str, value: JsonValue) -> None:
        """Keep a value across restarts; None removes it. Never save people's text here.

        A key that ends in `:USER` is erased when that person is forgotten.
        """


class Adapter(Protocol):
    """One connection to a platform.

    Any method may raise `OperatorError` or `TryLater`. When `connect` or `listen` does, the core
    closes the adapter, waits with backoff, and makes a new one.

    On several machines every process calls `connect`, and only one calls `listen`, `send`,
    `delete` and `act`. So `connect` must receive nothing, and `working`, `download`, `locate`,
    `past` and the platform's tools must work without `listen`.
    """

    async def connect(self) -> str:
        """Log in, and return the bot's name there. It opens no stream of events."""

    async def listen(self) -> None:
        """Catch up, then pass messages to the host until cancelled. `send` does not wait for it."""

    async def send(self, post: Post) -> Receipt:
        """Post exactly once, however often this is called. May raise `Refused` or `Gone`."""

    async def delete(self, receipt: Receipt) -> None:
        """Remove one of the bot's posts. One that is already gone is no error."""

    async def close(self) -> None:
        """Release every socket and task, even after a `connect` that failed."""

    # The rest are optional: subclass `Adapter` to get these defaults.

    def working(self, route: Mapping[str, JsonValue]) -> AbstractAsyncContextManager[object]:
        """Show that a reply is on its way while the block lasts. It never waits or raises."""
        return nullcontext()

    async def download(self, attachment: Attachment, most_bytes: int) -> bytes:
        """Stop after `most_bytes` + 1. Raises `Refused` or `Gone` if it can never be had."""
        raise Refused("this platform has no attachments")

    async def locate(self, to: Destination) -> Place:
        """Return the place that a destination names. Raise `Refused` if it takes no posts."""
        raise Refused("this platform takes only replies")

    async def act(self, action: Action) -> None:
        """Do an action that a tool asked for. It may raise `Refused` or `Gone`.

        Doing it twice must have the effect of doing it once.
        """
        raise Refused(f"this platform cannot {action.name}")

    def past(self, since: datetime | None) -> AsyncIterator[Message]:
        """Yield the past of the channels that the bot listens to, each conversation in order."""
        raise Refused("this platform has no channels to listen to")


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
        """Tell whether this text, in the platform's markup, is within one post's limit."""
        return True

    def mention(self, user: str) -> str:
        """Return the markup that notifies a person. The core leaves room for it in the post."""
        return ""

    def postable(self, files: Sequence[File]) -> Sequence[File]:
        """Return those of the files that one post can carry. The core names the rest in a line."""
        return ()

    def for_route(self, route: Mapping[str, JsonValue]) -> "Platform":
        """Return the platform as it is on this route, if `fits` and `style` differ by room."""
        return self

    def unseen(self) -> "Platform":
        """Return the settings for a dry run, with which listening leaves no mark."""
        return self

    def room_route(self, route: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
        """Return the route of a post that answers nothing, in the room of this message's route."""
        return dict(route)

    @classmethod
    def tools(cls) -> Sequence[PlatformTool]:
        return ()

    @classmethod
    def example(cls) -> dict[str, str]:
        """Return the keys that `denizen init` writes for this platform."""
        return {}

    @classmethod
    def setup(cls, bot: str, folder: Path, env: Mapping[str, str]) -> str:
        """Write any file that the operator needs for this platform, and return the next steps."""
        return ""


def installed_platforms() -> dict[str, type[Platform]]:
    return {point.name: point.load() for point in entry_points(group="denizen.platforms")}
