"""One model on one server: its limits, its retries, and what it has been seen to refuse."""

import asyncio
import logging
import time
from dataclasses import replace
from functools import partial
from typing import Any

from denizen.config.models import SingleModel
from denizen.core.base.backoff import backoff
from denizen.core.base.errors import Refused, TryLater
from denizen.core.models import bodies, catalog, failures, metering, servers, tokens, wire
from denizen.core.models.calls import Answer, FailedRequest, OnFailure, OnText, Request
from denizen.core.models.findings import Finding
from denizen.core.models.slots import Priority, slots_of

log = logging.getLogger(__name__)

_LONGEST_WAIT = 10
_ASK_AGAIN_SECONDS = 10
_FEW_PARAMETERS = 6e9
_QUICK_SECONDS, _HOSTED_SECONDS, _OWN_SECONDS, _SLOW_SECONDS = 30, 120, 600, 1800
_ANSWER_TOKENS, _REASONED_TOKENS = 2048, 4096
_num_ctx: dict[tuple[str, str], int] = {}
"""The most that any bot has needed of each Ollama model, which is loaded anew at each change."""


class Endpoint:
    def __init__(self, settings: SingleModel, finding: Finding | None = None) -> None:
        self.settings, self._finding = settings, finding
        self.takes_schema = not catalog.is_local(settings) and (not finding or finding.takes_schema)
        self.failed_at = float("-inf")
        self._server = servers.key_of(settings)
        self._profile = servers.assumed(settings)
        self._ask_server_at = 0.0 if servers.can_be_asked(settings) else float("inf")
        self._asking_server = asyncio.Lock()
        self._reasons = bool(catalog.facts(settings.name).get("supports_reasoning"))
        self._needs_reasoning = settings.name.startswith("deepseek/")
        self._refused_tools: list[dict[str, Any]] = []

    @property
    def calls_tools(self) -> bool:
        """Tell whether the model can call tools.

        The operator's setting decides, or else a trial, or else the server, or else litellm's
        table.
        """
        tried = self._finding.tools if self._finding else None
        said = (self.settings.tools, tried, self._profile.tools, catalog.calls_tools(self.settings))
        return next(answer for answer in said if answer is not None)

    @property
    def sees(self) -> bool:
        return catalog.sees(self.settings) if self._profile.vision is None else self._profile.vision

    @property
    def has_few_parameters(self) -> bool:
        """Tell whether the server says that the model is one of those made for laptops."""
        return (self._profile.parameters or _FEW_PARAMETERS) < _FEW_PARAMETERS

    @property
    def window(self) -> int:
        """Return the most tokens that a prompt may use. Ollama silently cuts a longer one."""
        lengths = [self._profile.context_length, self.settings.params.get("num_ctx")]
        fitting = [n - min(self._answer_tokens, n // 4) for n in lengths if isinstance(n, int)]
        return min([catalog.window(self.settings), *fitting])

    @property
    def is_one_at_a_time(self) -> bool:
        return self._profile.one_at_a_time or catalog.is_local(self.settings)

    @property
    def _is_slow(self) -> bool:
        """Tell whether the model may run on a CPU, where a prompt takes minutes."""
        own = servers.is_own(self.settings.api_base)
        return self.is_one_at_a_time or (own and self.settings.concurrency is not None)

    @property
    def _answer_tokens(self) -> int:
        usual = _REASONED_TOKENS if self._reasons else _ANSWER_TOKENS
        return catalog.longest_answer(self.settings) or usual

    async def ready(self) -> None:
        """Learn what the server says of the model. One that is down is asked again later."""
        async with self._asking_server:
            if time.monotonic() < self._ask_server_at:
                return
            profile = await asyncio.to_thread(servers.ask, self.settings)
            self._profile = profile or self._profile
            self._reasons |= self._profile.reasons
            self._ask_server_at = float("inf") if profile else time.monotonic() + _ASK_AGAIN_SECONDS

    async def ask(
        self, request: Request, on_text: OnText | None, on_failure: OnFailure | None
    ) -> Answer:
        """Get an answer, trying again after a passing failure, or without what was refused."""
        tries, without_schema, refused = 0, False, False
        while True:
            fitted = self._fit(replace(request, schema=None) if without_schema else request)
            try:
                answer = await self._in_turn(fitted, on_text, on_failure)
            except failures.KINDS as failure:
                if self._learn_from(failure, fitted):
                    continue
                if fitted.schema and failures.may_be_about_schema(failure):
                    # Only a refusal says that later requests would fail too.
                    without_schema, refused = True, isinstance(failure, Refused)
                    continue
                tries += 1
                if tries > self.settings.retries or request.quick or not self._passes(failure):
                    if fitted.has_images:
                        raise failures.for_images(failure) from None
                    raise
                wait = backoff(tries, first=0.5, longest=_LONGEST_WAIT)
                await asyncio.sleep(max(getattr(failure, "after", 0), wait))
            else:
                if without_schema and refused:
                    self.takes_schema = False
                return answer

    def _passes(self, failure: Exception) -> bool:
        if isinstance(failure, failures.TimedOut) and self._is_slow:
            return False  # it has had long enough
        return isinstance(failure, TryLater) and failure.after <= _LONGEST_WAIT

    def _fit(self, request: Request) -> Request:
        """Leave out of the request what this model cannot take."""
        usable = [tool for tool in request.tools if tool not in self._refused_tools]
        changes: dict[str, Any] = {
            "tools": usable if self.calls_tools else [],
            "schema": request.schema if self.takes_schema else None,
            "max_tokens": None if self._reasons else request.max_tokens,
        }
        same = all(getattr(request, key) == value for key, value in changes.items())
        return request if same else replace(request, **changes)  # which keeps its counted size

    def _learn_from(self, failure: Exception, request: Request) -> bool:
        """Note what a failure shows of the model, and return whether a new try would differ."""
        if isinstance(failure, failures.ToolRefused):
            self._refused_tools.append(failure.tool)
            log.warning("%s. That tool is left out until its schema changes.", failure)
        elif isinstance(failure, failures.ReasoningWanted) and not self._needs_reasoning:
            self._needs_reasoning = True
        elif isinstance(failure, failures.NoRoomToAnswer) and not self._reasons:
            was_our_limit = "max_tokens" in self._limits(request)
            self._reasons = True
            return was_our_limit
        else:
            return False
        return True

    async def _in_turn(
        self, request: Request, on_text: OnText | None, on_failure: OnFailure | None
    ) -> Answer:
        call = partial(self._call, request, on_text, on_failure)
        assumed = 1 if self.is_one_at_a_time else None
        if not (slots := slots_of(self._server, self.settings.concurrency, assumed)):
            return await call()
        priority = Priority.QUICK if request.quick else Priority.REPLY
        return await slots.run(Priority.BACKGROUND if request.background else priority, call)

    async def _call(
        self, request: Request, on_text: OnText | None, on_failure: OnFailure | None
    ) -> Answer:
        """Send one request. Its time-out starts here, after any wait in our own queue."""
        model, timeout = self.settings, self._timeout(request)
        sent = kept = self._payload(request, request.messages)
        if request.has_images:
            kept = self._payload(request, wire.without_images(request.messages, "[An image.]"))
        started, response = time.monotonic(), None
        with bodies.watching() as seen:
            try:
                response = await wire.call(model, sent, self._limits(request), timeout, on_text)
                message = wire.assistant_message(model, response)
            except Exception as error:  # the edge of a connection; litellm's errors share no base
                failure = failures.explain(error, model, seen, request.tools, timeout)
                seconds = time.monotonic() - started
                if on_failure:
                    on_failure(FailedRequest(model.name, kept, seen.body, str(failure), seconds))
                if response is not None:
                    await metering.report(wire.usage(model, response, request.size, 0, seconds))
                raise failure from None
        seconds = time.monotonic() - started
        used = wire.usage(model, response, request.size, tokens.count_json(message), seconds)
        cut_short = response.choices[0].finish_reason == "length"
        if cut_short and not request.max_tokens:
            log.warning("model %s: an answer was cut short; raise params.max_tokens", model.name)
        return Answer(
            model=model.name,
            sent=kept,
            message=message,
            prompt_tokens=used.prompt_tokens,
            completion_tokens=used.completion_tokens,
            cached_tokens=used.cached_tokens,
            usd=used.usd,
            seconds=seconds,
            body=seen.body,
            cut_short=cut_short,
        )

    def _payload(self, request: Request, messages: list[dict[str, Any]]) -> dict[str, Any]:
        sent = wire.payload(self.settings, messages, request.tools, request.must_answer)
        if self._needs_reasoning:
            # It is wanted on every earlier reply, and we keep none. DeepSeek accepts a blank.
            for message in sent["messages"]:
                if message["role"] == "assistant":
                    message.setdefault("reasoning_content", " ")
        if request.schema:
            named = {"name": "answer", "schema": request.schema}
            sent["response_format"] = {"type": "json_schema", "json_schema": named}
        return sent

    def _timeout(self, request: Request) -> float | None:
        if catalog.is_local(self.settings):
            return None  # a download may come first
        if self._is_slow:
            return self.settings.timeout or _SLOW_SECONDS
        usual = _OWN_SECONDS if servers.is_own(self.settings.api_base) else _HOSTED_SECONDS
        timeout = self.settings.timeout or usual
        return min(timeout, _QUICK_SECONDS) if request.quick else timeout

    def _limits(self, request: Request) -> dict[str, Any]:
        """Return the options that bound the answer and the context. `params` goes over them."""
        limits: dict[str, Any] = {}
        # These servers let a model that repeats itself write on until its context is full.
        runs_on = self._is_slow and not catalog.is_local(self.settings)
        most = request.max_tokens or (self._answer_tokens if runs_on else None)
        if most and not catalog.longest_answer(self.settings):
            limits["max_tokens"] = most
        if self.settings.name.startswith(servers.OLLAMA):
            key = self._server, self.settings.name.removesuffix(":latest")
            needed = self.window + self._answer_tokens
            limits["num_ctx"] = _num_ctx[key] = max(needed, _num_ctx.get(key, 0))
        return limits
