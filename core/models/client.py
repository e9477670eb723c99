"""Ask a model, and then its fallbacks."""

import asyncio
import logging
import time
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from denizen.config.models import ModelSettings
from denizen.core.base.errors import OperatorError, Refused, TryLater
from denizen.core.models import catalog, findings, wire
from denizen.core.models.calls import Answer, FailedRequest, OnFailure, OnText, Request
from denizen.core.models.endpoint import Endpoint
from denizen.core.models.failures import BadSample, ImageRefused, PromptTooLong
from denizen.core.models.library import first_line, ready_litellm

__all__ = ["Answer", "FailedRequest", "Model", "OnFailure", "OnText", "Request"]

log = logging.getLogger(__name__)

_SKIP_SECONDS = 60
_SHRUNK_SECONDS = 3600
_LEAST_ROOM = 800
_TELLING_SIZE = 1000  # a shorter prompt shows only the provider's overhead


class Model:
    """A model with its fallbacks. Await `ready` before relying on what it says it can do."""

    def __init__(self, settings: ModelSettings, data_dir: Path | None = None) -> None:
        choices = [catalog.choose(model) for model in settings.chain]
        self.chain = [choice.settings for choice in choices]
        self.endpoints = [
            Endpoint(model, findings.load(data_dir, model) if data_dir else None)
            for model in self.chain
        ]
        self.description = ", ".join(filter(None, [self.chain[0].name, choices[0].why]))
        self.is_small = catalog.is_local(self.chain[0])
        self.answered_at = 0.0
        self._undercount = 1.0
        self._shrunk = (0, 0.0)
        self._fixed = 0

    @property
    def calls_tools(self) -> bool:
        return self.endpoints[0].calls_tools

    @property
    def sees(self) -> bool:
        return self.endpoints[0].sees

    @property
    def has_few_parameters(self) -> bool:
        return self.endpoints[0].has_few_parameters

    @property
    def window(self) -> int:
        """Return the most tokens that a prompt may use, by our own count."""
        window = int(min(endpoint.window for endpoint in self.endpoints) / self._undercount)
        smaller, until = self._shrunk
        return min(window, smaller) if time.monotonic() < until else window

    async def ready(self) -> None:
        await ready_litellm()
        for endpoint in self.endpoints:
            await endpoint.ready()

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
            (endpoint for endpoint in self.endpoints if endpoint.settings.name not in skip),
            key=lambda endpoint: time.monotonic() - endpoint.failed_at < _SKIP_SECONDS,
        )
        if not order:
            raise Refused(f"no model is left to ask after {', '.join(skip)}; add model.fallbacks")
        failures: list[Exception] = []
        for endpoint in order:
            try:
                answer = await endpoint.ask(self._for(endpoint, request), on_text, on_failure)
            except (TryLater, OperatorError, Refused, PromptTooLong) as error:
                if isinstance(error, PromptTooLong) and self._shrink(request):
                    raise
                failures.append(error)
                if not isinstance(error, Refused | BadSample | PromptTooLong):
                    endpoint.failed_at = time.monotonic()
                if endpoint is not order[-1]:
                    log.warning("%s. Trying a fallback.", error)
            else:
                self._note(request, answer)
                return answer
        # The work is given up only if no model might take it later, or without its images.
        raise min(failures, key=lambda e: (not isinstance(e, ImageRefused), isinstance(e, Refused)))

    def _for(self, endpoint: Endpoint, request: Request) -> Request:
        if endpoint is self.endpoints[0] or endpoint.sees or not request.has_images:
            return request
        messages = wire.without_images(request.messages, "[An image that you cannot see.]")
        return replace(request, messages=messages)

    def _shrink(self, request: Request) -> bool:
        """Make later prompts smaller than this one, and return whether that is possible."""
        # Never below what every prompt needs, or one refusal would stop the bot.
        smaller = max(int(request.size * 0.7), self._fixed + _LEAST_ROOM)
        if smaller < request.size:
            self._shrunk = (smaller, time.monotonic() + _SHRUNK_SECONDS)
        return smaller < request.size

    def _note(self, request: Request, answer: Answer) -> None:
        """Correct our count of tokens by the provider's, in the safe direction only."""
        self.answered_at = time.monotonic()
        if not request.has_images:
            ratio = min(2.5, max(1.0, answer.prompt_tokens / max(request.size, _TELLING_SIZE)))
            self._undercount = max(ratio, 0.98 * self._undercount + 0.02 * ratio)
