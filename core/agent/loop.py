"""The one loop: ask the model, run its tool calls, repeat until it answers."""

import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from denizen.core.agent import output
from denizen.core.agent.memory_tools import memory_tools
from denizen.core.agent.prompt import ChatMessage, Prompt, chat
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import Tool, run_call
from denizen.core.bot import Watcher
from denizen.core.models import tokens
from denizen.core.models.client import Model, Request
from denizen.core.work import budget

MOST_CALLS_IN_A_STEP = 30
_MOST_CORRECTIONS = 2
_MOST_REPEATS = 3
_NOTHING = "Your answer was empty, so nothing was posted. Write it now."
_MACHINERY = (
    "Error: nothing was posted or run, because your text held tool syntax or part of the prompt. "
    "Use real tool calls if you have tools, and write your answer as plain words."
)


async def converse(
    turn: TurnState,
    model: Model,
    prompt: Prompt,
    tools: Sequence[Tool],
    *,
    schema: dict[str, Any] | None = None,
    max_tokens: int | None = None,
) -> str | None:
    """The model's final text, fit to post; None if it stays silent or never gives one."""
    by_name = {tool.name: tool for tool in tools}
    names = {*by_name, *(tool.name for tool in memory_tools("all"))}
    steps, corrections = turn.bot.settings.max_steps, 0
    calls: list[str] = []
    background = turn.job.kind != "reply"
    for step in range(1, steps + 1):
        stuck = len(calls) >= _MOST_REPEATS and len(set(calls[-_MOST_REPEATS:])) == 1
        last = step == steps or stuck
        schemas = [tool.schema for tool in tools]
        request = prompt.request(model.window, schemas, must_answer=last, background=background)
        request = replace(request, schema=schema, max_tokens=max_tokens)
        message = await _ask(turn, model, request, names)
        if message.get("tool_calls"):
            results = await _run_tools(turn, message, by_name, model.window // 5)
            prompt.steps.append([message, *results])
            calls.append(json.dumps([call["function"] for call in message["tool_calls"]]))
        else:
            text = output.without_reasoning(message["content"] or "")
            if output.is_silence(text) or (background and not text):
                return None
            if text and not output.has_machinery(text, names):
                return text
            corrections += 1 if text else _MOST_CORRECTIONS
            said = chat("assistant", tokens.clip(text, 200) or "…")
            prompt.steps.append([said, chat("user", _MACHINERY if text else _NOTHING)])
        if last or corrections > _MOST_CORRECTIONS:
            break
    return None


async def _ask(turn: TurnState, model: Model, request: Request, names: set[str]) -> ChatMessage:
    watcher = None if request.background else _watcher(turn)
    on_text = partial(_show, watcher, names) if watcher else None
    async with budget.spending(turn.bot, turn.job, model, request) as paid:
        answer = await model.ask(request, on_text)
        await paid(answer)
    turn.progress.answers.append(answer)
    # The loop mends the calls, and the trace keeps them as they came.
    return deepcopy(answer.message)


async def _run_tools(
    turn: TurnState, message: ChatMessage, tools: dict[str, Tool], room: int
) -> list[ChatMessage]:
    del message["tool_calls"][MOST_CALLS_IN_A_STEP:]
    results = []
    for call in message["tool_calls"]:
        function: dict[str, Any] = call.setdefault("function", {})
        function["name"] = function.get("name") or "unnamed"
        result = await run_call(function, tools, turn)
        # Providers refuse a history that holds arguments which are not JSON.
        if result.arguments is None or not function.get("arguments"):
            function["arguments"] = "{}"
        elif tokens.count(function["arguments"]) > 2 * room:  # or it would push out its own result
            function["arguments"] = '{"note": "too long to show again"}'
        if watcher := _watcher(turn):
            watcher.used_tool(function["name"], result.arguments or {}, result.failed)
        text = tokens.clip(result.text, room // len(message["tool_calls"]))
        results.append({"role": "tool", "tool_call_id": call["id"], "content": text})
    return results


def _watcher(turn: TurnState) -> Watcher | None:
    return turn.surface.watcher if turn.surface else None


def _show(watcher: Watcher, names: set[str], text: str) -> None:
    watcher.writing(output.so_far(text, names))
