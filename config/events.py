"""The keys that make a bot act on its own."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from denizen.config import event_schemas, timing
from denizen.config.places import AccountKey, CommunityKey, Destination
from denizen.config.section import Section, nearest, repeated, short_for

MESSAGE, REMINDER = "message", "reminder"


def _name(value: str) -> str:
    """Validate a name. It becomes part of a tool's name, and providers allow little there."""
    plain = value.replace("_", "").replace("-", "")
    if not (plain.isascii() and plain.isalnum() and len(value) <= 50):
        raise ValueError("should be one word of up to 50 ASCII letters, digits, _ and -")
    if value in (MESSAGE, REMINDER):
        raise ValueError(f"'{value}' has a meaning of its own under `after`; choose another name")
    return value


def _checked_by(check: Callable[[str], object]) -> AfterValidator:
    def validate(value: str) -> str:
        check(value)
        return value

    return AfterValidator(validate)


def _target(value: Any) -> Any:
    """Validate a `to` value here, since the errors of a union would name only its first form."""
    if isinstance(value, str) and value != "source":
        raise ValueError("write `source`, {room: PLATFORM:ID} or {person: PLATFORM:ID}")
    return value if isinstance(value, str | None) else Destination.model_validate(value)


Name = Annotated[str, AfterValidator(_name)]
JsonSchema = Annotated[dict[str, Any], AfterValidator(event_schemas.checked)]
CronLine = Annotated[str, _checked_by(lambda x: timing.next_cron(x, UTC, datetime.now(UTC)))]
Target = Annotated[Destination | Literal["source"] | None, BeforeValidator(_target)]


class Schedule(Section):
    name: Name
    """Tells it from the bot's other schedules."""
    cron: CronLine | None = None
    """When it runs, as in crontab: `30 7 * * mon-fri`."""
    every: Annotated[str, _checked_by(timing.interval)] | None = None
    """An interval in place of `cron`, such as `15m`, `6h` or `1d`."""
    timezone: Annotated[str, _checked_by(timing.time_zone)] = "UTC"
    """The IANA time zone of `cron`. If it is left out, the bot's `timezone` applies."""
    prompt: str = Field(pattern=r"\S", max_length=4000)
    """What the bot is to do."""
    to: Target = None
    """Where its answer is posted; with `each_person`, `source` is their DM. By default nowhere."""
    collects: list[Name] = Field(default_factory=list)
    """Events under `accepts` that wait for this schedule, and get no turn of their own."""
    each_person: bool = False
    """Take one private turn for each person whose events are waiting."""
    when_empty: Literal["skip", "run"] = "skip"
    """What a schedule with `collects` does when no event is waiting."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.cron is None) == (self.every is None):
            raise ValueError("give either cron or every")
        if self.each_person and not self.collects:
            raise ValueError("each_person goes by whose events are waiting; add `collects`")
        if self.each_person and isinstance(self.to, Destination):
            raise ValueError("with each_person, a turn is private; write `to: source`, or no `to`")
        if self.to == "source" and not self.each_person:
            raise ValueError("`to: source` needs each_person; or name a room or a person")
        return self


class Accepted(Section):
    event: Name
    """The event's type. A bare string is short for this."""
    json_schema: JsonSchema = Field(default_factory=lambda: {"type": "object"})
    """What its data must be like. By default any object."""
    prompt: str = Field(default="", max_length=4000)
    """What the bot is to do with it."""
    to: Target = None
    """Where its answer is posted; `source` is where the event began. By default nowhere."""


class Returned(Section):
    event: Name
    """The event's type."""
    description: str = Field(default="", max_length=1000)
    """Tells the model what it is, and when to return it."""
    json_schema: JsonSchema = Field(default_factory=lambda: {"type": "object"})
    """What its data must be like. By default any object."""
    after: list[str] = Field(default_factory=list)
    """Only turns begun by these: `message`, `reminder`, an event or a schedule. By default all."""
    required: bool = False
    """Such a turn must return it, or it is parked."""


class Teammate(Section):
    bot: str
    """Another bot's name. A bare string is short for this."""
    description: str = Field(default="", max_length=1000)
    """Tells the model what that bot is good for."""
    wait_seconds: float = Field(default=120, gt=0, le=3600)
    """How long a turn waits for its answer. One that takes longer gets a turn of its own."""


class EventKeys(Section):
    schedules: list[Schedule] = Field(default_factory=list)
    """Turns that the bot takes by the clock."""
    reminders: bool = False
    """Let people have the bot remind them of things."""
    reminders_each: int = Field(default=20, ge=1, le=200)
    """The most reminders that one person may have."""
    accepts: list[Annotated[Accepted, short_for("event", Accepted)]] = Field(default_factory=list)
    """The events that this bot takes."""
    returns: list[Returned] = Field(default_factory=list)
    """The events that this bot gives, to every bot that accepts them."""
    team: list[Annotated[Teammate, short_for("bot", Teammate)]] = Field(default_factory=list)
    """The bots that this one may message."""
    chain_depth: int = Field(default=5, ge=1, le=50)
    """A turn this many events, messages to bots or reminders from its origin starts no more."""
    chain_size: int = Field(default=100, ge=1, le=10_000)
    """The most events and messages to bots that may come of one origin."""

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        accepted = [one.event for one in self.accepts]
        beginnings = [MESSAGE, REMINDER, *accepted, *(one.name for one in self.schedules)]
        for key, names in (
            ("accepts and schedules", beginnings),
            ("returns", [one.event for one in self.returns]),
            ("team", [one.bot for one in self.team]),
        ):
            if twice := repeated(names):
                raise ValueError(f"{key}: '{twice}' is named twice; drop or rename one")
        for name in (name for one in self.schedules for name in one.collects):
            if name not in accepted:
                raise ValueError(f"collects: '{name}' is not under accepts; add it there")
        for name in (name for one in self.returns for name in one.after):
            if name not in beginnings:
                raise ValueError(
                    f"after: no turn begins with '{name}'; {nearest(name, beginnings)}"
                )
        for one in self.accepts:
            if (one.to or one.prompt) and self.collectors(one.event):
                raise ValueError(f"'{one.event}' is collected; give prompt and to in its schedule")
        return self

    def collectors(self, event: str) -> list[str]:
        return [one.name for one in self.schedules if event in one.collects]


class Readers(Section):
    """Whom an event from outside is for. With neither, it is public."""

    person: AccountKey | None = None
    """The person that it is about. With no community, it is as private as their DM."""
    community: CommunityKey | None = None
    """The server or workspace that may read it."""

    @model_validator(mode="after")
    def _on_one_platform(self) -> Self:
        if len({key.partition(":")[0] for key in (self.person, self.community) if key}) > 1:
            raise ValueError("the person and the community must be on one platform")
        return self
