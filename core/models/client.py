"""Ask a model: retries with backoff, then its fallbacks."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from denizen.config.models import ModelSettings, SingleModel
from denizen.core.base.errors import OperatorError, Refused, TryLater
from denizen.core.models import bodies, catalog, tokens, wire
from denizen.core.models.failures import PromptTooLong, explain
from denizen.core.models.library import first_line, ready_litellm

log = logging.getLogger(__name__)

_LONGEST_WAIT = 10
_SKIP_SECONDS = 60
_SHRUNK_SECONDS = 3600
_LEAST_ROOM = 800
_TELLING_SIZE = 1000  # a shorter prompt shows only the provider's overhead


@dataclass(frozen=True)
class Request:
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] = field(default_factory=list)
    must_answer: bool = False
    """The tools are shown, because earlier steps used them, but may not be called."""
    background: bool = False
    """Nobody is waiting for the answer, so replies go ahead of it."""
    schema: dict[str, Any] | None = None
    """A JSON Schema for the answer. It is left out for a model that does not take one."""
    max_tokens: int | None = None
    """The longest answer that is of use."""

    @cached_property
    def size(self) -> int:
        return sum(map(tokens.count_json, [*self.messages, *self.tools]))


@dataclass(frozen=True)
class Answer:
    model: str
    sent: dict[str, Any]
    """The messages and tools, as this model was given them, but for images."""
    message: dict[str, Any]
    """Whole, to be sent back within the turn: it carries reasoning and its signatures."""
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    usd: float | None
    seconds: float
    body: str | None = None
    """The HTTP body, as the server received it. None for a model in this process."""


@dataclass(frozen=True)
class FailedRequest:
    """One request that brought no answer, whether or not a later try did."""

    model: str
    sent: dict[str, Any]
    body: str | None
    error: str
    seconds: float


OnText = Callable[[str], None]
OnFailure = Callable[[FailedRequest], None]


class Model:
    def __init__(self, settings: ModelSettings) -> None:
        choices = [catalog.choose(model) for model in settings.chain]
        self.chain = [choice.settings for choice in choices]
        self.description = ", ".join(filter(None, [self.chain[0].name, choices[0].why]))
        self.calls_tools = catalog.calls_tools(self.chain[0])
        self.is_small = catalog.is_local(self.chain[0])
        self._configured_window = min(map(catalog.window, self.chain))
        self.answered_at = 0.0
        self._undercount = 1.0
        self._shrunk = (0, 0.0)
        self._fixed = 0
        self._skip_until: dict[int, float] = {}

    @property
    def window(self) -> int:
        """The most that a prompt may use, by our own count."""
        window = int(self._configured_window / self._undercount)
        smaller, until = self._shrunk
        return min(window, smaller) if time.monotonic() < until else window

    async def ready(self) -> None:
        await ready_litellm()

    async def load(self) -> None:
        """Fetch and load a local model now, and not during the first reply."""
        await self.ready()
        if self.is_small:
            from litellm.llms.custom_llm import CustomLLMError

            from denizen.core.models import local

            try:
                await asyncio.to_thread(local.load, self.chain[0].name.partition("/")[2])
            except CustomLLMError as error:
                raise OperatorError(f"model {self.chain[0].name}: {first_line(error)}") from None

    async def ask(
        self,
        request: Request,
        on_text: OnText | None = None,
        *,
        skip: Collection[str] = (),
        on_failure: OnFailure | None = None,
    ) -> Answer:
        """Get an answer from the first model of the chain that gives one.

        With `on_text` the answer is streamed, and it is given all of the text so far. Models
        named in `skip` are not asked. `on_failure` is told of each request that fails.
        """
        await self.ready()
        self._fixed = max(self._fixed, Request(request.messages[:1], request.tools).size)
        # One that has just failed goes last, so that each turn does not wait for it again.
        order = sorted(
            (at for at, model in enumerate(self.chain) if model.name not in skip),
            key=lambda at: self._skip_until.get(at, 0) > time.monotonic(),
        )
        if not order:
            raise Refused(f"no model is left to ask after {', '.join(skip)}; add model.fallbacks")
        failures: list[Exception] = []
        for at in order:
            try:
                return await self._ask_with_retries(self.chain[at], request, on_text, on_failure)
            except PromptTooLong:
                # Never below what every prompt needs, or one refusal would stop the bot.
                smaller = max(int(request.size * 0.7), self._fixed + _LEAST_ROOM)
                if smaller < request.size:
                    self._shrunk = (smaller, time.monotonic() + _SHRUNK_SECONDS)
                raise
            except (TryLater, OperatorError, Refused) as error:
                failures.append(error)
                if not isinstance(error, Refused):
                    self._skip_until[at] = time.monotonic() + _SKIP_SECONDS
                if at != order[-1]:
                    log.warning("%s. Trying a fallback.", error)
        # The work is given up only if no model might take it later.
        raise next((error for error in failures if not isinstance(error, Refused)), failures[0])

    async def _ask_with_retries(
        self,
        model: SingleModel,
        request: Request,
        on_text: OnText | None,
        on_failure: OnFailure | None,
    ) -> Answer:
        attempt = 0
        while True:
            try:
                return await self._ask_once(model, request, on_text, on_failure)
            except (TryLater, OperatorError, Refused, PromptTooLong) as error:
                failure = error
            if request.schema and isinstance(failure, Refused):
                request = replace(request, schema=None)
                continue
            passing = isinstance(failure, TryLater) and failure.after <= _LONGEST_WAIT
            if attempt == model.retries or not passing:
                raise failure
            backoff = 0.5 * 2**attempt * random.uniform(0.8, 1.2)
            await asyncio.sleep(max(getattr(failure, "after", 0), min(backoff, _LONGEST_WAIT)))
            attempt += 1

    async def _ask_once(
        self,
        model: SingleModel,
        request: Request,
        on_text: OnText | None,
        on_failure: OnFailure | None,
    ) -> Answer:
        messages = request.messages
        if model is not self.chain[0] and not catalog.sees(model):
            messages = wire.without_images(messages, "[An image that you cannot see.]")
        sent = wire.payload(model, messages, request.tools, request.must_answer)
        if request.schema:
            named = {"name": "answer", "schema": request.schema}
            sent["response_format"] = {"type": "json_schema", "json_schema": named}
        if request.max_tokens:
            sent["max_tokens"] = request.max_tokens
        started = time.monotonic()
        with bodies.watching() as posted:
            try:
                response = await wire.call(model, sent, request.background, on_text)
                message = wire.assistant_message(model, response)
            except Exception as error:  # the edge of a connection; litellm's errors share no base
                failure = explain(error, model)
                if on_failure:
                    body, seconds = posted[-1] if posted else None, time.monotonic() - started
                    on_failure(FailedRequest(model.name, sent, body, str(failure), seconds))
                raise failure from None
        usage = getattr(response, "usage", None)
        prompt_tokens = getattr(usage, "prompt_tokens", 0) or request.size
        completion_tokens = getattr(usage, "completion_tokens", 0) or tokens.count_json(message)
        if any(given.get(tokens.IMAGES) for given in messages):
            kept = wire.without_images(messages, "[An image.]")
            sent = wire.payload(model, kept, request.tools, request.must_answer)
        else:  # the provider's own count of text corrects ours, in the safe direction only
            ratio = min(2.5, max(1.0, prompt_tokens / max(request.size, _TELLING_SIZE)))
            self._undercount = max(ratio, 0.98 * self._undercount + 0.02 * ratio)
        self.answered_at = time.monotonic()
        return Answer(
            model=model.name,
            sent=sent,
            message=message,
            prompt_tokens=prompt_tokens,
            completion_tokens=completion_tokens,
            cached_tokens=wire.cached_tokens(usage),
            usd=wire.cost(model, response, prompt_tokens, completion_tokens),
            seconds=time.monotonic() - started,
            body=posted[-1] if posted else None,
        )
