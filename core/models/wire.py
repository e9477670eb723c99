"""One call through litellm, and what differs between providers."""

import asyncio
import json
import logging
import uuid
from collections.abc import Callable
from typing import Any

from denizen.config.models import SingleModel
from denizen.core.base.message import storable
from denizen.core.models import catalog, tokens
from denizen.core.models.library import connection, ready_litellm

log = logging.getLogger(__name__)

WRITTEN_BY = "_written_by"
ENDS_PREFIX = "_ends_prefix"
"""Marks a message up to which later turns will send the same prompt."""


def payload(
    model: SingleModel, messages: list[dict[str, Any]], tools: list[dict[str, Any]], no_calls: bool
) -> dict[str, Any]:
    sent: dict[str, Any] = {"messages": [_for_model(model, message) for message in messages]}
    deaf = no_calls and model.name.startswith("ollama")  # it has no `tool_choice`
    if tools and catalog.calls_tools(model) and not deaf:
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
    """The note stands in for each."""

    def plain(message: dict[str, Any]) -> dict[str, Any]:
        notes = f"{note}\n" * len(message[tokens.IMAGES])
        return message | {"content": notes + message["content"], tokens.IMAGES: []}

    return [plain(message) if message.get(tokens.IMAGES) else message for message in messages]


async def call(
    model: SingleModel,
    sent: dict[str, Any],
    background: bool,
    on_text: Callable[[str], None] | None,
) -> Any:
    litellm = await ready_litellm()
    options: dict[str, Any] = {"timeout": model.timeout, "max_retries": 0, "drop_params": True}
    if model.name.startswith("ollama"):
        options["num_ctx"] = catalog.window(model) + 2048  # by default it cuts prompts, silently
    local = catalog.is_local(model)
    if local:
        options["metadata"] = {"background": background}
    # litellm edits messages in place, and the trace must keep what we gave it.
    options |= model.params | json.loads(json.dumps(sent))
    options |= connection(model.name, model.api_base, model.api_key)
    async with asyncio.timeout(None if local else model.timeout):  # a download may come first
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
    """A status of 200 does not mean that the model wrote its answer to the end."""
    if not (response and response.choices):
        raise ValueError("it sent no answer")
    choice = response.choices[0]
    native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
    if str(native).lower() in ("error", "network_error"):  # which litellm reports as `stop`
        raise ValueError("it failed partway through its answer")
    if choice.finish_reason == "content_filter":
        log.warning("model %s: the provider's content filter stopped an answer", model.name)
        return {}
    if choice.finish_reason == "length":
        log.warning("model %s: an answer was cut short; raise model.params.max_tokens", model.name)
    return dict(choice.message.model_dump(exclude_none=True, warnings=False))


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


def cached_tokens(usage: Any) -> int:
    return getattr(getattr(usage, "prompt_tokens_details", None), "cached_tokens", 0) or 0


def list_price(model: SingleModel, prompt: int, completion: int) -> float | None:
    """None when the price is unknown, which litellm would report as free."""
    if model.price:
        return (prompt * model.price.input + completion * model.price.output) / 1e6
    known = catalog.facts(model.name)
    if "input_cost_per_token" not in known:
        return None
    usd = prompt * known["input_cost_per_token"] + completion * known.get(
        "output_cost_per_token", 0
    )
    return float(usd)


def cost(model: SingleModel, response: Any, prompt: int, completion: int) -> float | None:
    """litellm's own figure allows for cache discounts, so it is preferred where there is one."""
    listed = list_price(model, prompt, completion)
    if listed is None or model.price:
        return listed
    return float(response._hidden_params.get("response_cost") or listed)
