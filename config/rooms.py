"""The keys that say how rooms differ, and how a bot listens, alerts and reads attachments."""

from typing import Annotated

from pydantic import AfterValidator, Field

from denizen.config.models import ModelOrName
from denizen.config.places import CommunityKey, Destination, RoomKey
from denizen.config.section import Section, repeated, short_for
from denizen.config.speech import TranscriberOrName, TranscriberSettings
from denizen.config.tools import ToolKeys


class Instructions(Section):
    reply: str = ""
    """How to answer: length, tone, format, what to do when unsure. Bare text means this key."""
    learning: str = ""
    """What is worth a note, and what must never be noted."""


InstructionsOrText = Annotated[Instructions, short_for("reply", Instructions)]


class RoomSettings(ToolKeys):
    room: RoomKey
    """The room, as `PLATFORM:ID`. Its threads follow it."""
    instructions: InstructionsOrText = Instructions()
    """Added after the bot's own instructions."""
    model: ModelOrName | None = None
    """The model that answers here. It also listens and learns here. By default the bot's."""
    sleep_model: ModelOrName | None = None
    """Another model for this room's listening, learning, summaries and digests."""
    vision: bool | None = None
    """Whether the room's own model can see images. By default what litellm knows of it."""
    without_tools: list[str] = Field(default_factory=list)
    """Names of tools that are not offered here. `*` stands for any text."""


def _distinct(rooms: list[RoomSettings]) -> list[RoomSettings]:
    if room := repeated(one.room for one in rooms):
        raise ValueError(f"{room} is named twice; join the two entries")
    return rooms


class ListeningSettings(Section):
    model: ModelOrName | None = None
    """A cheap model that decides whether to speak unasked. By default `sleep.model`."""
    instructions: str = Field(
        default="Speak when someone asks for help or reports a problem.", max_length=4000
    )
    """When the bot should speak in a channel that it listens to."""


class AlertSettings(Section):
    to: Destination
    """Where alerts go. Naming it is your consent to carry public and community text there."""
    when: str = Field(default="Someone hits a problem that the team must fix.", max_length=4000)
    """What deserves an alert."""
    incident_hours: float = Field(default=24, gt=0, le=24 * 365)
    """An incident that nobody has reported for this long is over, and may be alerted again."""
    per_hour: int = Field(default=10, ge=1)
    """The most alerts in an hour."""


class StaffRoom(Section):
    room: RoomKey
    """The team's channel, as `PLATFORM:ID`. It must not be public, or shared with outsiders."""
    reads: list[CommunityKey] = Field(min_length=1)
    """The servers or workspaces whose open channels a turn there may read."""


class AttachmentSettings(Section):
    megabytes: float = Field(default=20, gt=0, le=200)
    """A larger file is named as too large, and is not read."""
    files: int = Field(default=5, ge=0, le=20)
    """The most files that are read from one message."""
    characters: int = Field(default=40_000, ge=100)
    """The most text that is kept from one file."""
    vision: bool | None = None
    """Whether the bot's model can see images. By default what litellm knows of it."""
    transcriber: TranscriberOrName = TranscriberSettings()
    """The model that turns voice notes into text."""


class RoomKeys(Section):
    rooms: Annotated[list[RoomSettings], AfterValidator(_distinct)] = Field(default_factory=list)
    """Rooms that have their own instructions, model or tools."""
    batching: bool = True
    """Give one answer to all of a person's waiting messages. With `false`, each gets its own."""
    attachments: AttachmentSettings = AttachmentSettings()
    """How images, documents and voice notes are read."""
    listening: ListeningSettings = ListeningSettings()
    """When the bot speaks unasked, in the channels under a platform's `listen`."""
    alerts: AlertSettings | None = None
    """Let the bot alert your team, once for each incident."""
    staff_rooms: list[StaffRoom] = Field(default_factory=list)
    """Rooms in which the bot may tell of what was said in other communities."""
