"""One call through litellm, and what differs between providers."""

import asyncio
import json
import uuid
from contextlib import suppress
from typing import Any

from denizen.config.models import SingleModel
from denizen.core.base.errors import Refused
from denizen.core.base.message import storable
from denizen.core.models import catalog, tokens
from denizen.core.models.calls import OnText
from denizen.core.models.failures import BadSample, NoRoomToAnswer, describe
from denizen.core.models.library import connection, load_litellm, ready_litellm
from denizen.core.models.metering import Usage

WRITTEN_BY = "_written_by"
ENDS_PREFIX = "_ends_prefix"
"""Marks a message up to which later turns will send the same prompt."""
_MALFORMED = ("malformed_function_call", "malformed_response", "unexpected_tool_call")


def payload(
    model: SingleModel, messages: list[dict[str, Any]], tools: list[dict[str, Any]], no_calls: bool
) -> dict[str, Any]:
    sent: dict[str, Any] = {"messages": [_for_model(model, message) for message in messages]}
    deaf = no_calls and model.name.startswith("ollama")  # it has no `tool_choice`
    if tools and not deaf:
        sent |= {"tools": tools} | ({"tool_choice": "none"} if no_calls else {})
    return sent


def _for_model(model: SingleModel, message: dict[str, Any]) -> dict[str, Any]:
    sent = {key: value for key, value in message.items() if not key.startswith("_")}
    if message.get(WRITTEN_BY, model.name) != model.name:  # another's signatures are refused
        sent = {key: sent[key] for key in ("role", "content", "tool_calls") if key in sent}
    if message.get(ENDS_PREFIX) and "claude" in model.name and not model.name.startswith("openai/"):
        cached = {"type": "text", "text": sent["content"], "cache_control": {"type": "ephemeral"}}
        sent["content"] = [cached]
    if urls := message.get(tokens.IMAGES):
        pictures = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        sent["content"] = [*pictures, {"type": "text", "text": message["content"]}]
    return sent


def without_images(messages: list[dict[str, Any]], note: str) -> list[dict[str, Any]]:
    """Return the messages with the note in place of each image."""

    def plain(message: dict[str, Any]) -> dict[str, Any]:
        notes = f"{note}\n" * len(message[tokens.IMAGES])
        return message | {"content": notes + message["content"], tokens.IMAGES: []}

    return [plain(message) if message.get(tokens.IMAGES) else message for message in messages]


async def call(
    model: SingleModel,
    sent: dict[str, Any],
    limits: dict[str, Any],
    timeout: float | None,
    on_text: OnText | None,
) -> Any:
    litellm = await ready_litellm()
    options = {"timeout": timeout, "max_retries": 0, "drop_params": True} | limits
    # litellm edits messages in place, and the trace must keep what we gave it.
    options |= model.params | json.loads(json.dumps(sent))
    options |= connection(model.name, model.api_base, model.api_key)
    async with asyncio.timeout(timeout):
        if on_text is None:
            return await litellm.acompletion(**options)
        chunks, text = [], ""
        stream = await litellm.acompletion(
            **options, stream=True, stream_options={"include_usage": True}
        )
        async for chunk in stream:
            chunks.append(chunk)
            if chunk.choices and chunk.choices[0].delta.content:
                text += chunk.choices[0].delta.content
                on_text(storable(text))
        return litellm.stream_chunk_builder(chunks, messages=sent["messages"])


def _finished(model: SingleModel, response: Any) -> dict[str, Any]:
    """Return the model's message, or raise: a status of 200 does not mean that it answered."""
    if not (response and response.choices):
        raise ValueError("it sent no answer")
    choice, who = response.choices[0], describe(model)
    message = dict(choice.message.model_dump(exclude_none=True, warnings=False))
    fields = getattr(choice, "provider_specific_fields", None) or {}
    native = str(fields.get("native_finish_reason")).lower()  # litellm reports these as `stop`
    if native in ("error", "network_error"):
        raise ValueError("it failed partway through its answer")
    if native in _MALFORMED:
        raise BadSample(f"{who} wrote something that its server could not parse ({native})")
    is_empty = not (message.get("content") or "").strip() and not message.get("tool_calls")
    refusal = message.get("refusal") or message.get("provider_specific_fields", {}).get("refusal")
    if choice.finish_reason == "content_filter" or native == "refusal" or (refusal and is_empty):
        why = "a content filter stopped its answer, or it declined"
        raise Refused(f"{who} refused the content ({why}); a fallback model might take it")
    if choice.finish_reason == "length" and is_empty:
        raise NoRoomToAnswer(f"{who} ran out of tokens before it answered; raise params.max_tokens")
    return message


def assistant_message(model: SingleModel, response: Any) -> dict[str, Any]:
    whole = _finished(model, response)
    whole = json.loads(storable(json.dumps(whole, ensure_ascii=False, default=str)))
    whole["content"] = storable(whole.get("content") or "")  # JSON hid any NUL
    message = {key: value for key, value in whole.items() if value}
    if not any(message.get("provider_specific_fields", {}).values()):
        message.pop("provider_specific_fields", None)
    ids = set()
    for tool_call in message.get("tool_calls", []):  # results are matched to calls by id
        if not tool_call.get("id") or tool_call["id"] in ids:
            tool_call["id"] = uuid.uuid4().hex[:9]
        ids.add(tool_call["id"])
    return message | {
        "role": "assistant",
        "content": message.get("content"),
        WRITTEN_BY: model.name,
    }


def usage(model: SingleModel, response: Any, read: int, wrote: int, seconds: float) -> Usage:
    """Return what a call cost. `read` and `wrote` are our counts, for a server that gives none."""
    used = getattr(response, "usage", None)
    read = getattr(used, "prompt_tokens", 0) or read
    wrote = getattr(used, "completion_tokens", 0) or wrote
    cached = getattr(getattr(used, "prompt_tokens_details", None), "cached_tokens", 0) or 0
    usd = list_price(model, read, wrote)
    if usd and not model.price:  # litellm's own figure allows for cache discounts
        with suppress(Exception):  # it raises a bare one for a price that it lacks
            usd = float(load_litellm().completion_cost(response, model=model.name)) or usd
    return Usage("unused", model.name, read, wrote, usd, seconds, cached)


def list_price(model: SingleModel, prompt: int, completion: int) -> float | None:
    """Return the cost in US dollars, or None for an unknown price, which litellm reports as 0."""
    if model.price:
        return (prompt * model.price.input + completion * model.price.output) / 1e6
    known = catalog.facts(model.name)
    if "input_cost_per_token" not in known:
        return None
    usd = prompt * known["input_cost_per_token"] + completion * known.get(
        "output_cost_per_token", 0
    )
    return float(usd)
