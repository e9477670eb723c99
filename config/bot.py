"""The keys of a bot file."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from denizen.config.events import EventKeys, Schedule
from denizen.config.library import LibraryKeys
from denizen.config.limits import Limits
from denizen.config.models import ModelOrName
from denizen.config.places import AccountKey
from denizen.config.rooms import Instructions, InstructionsOrText, RoomKeys
from denizen.config.section import Section, repeated
from denizen.config.timing import time_zone
from denizen.config.tools import ToolKeys

LABEL_PATTERN = r"^\w(?:[\w/-]{0,98}[\w-])?$"
HOME_PATTERN = r"^shared/[\w-]{1,64}$"
BUILT_IN_LABELS = ("policies", "persona", "emotion", "human")
Writer = Literal["anyone", "bot", "sleep", "staff", "owners", "operator"]


class BlockSettings(Section):
    label: str = Field(pattern=LABEL_PATTERN)
    """The block's name: letters, digits, `_`, `-` and `/`. A built-in label adjusts that block."""
    description: str = ""
    """Tells the model what belongs here."""
    value: str = ""
    """The operator's own lines. Editing them leaves what the bot learned in place."""
    limit: int = Field(default=5000, ge=1)
    """The most characters that the block may show."""
    read_only: bool = False
    """The same as `writable_by: operator`."""
    writable_by: Writer = "bot"
    """Which turns may edit it. Under `anyone`, any turn may rewrite the operator's lines too."""
    per_person: bool = False
    """Keep one for each person, like `human`."""
    home: str | None = Field(default=None, pattern=HOME_PATTERN)
    """`shared/ID`. Bots that give the same home and label share the block. Letta routes set it."""

    @model_validator(mode="after")
    def _value_fits(self) -> Self:
        if len(self.value.strip()) > self.limit:
            size = len(self.value.strip())
            raise ValueError(f"value has {size} characters; shorten it or raise limit")
        return self


def _distinct(blocks: list[BlockSettings]) -> list[BlockSettings]:
    if label := repeated(block.label for block in blocks):
        raise ValueError(f"the label '{label}' is used twice; rename one")
    return blocks


Blocks = Annotated[list[BlockSettings], AfterValidator(_distinct)]


class SleepSettings(Section):
    enabled: bool = True
    """`sleep: false` is short for turning this off."""
    every: int = Field(default=10, ge=1)
    """Learn after this many replies in a room."""
    stretch: int = Field(default=40, ge=1, le=500)
    """Also learn after this many messages, overheard ones included. One call reads as many."""
    quiet_minutes: float = Field(default=10, gt=0, le=525_600)
    """Also learn when a room has been quiet for this long after a reply, or after staff spoke."""
    model: ModelOrName | None = None
    """Its own model, which also writes summaries and digests. By default the bot's."""
    mode: Literal["tools", "structured"] = "structured"
    """How the model hands in its notes: as JSON, or with `tools` as the arguments of one call."""
    digests: bool = True
    """Write a digest of each day in each room that is not a DM."""
    reflect_days: int = Field(default=7, ge=0)
    """Bring the shared blocks up to date from the digests this often. 0 turns it off."""


class EmotionSettings(Section):
    enabled: bool = True
    """`emotion: false` is short for turning this off."""
    moods: list[Annotated[str, Field(pattern=r"\S")]] = Field(
        default=[
            *("calm", "curious", "cheerful", "playful", "excited", "tender"),
            *("wistful", "worried", "annoyed", "sad", "tired"),
        ],
        min_length=1,
    )
    """The moods that the bot can be in."""
    baseline: str | None = None
    """The mood that it fades back to. By default the first of `moods`."""
    half_life_hours: float = Field(default=2, gt=0)
    """How long a mood takes to lose half of its intensity."""

    @model_validator(mode="after")
    def _baseline_is_a_mood(self) -> Self:
        if self.baseline is not None and self.baseline not in self.moods:
            raise ValueError(f"baseline must be one of moods: {', '.join(self.moods)}")
        return self


def _known_zone(name: str) -> str:
    time_zone(name)
    return name


def _switch(value: Any) -> Any:
    return {"enabled": value} if isinstance(value, bool | str) else value


class BasicKeys(Section):
    persona: str = Field(pattern=r"\S")
    """Who the bot is, in the first person. In a `.md` file, the body."""
    policies: str = ""
    """Rules that the bot reads and cannot edit."""
    instructions: InstructionsOrText = Instructions()
    """Your own additions to the prompts for replies and for learning."""
    model: ModelOrName | None = None
    """This bot's model. By default the one in `denizen.yaml`."""
    owners: list[AccountKey] = Field(default_factory=list)
    """The operator's own accounts, as `PLATFORM:ID`. Say `!whoami` to the bot to get yours."""
    platforms: dict[str, Any] = Field(default_factory=dict)
    """Where the bot lives, and how it logs in there."""
    privacy: Literal["scoped", "open"] = "scoped"
    """`open` turns the audience rule off: anything told anywhere may come up anywhere."""
    thread: Literal["rooms", "single"] = "rooms"
    """`single` keeps one endless conversation for all rooms. It needs `privacy: open`."""
    blocks: Blocks = Field(default_factory=list)
    """More blocks, or changes to the built-in ones."""
    shared_blocks: list[str] = Field(default_factory=list)
    """Labels of blocks in `denizen.yaml` that this bot shares with others."""
    created_blocks: int = Field(default=8, ge=0)
    """The most blocks that the bot may create for itself, as any one room sees them."""
    memory_tools: Literal["all", "search", "none"] = "all"
    """Which memory tools a reply may use. With fewer, only background learning writes."""
    recall: int = Field(default=40, ge=0, le=100)
    """The most memories that a turn recalls unasked. It brings only those that bear on it."""
    sleep: Annotated[
        SleepSettings, BeforeValidator(_switch, json_schema_input_type=bool | SleepSettings)
    ] = SleepSettings()
    """Background learning, digests and reflection; or `false`."""
    emotion: Annotated[
        EmotionSettings, BeforeValidator(_switch, json_schema_input_type=bool | EmotionSettings)
    ] = EmotionSettings()
    """The bot's moods; or `false`, for a bot that has none."""
    timezone: Annotated[str, AfterValidator(_known_zone)] = "UTC"
    """The time zone of a room's days, of schedules, and of people whose own is not known."""
    max_steps: int = Field(default=12, ge=1, le=100)
    """The most model calls in one turn."""
    limits: Limits = Limits()
    """Guards against floods, loops and bills."""
    approval: bool = False
    """Hold each reply until an owner approves it."""
    catch_up_hours: float = Field(default=24, ge=0, le=24 * 365)
    """After downtime, answer what was missed up to this age."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.thread == "single" and self.privacy != "open":
            raise ValueError("thread: single shows every room to every other; set privacy: open")
        for block in self.blocks:
            if block.label in ("persona", "policies") and block.value:
                raise ValueError(f"give the text under the key '{block.label}', not under blocks")
            if block.label in self.shared_blocks:
                raise ValueError(f"'{block.label}' is in both blocks and shared_blocks; drop one")
        return self


class BotSettings(EventKeys, RoomKeys, LibraryKeys, ToolKeys, BasicKeys):
    """A bot file."""

    @field_validator("schedules")
    @classmethod
    def _in_own_zone(cls, schedules: list[Schedule], info: ValidationInfo) -> list[Schedule]:
        """Give the bot's time zone to each schedule that names none."""
        zone = {"timezone": info.data.get("timezone", "UTC")}
        return [
            one if "timezone" in one.model_fields_set else one.model_copy(update=zone)
            for one in schedules
        ]

    @model_validator(mode="after")
    def _rooms_have_own_history(self) -> Self:
        if self.thread == "single" and any(one.model or one.sleep_model for one in self.rooms):
            raise ValueError(
                "thread: single shows each room's talk to every model; "
                "set thread: rooms, or drop the models under rooms"
            )
        return self
