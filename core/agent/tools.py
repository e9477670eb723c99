"""A tool is a typed function. Its docstring and signature are what the model is shown."""

import asyncio
import inspect
import json
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, cast, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic.json_schema import SkipJsonSchema

from denizen.config.section import nearest
from denizen.core.base.errors import OperatorError, ToolError, TryLater
from denizen.core.base.files import File
from denizen.core.base.message import storable

log = logging.getLogger(__name__)

Arguments = dict[str, Any]
CONTEXT = "turn"
"""A parameter of this name is given the turn, and is hidden from the model."""
UNLISTED = cast(Any, SkipJsonSchema)()
"""Marks a parameter that is taken but not shown, since showing it costs tokens on every call."""


@dataclass(frozen=True)
class Result:
    text: str
    arguments: dict[str, Any] | None = None
    """None if the model's arguments were not a JSON object."""
    failed: bool = False


@dataclass(frozen=True)
class Output:
    """What an outside tool returned: text for the model, and files for the reply."""

    text: str
    files: Sequence[File] = ()

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Tool:
    """Something that a model can call: built in, or from a platform, a file or an MCP server."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""
    run: Callable[[Arguments, Any], Awaitable[str | Output]]
    """Takes the model's arguments, not yet validated, and the turn."""
    check: Callable[[Arguments], Awaitable[object]] | None = None
    """Raises `ToolError` if a call cannot begin. Equal calls give equal values."""
    read_only: bool = True
    """It changes nothing outside Denizen before the turn commits, so it is safe to run again."""
    is_listed: bool = True
    """Whether the model is shown it. If not, it still runs for a model that knows its name."""

    def bound_to(self, context: object) -> "Tool":
        """Return this tool with a fixed value in place of the turn."""
        return replace(self, run=lambda arguments, _: self.run(arguments, context))

    @property
    def schema(self) -> dict[str, Any]:
        about = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": about}


class Signature:
    """A function as a model sees it. A `strict` one shows defaults, and refuses stray arguments."""

    def __init__(
        self, function: Callable[..., Any], context: str | None = CONTEXT, *, strict: bool = False
    ) -> None:
        hints = get_type_hints(function, include_extras=True)
        parameters = inspect.signature(function).parameters
        fields: dict[str, Any] = {
            name: (hints[name], _default(parameter, hints[name]))
            for name, parameter in parameters.items()
            if name != context
        }
        config = ConfigDict(coerce_numbers_to_str=True, extra="forbid" if strict else "ignore")
        self._model: type[BaseModel] = create_model(function.__name__, __config__=config, **fields)
        self._context = context if context in parameters else None
        self.description = " ".join((function.__doc__ or "").split())
        self.parameters = _compact(self._model.model_json_schema(), defaults=strict)

    def check(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return dict(self._model.model_validate(arguments))
        except ValidationError as error:
            problems = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
            names = ", ".join(self._model.model_fields) or "none"
            raise ToolError(f"{'; '.join(problems)}. The arguments are: {names}.") from None

    def bind(self, arguments: dict[str, Any], turn: object) -> dict[str, Any]:
        return self.check(arguments) | ({self._context: turn} if self._context else {})


@lru_cache(maxsize=256)
def tool(function: Callable[..., Any]) -> Tool:
    """Make a tool of a typed function that runs in this process."""
    signature = Signature(function)

    async def check(arguments: Arguments) -> object:
        return signature.check(arguments)

    async def run(arguments: dict[str, Any], turn: object) -> str | Output:
        bound = signature.bind(arguments, turn)
        if inspect.iscoroutinefunction(function):
            returned = await function(**bound)
            return returned if isinstance(returned, Output) else str(returned)
        return str(await asyncio.to_thread(function, **bound))

    return Tool(function.__name__, signature.description, signature.parameters, run, check)


def _default(parameter: inspect.Parameter, hint: Any) -> Any:
    """Return a parameter's default. One that may be None is optional, as models leave it out."""
    if parameter.default is not parameter.empty:
        return parameter.default
    hint = get_args(hint)[0] if get_origin(hint) is Annotated else hint
    return None if get_origin(hint) in (Union, UnionType) and NoneType in get_args(hint) else ...


def _compact(schema: dict[str, Any], defaults: bool) -> dict[str, Any]:
    """Drop what costs tokens on every call and tells a model nothing."""
    options = [option for option in schema.get("anyOf", []) if option != {"type": "null"}]
    if len(options) == 1 and not (defaults and schema.get("default") is not None):
        schema = {key: value for key, value in schema.items() if key != "anyOf"} | options[0]
    schema = {key: value for key, value in schema.items() if key != "title"}
    if not defaults or schema.get("default") is None:
        schema.pop("default", None)
    if schema.get("additionalProperties") is False:
        del schema["additionalProperties"]
    if properties := schema.get("properties"):
        schema["properties"] = {key: _compact(item, defaults) for key, item in properties.items()}
    return schema


async def run_call(call: dict[str, Any], tools: Mapping[str, Tool], turn: object) -> Result:
    """Run a model's tool call. Any fault goes back to it as an error that it can correct."""
    name, arguments = call["name"], None
    try:
        arguments = _parse(call.get("arguments"))
        if name not in tools:
            raise ToolError(f"there is no tool '{name}'; {nearest(name, list(tools))}")
        arguments = _without_idle_nulls(arguments, tools[name].parameters)
        return Result(str(await tools[name].run(arguments, turn)), arguments)
    except ToolError as error:
        return Result(f"Error: {error}", arguments, failed=True)
    except (TryLater, OperatorError):
        raise
    except Exception as error:  # the edge of a tool
        log.exception("tool %s failed", name)
        return Result(f"Error: the tool failed ({type(error).__name__}).", arguments, failed=True)


def _parse(raw: object) -> dict[str, Any]:
    try:
        value = raw or {}
        for _ in range(2):  # some models encode the object twice
            if isinstance(value, str):
                value = json.loads(value, strict=False)
        if isinstance(value, dict):
            return dict(_cleaned(value))
    except (ValueError, RecursionError):
        pass
    raise ToolError("the arguments are not a valid JSON object. Call the tool again.")


def _without_idle_nulls(arguments: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """Drop the nulls that models send for omitted arguments, unless the schema takes null."""

    def takes_null(about: Any) -> bool:
        if not isinstance(about, dict):
            return False
        return "null" in about.get("type", ()) or any(map(takes_null, about.get("anyOf", ())))

    known = schema.get("properties") or {}
    return {
        k: item for k, item in arguments.items() if item is not None or takes_null(known.get(k))
    }


def _cleaned(value: Any) -> Any:
    if isinstance(value, list):
        return [_cleaned(item) for item in value]
    if isinstance(value, dict):
        return {storable(key): _cleaned(item) for key, item in value.items()}
    return storable(value) if isinstance(value, str) else value
