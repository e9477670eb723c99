"""Read Letta's `.af`. It is only ever data: the code of its tools is not even kept."""

import json
import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from denizen.config.text_files import open_binary
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Text, in_utc, storable

MOST_BYTES = 50_000_000
MOST_BLOCKS = 500
DEEPEST = 64
Time = Annotated[datetime, AfterValidator(in_utc)]
T = TypeVar("T")
# Validation stops at the first wrong item, since an error for each of a million takes a gigabyte.
Items = Annotated[list[T], Field(fail_fast=True)]
_ADVICE = "export the agent from Letta again"


class Part(BaseModel):
    """A part of Letta's JSON, which has null for whatever is unset and gains fields over time."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class Block(Part):
    id: Text = ""
    label: Text = ""
    value: Text
    description: Text = ""
    limit: int = 5000
    read_only: bool = False


class Tool(Part):
    id: Text = ""
    name: Text = "unnamed"
    tool_type: str = "custom"


class Content(Part):
    type: str = "text"
    text: Text = ""


class Function(Part):
    name: str = ""
    arguments: Any = ""


class Call(Part):
    function: Function = Function()


class Said(Part):
    role: Annotated[Text, AfterValidator(lambda role: role.strip().lower())]
    content: Text | Items[Content] = ""
    tool_calls: Items[Call] = Field(default_factory=list)
    created_at: Time | None = None

    @property
    def words(self) -> str:
        """Return what a person in the chat saw. Older agents wrap it in JSON or a tool call."""
        parts = [Content(text=self.content)] if isinstance(self.content, str) else self.content
        text = "\n".join(part.text for part in parts if part.type == "text").strip()
        if self.role == "user":
            packed = _object(text)
            if packed.get("type") in ("heartbeat", "login", "system_alert"):
                return ""
            return _message_in(packed) if packed.get("type") == "user_message" else text
        if self.role != "assistant":
            return ""
        sent = [call.function for call in self.tool_calls if call.function.name == "send_message"]
        return "\n".join(_message_in(_object(one.arguments)) for one in sent).strip() or text


class Model(Part):
    model: Text = ""


class Agent(Part):
    id: Text = ""
    name: Text = ""
    agent_type: str = ""
    description: Text = ""
    system: Text = ""
    tags: Items[Text] = Field(default_factory=list)
    block_ids: Items[Text] = Field(default_factory=list)
    memory_blocks: Items[Block] = Field(default_factory=list)
    tool_ids: Items[Text] = Field(default_factory=list)
    tool_rules: list[Any] = Field(default_factory=list)
    messages: Items[Said] = Field(default_factory=list)
    llm_config: Model = Model()
    enable_sleeptime: bool = False
    secrets: Any = None
    tool_exec_environment_variables: Any = None

    @property
    def sleeps(self) -> bool:
        return "sleeptime" in self.agent_type


class Manager(Part):
    sleeptime_agent_frequency: int = 0


class Group(Part):
    manager_config: Manager = Manager()


class AgentFile(Part):
    agents: Items[Agent] = Field(min_length=1)
    blocks: Items[Block] = Field(default_factory=list, max_length=MOST_BLOCKS)
    tools: Items[Tool] = Field(default_factory=list)
    groups: Items[Group] = Field(default_factory=list)
    files: list[Any] = Field(default_factory=list)
    sources: list[Any] = Field(default_factory=list)
    mcp_servers: list[Any] = Field(default_factory=list)
    skills: list[Any] = Field(default_factory=list)

    @property
    def main(self) -> Agent:
        return next((agent for agent in self.agents if not agent.sleeps), self.agents[0])


def is_agent_file(path: Path) -> bool:
    """Tell whether a file is a Letta agent file, by its name or by how it begins.

    A pipe is not looked into, since that would drain it.
    """
    if ".af" in map(str.lower, path.suffixes[-2:]):
        return True
    if not path.is_file():
        return False
    with open_binary(path) as stream:
        start = stream.read(200).replace(b"\0", b"")
    return bool(re.match(rb'[^\w\[]*?\{(?:\s|\\[nrt]?)*"agents\\?"\s*:', start))


def read(path: Path) -> AgentFile:
    with open_binary(path) as stream:
        return parse(stream.read(MOST_BYTES + 1), str(path))


def parse(written: bytes, name: str) -> AgentFile:
    """Read an agent file's bytes. Errors begin with `name`."""
    if len(written) > MOST_BYTES:
        raise OperatorError(f"{name}: over {MOST_BYTES:,} bytes; export it with fewer messages")
    try:
        data = json.loads(written)
        if isinstance(data, str):
            data = json.loads(data)
        _refuse_depth(data)
    except RecursionError:
        raise OperatorError(f"{name}: nested over {DEEPEST} deep; {_ADVICE}") from None
    except json.JSONDecodeError as error:
        raise OperatorError(f"{name}:{error.lineno}: not JSON ({error.msg}); {_ADVICE}") from None
    except UnicodeError:
        raise OperatorError(f"{name}: this is not UTF-8 text; save it as UTF-8") from None
    except ValueError:
        raise OperatorError(f"{name}: a number is too long; {_ADVICE}") from None
    if not isinstance(data, dict) or "agents" not in data:
        raise OperatorError(f"{name}: it has no list of `agents`; export it with a recent Letta")
    try:
        return AgentFile.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise OperatorError(f"{name}: {where}: {first['msg']}; {_ADVICE}") from None


def _refuse_depth(data: Any) -> None:
    level = [data]
    for _ in range(DEEPEST):
        inside = (one.values() if isinstance(one, dict) else one for one in level)
        level = [
            item
            for items in inside
            if not isinstance(items, str | int | float | None)
            for item in items
            if isinstance(item, dict | list)
        ]
    if level:
        raise RecursionError


def _object(written: Any) -> dict[str, Any]:
    try:
        found = json.loads(written) if isinstance(written, str) else written
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _message_in(packed: dict[str, Any]) -> str:
    return storable(str(packed.get("message") or ""))
