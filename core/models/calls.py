"""What a model is asked, and what comes of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from denizen.core.models import tokens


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
    """The longest answer that is of use. It is left out for a model that reasons first."""
    quick: bool = False
    """A short question of our own. It is tried once, and a hosted model gets 30 s for it."""

    @cached_property
    def size(self) -> int:
        return sum(map(tokens.count_json, [*self.messages, *self.tools]))

    @property
    def has_images(self) -> bool:
        return any(message.get(tokens.IMAGES) for message in self.messages)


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
    cut_short: bool = False
    """Whether the model was stopped at its limit of tokens."""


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
