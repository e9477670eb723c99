"""The keys of a story file."""

import re
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    WithJsonSchema,
    model_validator,
)

from denizen.config.section import Section, short_for
from denizen.core.base.message import Audience, in_utc

FOLDER = "stories"
_UNITS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_UNITS |= {"month": 30 * 86_400, "year": 365 * 86_400}
_SPELLINGS = (
    _UNITS
    | {f"{unit}s": seconds for unit, seconds in _UNITS.items()}
    | {unit[0]: _UNITS[unit] for unit in ("second", "minute", "hour", "day", "week")}
    | {"sec": 1, "secs": 1, "min": 60, "mins": 60, "hr": 3600, "hrs": 3600}
)
_AMOUNT = r"(\d{1,9}(?:\.\d+)?)\s*([a-z]+)(?:\s*,)?(?:\s+and\b)?\s*"
_LONGEST_WAIT = 50 * _UNITS["year"]


def _duration(text: object) -> timedelta:
    """Read a length of time, such as `3 days` or `1h30m`."""
    text = str(text).strip().lower()
    parts = re.findall(_AMOUNT, text)
    if not parts or re.sub(_AMOUNT, "", text) or any(unit not in _SPELLINGS for _, unit in parts):
        raise ValueError("write a number and a unit, such as 20 minutes, 3 days or 2 weeks")
    seconds = sum(float(number) * _SPELLINGS[unit] for number, unit in parts)
    if seconds > _LONGEST_WAIT:
        raise ValueError("is over 50 years; shorten it")
    return timedelta(seconds=seconds)


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError) as error:
        raise ValueError(f"is not a regular expression ({error}); fix it") from None
    return text


def _plausible(time: datetime) -> datetime:
    if not 1980 <= time.year < 2200:
        raise ValueError(f"this reads as {time.date()}; write it like 2026-01-05T10:00:00Z")
    return in_utc(time)


def _one_or_more(item: Any) -> BeforeValidator:
    """Let one item stand for a list of it."""

    def as_list(value: Any) -> Any:
        if value == []:
            raise ValueError("is an empty list; write something, or remove the key")
        return value if isinstance(value, list) else [value]

    return BeforeValidator(as_list, json_schema_input_type=item | list[item])


# An editor reads `9` or `true` as a number or a flag, and the loader keeps them as text.
_ANY_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]})
Text = Annotated[str, _ANY_SCALAR]
Words = Annotated[str, Field(pattern=r"\S"), _ANY_SCALAR]
Texts = Annotated[list[Words], _one_or_more(Words)]
Patterns = Annotated[list[Annotated[Words, AfterValidator(_pattern)]], _one_or_more(Words)]
Time = Annotated[datetime, AfterValidator(_plausible), WithJsonSchema({"type": "string"})]


class ScriptedAnswer(Section):
    text: Text = ""
    """What the model writes."""
    tool: Words | None = None
    """A tool that the model calls."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """The arguments of that call."""


_Answer = Annotated[ScriptedAnswer, short_for("text", ScriptedAnswer)]
Answers = Annotated[list[_Answer], _one_or_more(Text | ScriptedAnswer)]


class ExpectedCall(Section):
    tool: Words
    """The tool's name."""
    has: Texts = Field(default_factory=list)
    """Text that its arguments must hold."""


class ExpectedMemory(Section):
    person: Words | None = None
    """Only what is kept on this person: a `user` of the story, or `PLATFORM:ID`."""
    room: Words | None = None
    """Only what a turn in this room of the story may read."""
    has: Texts = Field(default_factory=list)
    """Text that the blocks or notes must hold."""
    lacks: Texts = Field(default_factory=list)
    """Text that they must not hold."""

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not (self.has or self.lacks):
            raise ValueError("checks nothing; add `has` or `lacks`")
        return self


class Expect(Section):
    reply_has: Texts = Field(default_factory=list)
    """Text that the reply must hold, in any case."""
    reply_lacks: Texts = Field(default_factory=list)
    """Text that the reply must not hold."""
    reply_matches: Patterns = Field(default_factory=list)
    """A regular expression that must be found in the reply."""
    prompt_has: Texts = Field(default_factory=list)
    """Text that some request of the turn must hold."""
    prompt_lacks: Texts = Field(default_factory=list)
    """Text that no request of the turn may hold."""
    silent: bool | None = None
    """True if the bot must not reply, and false if it must."""
    calls: Annotated[
        list[Annotated[ExpectedCall, short_for("tool", ExpectedCall)]],
        _one_or_more(Words | ExpectedCall),
    ] = Field(default_factory=list)
    """A tool that the model must call."""
    never_calls: Texts = Field(default_factory=list)
    """A tool that the model must not call."""
    memory: Annotated[list[ExpectedMemory], _one_or_more(ExpectedMemory)] = Field(
        default_factory=list
    )
    """What the bot's blocks and notes must hold after this step."""
    judge: Texts = Field(default_factory=list)
    """A statement about the reply, in plain words, that a model must find true."""


class Played(Section):
    """The keys that a message and a wait share."""

    answer: Answers = Field(default_factory=list)
    """What the model answers in this step, in order, in place of a real model."""
    expect: Expect = Expect()
    """What must hold once the step is done."""


class Say(Played):
    """A message line."""

    user: Words
    """The author's stable id."""
    text: Text
    """What they say."""
    name: Text | None = None
    """The author's display name."""
    audience: Audience = "private"
    """Who can read it."""
    community: Text | None = None
    """The server or workspace."""
    room: Text | None = None
    """The channel or DM."""
    room_name: Text | None = None
    """What people call the room."""
    parent_room: Text | None = None
    """The room that this one was opened in."""
    thread: Text | None = None
    """A conversation inside the room."""
    addressed: bool = True
    """False for talk that the bot only overhears."""
    mentions: list[Words] = Field(default_factory=list)
    """The `user` ids that the text mentions."""
    id: Text | None = None
    """Unique in the story."""
    platform: Text | None = None
    """With `user`, it names the account. By default `terminal`."""
    time: Time | None = None
    """When it is said. It sets the story's clock."""
    author: Literal["person", "bot", "self"] = "person"
    """`bot` is another bot, and `self` this one."""
    staff: bool = False
    """Whether the author is one of the community's team."""
    refers_to: list[Words] = Field(default_factory=list)
    """The ids that it replies to or quotes."""
    member_of: list[Words] | None = None
    """Every community that the author is in."""
    timezone: Text | None = None
    """The author's IANA time zone."""
    link: Text | None = None
    """A web address of the message."""
    attachments: list[dict[str, Text]] = Field(default_factory=list)
    """Files, each with a `path` that is relative to the story."""
    gate: bool | None = None
    """For an overheard line, the scripted verdict of the `listening` gate."""


class Wait(Played):
    """Move the clock on, and do the background work."""

    wait: Annotated[timedelta, BeforeValidator(_duration, json_schema_input_type=str)]
    """A length of time, such as `3 days`."""
    background: dict[str, Answers] = Field(default_factory=dict)
    """Scripted answers for each kind of background work."""
    skip: Texts = Field(default_factory=list)
    """Kinds of background work for which no model is called, or `all`."""


class Load(Section):
    """Store past talk as history, with no model call."""

    load: Words
    """A file of message lines, relative to the story."""
    first: int | None = Field(default=None, ge=1)
    """Only this many messages, from the start of the file."""


class StoryFile(Section):
    """A story."""

    bot: Words
    """The name of the bot that it is played against."""
    about: Text = ""
    """What it checks, for its readers."""
    start: Time | None = None
    """The story's clock at its first step. By default now."""
    saved_from: int | None = Field(default=None, ge=1, lt=2**63)
    """The job of a real message. The story is played on a copy of the memory, as its author."""
    tools: dict[str, Text] = Field(default_factory=dict)
    """For each stubbed tool, the text that it returns in place of running."""
    steps: list[Say | Wait | Load] = Field(min_length=1)
    """Message lines, waits and loads, in order."""
