"""Find out what a model can do, by asking it for a tool call and for a structured answer."""

import json
from contextlib import suppress
from dataclasses import dataclass

from denizen.config.models import SingleModel
from denizen.core.base.errors import Refused
from denizen.core.models import catalog
from denizen.core.models.calls import Request
from denizen.core.models.endpoint import Endpoint
from denizen.core.models.failures import BadSample, CannotCallTools
from denizen.core.models.findings import Finding

_CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
_TOOL = {"name": "get_weather", "description": "Get the weather in a city.", "parameters": _CITY}
_FOR_A_CALL = ("What is the weather in Oslo? Use your tool.", "Use your tool for Lima's weather.")
# It does not name the key, so only a server that applies the schema gets it right.
_FOR_JSON = "Name the capital of Norway. Answer in JSON."
_ANSWER_TOKENS = 100


@dataclass(frozen=True)
class Trial:
    finding: Finding
    report: list[str]
    """What the operator is told, a sentence for each ability."""


async def try_out(settings: SingleModel) -> Trial:
    """Try a model's abilities. A passing failure is raised, and is no finding."""
    # Tools are offered whatever a table says, unless the operator rules them out.
    offered = settings.tools is not False and not catalog.is_local(settings)
    endpoint = Endpoint(settings.model_copy(update={"tools": offered}))
    await endpoint.ready()
    tools = await _calls_tools(endpoint) if offered else None
    keeps_to_schema = await _keeps_to_schema(endpoint)
    if tools is None:
        on_tools = "is offered no tools"
    elif tools:
        on_tools = "calls tools"
    elif settings.tools:
        on_tools = "did not call a tool, though model.tools is true"
    else:
        on_tools = "did not call a tool, so it is offered none; model.tools: true overrules this"
    on_schema = "keeps to a JSON Schema" if keeps_to_schema else "is asked for JSON in words only"
    report = [on_tools, on_schema, f"takes prompts of up to {endpoint.window:,} tokens"]
    if slots := settings.concurrency or endpoint.is_one_at_a_time:
        report.append(f"is sent {slots:d} at a time, replies first")
    return Trial(Finding(tools=tools, takes_schema=endpoint.takes_schema), report)


async def _calls_tools(endpoint: Endpoint) -> bool:
    # The second try has no limit, for a model that reasons in its text before it calls.
    for question, most in zip(_FOR_A_CALL, (_ANSWER_TOKENS, None), strict=True):
        request = Request(
            [{"role": "user", "content": question}],
            [{"type": "function", "function": _TOOL}],
            max_tokens=most,
        )
        with suppress(CannotCallTools, Refused, BadSample):
            message = (await endpoint.ask(request, None, None)).message
            # A call that is written as text is run too.
            text = message["content"] or ""
            if message.get("tool_calls") or ("get_weather" in text and "{" in text):
                return True
    return False


async def _keeps_to_schema(endpoint: Endpoint) -> bool:
    if not endpoint.takes_schema:
        return False
    asked = [{"role": "user", "content": _FOR_JSON}]
    answer = await endpoint.ask(Request(asked, schema=_CITY, max_tokens=_ANSWER_TOKENS), None, None)
    with suppress(ValueError, TypeError, KeyError):
        return isinstance(json.loads(answer.message["content"])["city"], str)
    return False
