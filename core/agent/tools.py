"""A tool is a typed function. Its docstring and signature are what the model is shown."""

import asyncio
import inspect
import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from denizen.config.section import nearest
from denizen.core.errors import OperatorError, ToolError, TryLater
from denizen.core.message import storable

log = logging.getLogger(__name__)

CONTEXT = "turn"
"""A parameter of this name is given the turn, and is hidden from the model."""


@dataclass(frozen=True)
class Result:
    text: str
    arguments: dict[str, Any] | None = None
    """None if the model's arguments were not a JSON object."""
    failed: bool = False


@dataclass(frozen=True)
class Tool:
    name: str
    function: Callable[..., Any]
    arguments: type[BaseModel]
    schema: dict[str, Any]

    async def run(self, arguments: dict[str, Any], turn: object) -> str:
        try:
            checked = dict(self.arguments.model_validate(arguments))
        except ValidationError as error:
            problems = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
            names = ", ".join(self.arguments.model_fields)
            raise ToolError(f"{'; '.join(problems)}. The arguments are: {names}.") from None
        if CONTEXT in inspect.signature(self.function).parameters:
            checked[CONTEXT] = turn
        if inspect.iscoroutinefunction(self.function):
            return str(await self.function(**checked))
        return str(await asyncio.to_thread(self.function, **checked))


@cache
def tool(function: Callable[..., Any]) -> Tool:
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {
        name: (hints[name], ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != CONTEXT
    }
    arguments = create_model(
        function.__name__, __config__=ConfigDict(coerce_numbers_to_str=True), **fields
    )
    described = {
        "name": function.__name__,
        "description": " ".join((function.__doc__ or "").split()),
        "parameters": _compact(arguments.model_json_schema()),
    }
    return Tool(function.__name__, function, arguments, {"type": "function", "function": described})


def _compact(schema: dict[str, Any]) -> dict[str, Any]:
    """Drop what costs tokens on every call and tells a model nothing."""
    options = [option for option in schema.get("anyOf", []) if option != {"type": "null"}]
    if len(options) == 1:
        schema = {key: value for key, value in schema.items() if key != "anyOf"} | options[0]
    schema = {key: value for key, value in schema.items() if key not in ("title", "default")}
    if "properties" in schema:
        schema["properties"] = {key: _compact(item) for key, item in schema["properties"].items()}
    return schema


async def run_call(call: dict[str, Any], tools: Mapping[str, Tool], turn: object) -> Result:
    """Whatever is wrong with a call goes back to the model as an error that it can correct."""
    name, arguments = call["name"], None
    try:
        arguments = _parse(call.get("arguments"))
        if name not in tools:
            raise ToolError(f"there is no tool '{name}'; {nearest(name, list(tools))}")
        return Result(await tools[name].run(arguments, turn), arguments)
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
            return {key: _cleaned(item) for key, item in value.items() if item is not None}
    except (ValueError, RecursionError):
        pass
    raise ToolError("the arguments are not a valid JSON object. Call the tool again.")


def _cleaned(value: Any) -> Any:
    if isinstance(value, list):
        return [_cleaned(item) for item in value]
    if isinstance(value, dict):
        return {storable(key): _cleaned(item) for key, item in value.items()}
    return storable(value) if isinstance(value, str) else value
