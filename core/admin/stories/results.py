"""What happened when a story was played."""

from dataclasses import dataclass, field
from typing import Literal

from denizen.core.models.client import Answer

Status = Literal["passed", "failed", "not run"]


@dataclass(frozen=True)
class Check:
    kind: str
    """The key under `expect`, such as `reply_has`."""
    expected: str
    status: Status
    detail: str = ""
    """Why it failed or was not run, with the part of the prompt that matters."""


@dataclass(frozen=True)
class ToolCall:
    tool: str
    arguments: dict[str, object]
    failed: bool


@dataclass
class StepResult:
    line: int
    step: str
    """Who said what, how long the wait was, or which file was loaded."""
    reply: str | None = None
    """None for silence. In a wait, all that was posted."""
    other_posts: list[str] = field(default_factory=list)
    """What the bot would have posted elsewhere, such as an alert."""
    tool_calls: list[ToolCall] = field(default_factory=list)
    requests: list[str] = field(default_factory=list)
    """The text of each request to the model."""
    answers: list[str] = field(default_factory=list)
    """What a real model wrote for each, before any of it was checked or taken out."""
    unanswered: list[str] = field(default_factory=list)
    """The kind of each request that neither a script nor a model answered."""
    checks: list[Check] = field(default_factory=list)


@dataclass
class Usage:
    """The calls of real models. A scripted answer is not one."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    usd: float = 0.0
    unpriced_calls: int = 0
    """Calls of a model whose price is unknown, which `usd` leaves out."""

    def add(self, answer: Answer) -> None:
        self.calls += 1
        self.prompt_tokens += answer.prompt_tokens
        self.completion_tokens += answer.completion_tokens
        self.usd += answer.usd or 0
        self.unpriced_calls += answer.usd is None


@dataclass
class StoryResult:
    story: str
    bot: str
    steps: list[StepResult] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    error: str | None = None
    """Why it could not be played to its end, such as an outage or a spent budget."""

    @property
    def checks(self) -> list[Check]:
        return [check for step in self.steps for check in step.checks]

    @property
    def passed(self) -> bool:
        """Tell whether it was played to its end with no failed check. Some may not have run."""
        return self.error is None and all(check.status != "failed" for check in self.checks)
