"""The one loop: ask the model, run its tool calls, repeat until it answers."""

import json
import secrets
from collections import Counter
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from denizen.core.agent import output
from denizen.core.agent.memory_tools import memory_tools
from denizen.core.agent.output import Output, OutputParser
from denizen.core.agent.prompt import ChatMessage, Prompt
from denizen.core.agent.state import TurnState
from denizen.core.agent.text_calls import Call
from denizen.core.agent.tools import Tool, run_call
from denizen.core.base.errors import Refused
from denizen.core.bot import Watcher
from denizen.core.memory import traces
from denizen.core.models import tokens
from denizen.core.models.client import Answer, Model, Request
from denizen.core.store.queue import BACKGROUND
from denizen.core.work import budget

MOST_CALLS_IN_A_STEP = 30
_SAMPLES_PER_MODEL = 3
_MOST_REPEATS = 3
_FORMAT_RULE = "Always end with your answer, in plain words, with no tags and no tool syntax in it."


class NoAnswer(Refused):
    """No model gave a postable answer to someone who addressed the bot."""


async def converse(
    turn: TurnState,
    model: Model,
    prompt: Prompt,
    tools: Sequence[Tool],
    *,
    schema: dict[str, Any] | None = None,
    max_tokens: int | None = None,
    may_end_early: bool = False,
) -> str | None:
    """Return the model's final text, fit to post, or None if it stays silent.

    If no model of the chain gives a usable answer, this raises `NoAnswer` when a person is owed
    one, and otherwise returns None. With `may_end_early`, an answer beside memory writes that
    succeeded is final.
    """
    loop = _Loop(turn, model, prompt, {tool.name: tool for tool in tools}, may_end_early)
    await loop.resume()
    return await loop.run(schema, max_tokens) or None


@dataclass
class _Loop:
    turn: TurnState
    model: Model
    prompt: Prompt
    tools: dict[str, Tool]
    may_end_early: bool
    kept: str = ""
    """An answer that came beside tool calls. It stands unless the model gives a later one."""
    acknowledgement: str = ""
    """A preamble to memory writes, such as "Let me note that", which is better than no answer."""
    calls: list[str] = field(default_factory=list)
    """The tool calls of each step so far."""

    async def resume(self) -> None:
        """Go through the steps from before a pause. They are not shown or counted again."""
        while self.turn.progress.to_resume:
            message = self.turn.progress.to_resume.pop(0)
            message.pop("thinking_blocks", None)  # they are signed for a prompt that has changed
            await self._run_tools(message, watcher=None)
        self.calls.clear()

    async def run(self, schema: dict[str, Any] | None, max_tokens: int | None) -> str:
        unusable: Counter[str] = Counter()
        given_up: list[str] = []
        form = {"schema": schema, "max_tokens": max_tokens}
        schemas = [tool.schema for tool in self.tools.values() if tool.is_listed]
        parser = self._parser()
        while any(one.name not in given_up for one in self.model.chain):
            last, background = self._is_last_step(), self.turn.job.kind != "reply"
            request = self.prompt.request(
                self.model.window, schemas, must_answer=last, background=background, **form
            )
            answer, steps = await self._ask(request, parser, given_up), len(self.calls)
            raw = answer.message["content"] or ""
            said = Output(output.without_reasoning(raw)) if schema else parser.parse(raw)
            if answer.cut_short and said.text and not (said.calls or background):
                said = replace(said, text=f"{said.text} …")
            if (final := await self._take(answer, said)) is not None:
                return final
            if len(self.calls) == steps:
                unusable[answer.model] += 1
                # The same prompt would get the same answer at a low temperature or a fixed seed.
                self.prompt.add_instruction(_FORMAT_RULE)
            elif last and (self.kept or background):
                break
            elif last:
                unusable[answer.model] = _SAMPLES_PER_MODEL
            if unusable[answer.model] >= _SAMPLES_PER_MODEL:
                given_up.append(answer.model)
        if not (self.kept or self.acknowledgement) and parser.addressed:
            raise NoAnswer(
                f"model {' and '.join(given_up)} gave no answer that can be posted; "
                "`denizen trace` shows what it wrote. Add model.fallbacks, or change the model"
            )
        return self.kept or self.acknowledgement

    async def _take(self, answer: Answer, said: Output) -> str | None:
        """Act on one answer. Return the final text, empty for silence, or None to ask again."""
        written = [c for c in said.calls if c.name in self.tools and c.arguments is not None]
        if written and not answer.message.get("tool_calls"):
            answer.message["tool_calls"] = list(map(_as_tool_call, written))
            self.turn.progress.wrote_calls_as_text = True
        has_calls = bool(said.calls or answer.message.get("tool_calls"))
        is_answer = bool(said.text) and not (has_calls and output.is_preamble(said.text))
        self.kept = said.text if is_answer else self.kept
        if answer.message.get("tool_calls"):
            answer.message[traces.OUTCOME] = "tool calls"
            # The calls are mended for the next request, and the trace keeps them as they came.
            message = deepcopy(answer.message)
            if said.calls:
                message["content"] = said.text or None
            only_saved = await self._run_tools(message, self._watcher)
            if self.turn.progress.handed_over:
                answer.message[traces.OUTCOME] = "answer"  # which code gives in the model's stead
                return ""
            self.acknowledgement = said.text if only_saved and said.text else self.acknowledgement
            return said.text if only_saved and is_answer and self.may_end_early else None
        # An answer may rely on a call that could not be read, unless that only saved a note.
        relies_on_call = any(
            call.arguments is None and call.name not in _memory_writes() for call in said.calls
        )
        needs_no_words = self.turn.job.kind != "reply" and not has_calls
        if relies_on_call or not (self.kept or said.silent or needs_no_words):
            answer.message[traces.OUTCOME] = "unusable"
            return None
        if self._parser().addressed:  # the model may be silent because it has already answered
            self.kept = self.kept or self.acknowledgement
        answer.message[traces.OUTCOME] = "answer" if self.kept else "silence"
        return self.kept

    async def _ask(self, request: Request, parser: OutputParser, skip: list[str]) -> Answer:
        turn, answers = self.turn, self.turn.progress.answers
        watcher = None if request.background else self._watcher
        accounts = turn.progress.caused_by or None
        async with budget.spending(turn.bot, turn.job, self.model, request, accounts) as paid:
            answer = await self.model.ask(
                request,
                _streaming_to(watcher, parser) if watcher else None,
                skip=skip,
                on_failure=lambda failed: answers.append(traces.Failure.of(failed)),
            )
            await paid(answer)
        answers.append(answer)
        return answer

    async def _run_tools(self, message: ChatMessage, watcher: Watcher | None) -> bool:
        """Run a message's calls as one step. Return whether all were memory writes that worked."""
        del message["tool_calls"][MOST_CALLS_IN_A_STEP:]
        room, step, only_saved = self.model.window // 5, [message], True
        for call in message["tool_calls"]:
            function: dict[str, Any] = call.setdefault("function", {})
            function["name"] = function.get("name") or "unnamed"
            result = await run_call(function, self.tools, self.turn)
            only_saved &= function["name"] in _memory_writes() and not result.failed
            # Providers refuse a history that holds arguments which are not JSON.
            if result.arguments is None or not function.get("arguments"):
                function["arguments"] = "{}"
            elif tokens.count(function["arguments"]) > 2 * room:  # it would push out its result
                function["arguments"] = '{"note": "too long to show again"}'
            if watcher:
                watcher.used_tool(function["name"], result.arguments or {}, result.failed)
            text = tokens.clip(result.text, room // len(message["tool_calls"]))
            step.append({"role": "tool", "tool_call_id": call["id"], "content": text})
        self.prompt.steps.append(step)
        self.calls.append(json.dumps([call["function"] for call in message["tool_calls"]]))
        return only_saved

    def _is_last_step(self) -> bool:
        latest = self.calls[-_MOST_REPEATS:]
        stuck = len(latest) == _MOST_REPEATS and len(set(latest)) == 1
        return stuck or len(self.calls) + 1 >= self.turn.bot.settings.max_steps

    def _parser(self) -> OutputParser:
        bot, job, message = self.turn.bot, self.turn.job, self.turn.message
        known = {
            tool.name: tool.parameters for tool in [*memory_tools("all"), *self.tools.values()]
        }
        if job.kind in BACKGROUND:
            return OutputParser(known, addressed=False)
        addressed = job.kind == "reply" and message.addressed
        moods, speakers = bot.settings.emotion.moods, list(self.turn.transcript.labels.values())
        return OutputParser(known, bot.name, moods, addressed, message.text, speakers)

    @property
    def _watcher(self) -> Watcher | None:
        return self.turn.surface.watcher if self.turn.surface else None


def _memory_writes() -> set[str]:
    every, searching = ({tool.name for tool in memory_tools(w)} for w in ("all", "search"))
    return every - searching


def _as_tool_call(call: Call) -> dict[str, Any]:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    # Mistral takes only ids of nine letters and digits.
    return {"id": f"txt{secrets.token_hex(3)}", "type": "function", "function": function}


def _streaming_to(watcher: Watcher, parser: OutputParser) -> Callable[[str], None]:
    return lambda text: watcher.writing(parser.parse_partial(text))
