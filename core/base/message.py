"""The one message type that every platform's events become."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

Audience = Literal["public", "community", "restricted", "private"]
NOBODY = "(nobody)"
"""The `user` of an event that is about no person."""


def storable(text: str) -> str:
    """Drop what databases and JSON APIs refuse: NUL, and halves of surrogate pairs."""
    text = text.replace("\0", "")
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def in_utc(time: datetime) -> datetime:
    """Convert a time to UTC. One with no zone is taken to be in UTC already."""
    try:
        return time.replace(tzinfo=UTC) if time.tzinfo is None else time.astimezone(UTC)
    except OverflowError:
        raise ValueError("the time is out of range") from None


Text = Annotated[str, BeforeValidator(lambda v: storable(v) if isinstance(v, str) else v)]
Id = Annotated[Text, Field(min_length=1)]


class Reading(BaseModel):
    """What the core made of an attachment."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    text: Text = ""
    image: str | None = None
    """A data URL."""
    problem: str = ""
    """Why it was not read, as a clause."""


class Attachment(BaseModel):
    """A file that came with a message. It is fetched only when a turn reads it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Text = ""
    media_type: Text = ""
    size: int | None = None
    description: Text = ""
    """Alt text, or the platform's own transcript of a voice note."""
    source: dict[str, JsonValue] = Field(default_factory=dict)
    """What `Adapter.download` needs."""
    message_id: Text | None = None
    """Set if it came with an earlier message that this one refers to, and whose file it stays."""
    reading: Reading | None = None
    """Adapters leave this unset."""

    @property
    def as_text(self) -> str:
        """Return how it stands in its message's text, where another message's file has no place."""
        if self.message_id:
            return ""
        name = " ".join(self.name.split())[:100] or self.media_type[:100] or "a file"
        reading = self.reading or Reading()
        problem = f", which could not be read: {reading.problem}" if reading.problem else ""
        parts = [f"[Attached: {name}{problem}]", self.description[:10_000], reading.text]
        return "\n".join(filter(None, parts))


class Trigger(BaseModel):
    """What began a turn that nobody typed for."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: str
    """`event`, `schedule`, `reminder`, or another bot's `question` or `answer`."""
    name: str = ""
    sender: str = ""
    depth: int = 0
    origin: int
    """The job with which its chain began."""
    posts: bool = False
    entries: tuple[int, ...] = ()
    """Those that held its text."""

    @property
    def label(self) -> str:
        return " ".join(filter(None, [self.kind, self.name, self.sender and f"from {self.sender}"]))


class Message(BaseModel):
    """Something a person said, in the core's own terms."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    id: Id
    """Unique on its platform, so that a second delivery is harmless."""
    platform: Id
    user: Id
    """The platform's stable id for the author; never a handle or a display name."""
    text: Text
    name: Text = ""
    community: Text | None = None
    """The server or workspace. None for a room that outsiders can read."""
    room: Text | None = None
    """The place that has one set of readers: a channel, a private thread, a DM."""
    room_name: Text | None = None
    """What people call the room, such as `help`."""
    parent_room: Text | None = None
    """The room that this one was opened in, as a private thread is: its settings hold here."""
    thread: Text | None = None
    """A conversation inside the room that has the room's readers."""
    audience: Audience = "private"
    time: Annotated[datetime, AfterValidator(in_utc)] = Field(
        default_factory=lambda: datetime.now(UTC)
    )
    addressed: bool = True
    """False for context, such as the thread above: it joins the history and gets no reply."""
    overheard: bool = False
    """Not addressed, but said in a channel that the bot listens to: it may answer."""
    staff: bool = False
    """The author is one of the community's team, as the platform's settings name them."""
    attachments: tuple[Attachment, ...] = ()
    link: Text | None = None
    """A web address at which a person can open this message."""
    author: Literal["person", "bot", "self", "event"] = "person"
    """`bot` is another bot that the platform flags as one; `self` is this bot's own account."""
    trigger: Trigger | None = None
    """Set by the core, with the author `event`. `user` is then the person that it is about."""
    refers_to: tuple[Text, ...] = ()
    """Ids of the messages that this one replies to or quotes."""
    mentions: tuple[Text, ...] = ()
    """The `user` ids of the people whom the text mentions."""
    member_of: tuple[Text, ...] | None = None
    """Every community that the author is in now, if known. It replaces the last list."""
    timezone: Text | None = None
    """The author's IANA time zone, if the platform tells it."""
    route: dict[str, JsonValue] = Field(default_factory=dict)
    """The ids that the adapter needs to answer this message. It comes back in `Post.route`."""

    @property
    def account(self) -> str:
        return f"{self.platform}:{self.user}"

    @property
    def person(self) -> str | None:
        return None if self.user == NOBODY else self.account

    @property
    def full_text(self) -> str:
        """Return the text, followed by what is known of each attachment."""
        return "\n".join(filter(None, [self.text, *(file.as_text for file in self.attachments)]))
