"""Sort a provider's errors by who can act on them."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

from denizen.config.models import SingleModel
from denizen.core.base.errors import OperatorError, Refused, TryLater
from denizen.core.models.bodies import Exchange
from denizen.core.models.library import first_line

# The status says what kind of failure it is. Words only choose within that kind, since a 400
# can mean almost anything.
_words = partial(re.compile, flags=re.IGNORECASE)
_TOO_LONG = _words(
    r"context.?(window|length|size|limit)|too many tokens|reduce the length"
    r"|(prompt|input|request|message|content|payload)s?\b.{0,30}too (long|large)"
    r"|maximum.{0,30}tokens|tokens?.{0,40}exceed|exceed.{0,40}tokens?"
)
_ABOUT_THE_ANSWER = _words(r"^(?!.*(context|input|prompt)).*(max_?\w*tokens|output tokens)")
_CONTEXT_FULL = _words(r"exceeds? the available context|maximum context length")  # with a 500
_NEVER_FITS = _words(r"request too large")  # for a whole minute's allowance, so waiting is no use
_FILTERED = _words(r"moderation|flagged|guardrail|request blocked|content.?(policy|filter|manag)")
_NO_KEY = _words(r"api.?key|credentials")
_BAD_KEY = _words(
    r"(invalid|incorrect|missing|no|valid) (x-)?(api.?key|credentials)"
    r"|api.?key.{0,20}(not valid|invalid|expired|not found|missing)"
)
_NO_TOOLS = _words(r"not support (tool|function)|enable-auto-tool-choice|that support tool use")
_NO_ACCESS = _words(
    r"model.{0,80}(not found|not exist)|invalid model"
    r"|credit balance|usage limits|location is not supported"
)
_BAD_SAMPLE = _words(
    r"tool_use_failed|output_parse_failed|json_validate_failed|failed_generation"
    r"|tool call validation failed|failed to call a function|error parsing tool call"
)
_REASONING_WANTED = _words(
    r"reasoning_content.{0,60}(passed back|missing)|missing.{0,9}reasoning_c"
)
# Google counts within its one list of declarations, and others within `tools`.
_TOOL_INDEX = (_words(r"function_?declarations\[(\d+)"), _words(r"\btools[\[./](\d+)"))
_TOOL_NAME = _words(r"(?:schema|parameters) (?:for|of) (?:function|tool) \W{0,2}([\w.-]+)")
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
_NOISE = re.compile(
    r"^(((litellm\.)?\w+(Error|Exception)|litellm\.Timeout|Timeout Error)(: | - ))+"
)
_LONGEST_WAIT = 3600


class PromptTooLong(Exception):
    """The provider counts differently, or has a smaller window than the config says."""


class TimedOut(TryLater):
    """The model gave no answer in time."""


class BadSample(TryLater):
    """The model wrote a call or JSON that its server could not parse. The next may be fine."""


class ServerError(TryLater):
    """A status of 500, which some servers give for a request that they cannot handle."""


class NotAvailable(OperatorError):
    """The server has no such model for this account, or none that takes this request."""


class CannotCallTools(OperatorError):
    """The server refuses any request that offers tools to this model."""


class BadRequest(Refused):
    """The server finds fault with the request, and we cannot tell with what part."""


class ImageRefused(Refused):
    """A request with images failed, and might succeed without them."""


class ReasoningWanted(Refused):
    """The server wants `reasoning_content` on the model's earlier replies."""


class NoRoomToAnswer(Refused):
    """The model reached its limit of tokens before it began its answer."""


class ToolRefused(Refused):
    """The server refuses the schema of one tool."""

    def __init__(self, reason: str, tool: dict[str, Any]) -> None:
        super().__init__(reason)
        self.tool = tool


KINDS = (TryLater, OperatorError, Refused, PromptTooLong)


def describe(model: SingleModel) -> str:
    address = re.sub(r"//[^/]*@", "//", model.api_base or "")
    return f"model {model.name}" + (f" at {address}" if address else "")


def explain(
    error: Exception,
    model: SingleModel,
    seen: Exchange,
    tools: Sequence[dict[str, Any]],
    timeout: float | None,
) -> Exception:
    """Turn any error of a call into one of `KINDS`, with the cause and the fix.

    The server's own status counts, if it answered: litellm changes it to suit the wording.
    """
    if isinstance(error, KINDS):
        return error
    said = _NOISE.sub("", first_line(error)).partition(" Original exception:")[0]
    who, whole = describe(model), seen.error or str(error)
    status = seen.status if (seen.status or 0) >= 400 else getattr(error, "status_code", None)
    if status not in (401, 402, 403, 429) and _BAD_SAMPLE.search(whole):
        return BadSample(f"{who} wrote something that its server could not parse ({said})")
    if status in (400, 403) and _FILTERED.search(said):
        return Refused(f"{who} refused the content ({said}); a fallback model might take it")
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(said)):
        return _no_key(who, said)
    if seen.status is None and _NO_KEY.search(said):  # nothing was sent, for lack of one
        return _no_key(who, said)
    if _is_too_long(status, said, str(error)):
        return PromptTooLong(f"{who} finds the prompt too long; lower model.context_window")
    if status in (400, 404, 422, 500) and _NO_TOOLS.search(said):
        return CannotCallTools(f"{who} cannot call tools ({said}); set model.tools to false")
    if status in (400, 422) and (tool := _tool_at_fault(whole, tools)):
        return ToolRefused(f"{who} refused the tool {tool['function']['name']} ({said})", tool)
    if status in (402, 403, 404, 405) or (status in (400, 422) and _NO_ACCESS.search(said)):
        kind = OperatorError if status == 402 else NotAvailable
        fix = "check model.name, model.api_base, model.api_key and the account"
        return kind(f"{who} is not available ({said}); {fix}")
    if status in (400, 415, 422):
        refusal = ReasoningWanted if _REASONING_WANTED.search(said) else BadRequest
        return refusal(f"{who} refused the request ({said}); check model.params")
    wait = max(0, min(_LONGEST_WAIT, _asked_wait(error)))
    if status == 429:  # work that is asked to wait is never parked
        return TryLater(f"{who} is over its rate limit or quota ({said})", wait or 0.5)
    if timeout and (status == 408 or isinstance(error, TimeoutError)):
        return TimedOut(f"{who} gave no answer in {timeout:g} s; check it, or model.timeout")
    return (ServerError if seen.status in (500, 501) else TryLater)(
        f"{who} is unreachable or failing ({said}); check that it is up, and model.api_base", wait
    )


def may_be_about_schema(failure: Exception) -> bool:
    """Return whether the request might succeed without its schema for the answer."""
    return isinstance(failure, BadRequest | BadSample | ServerError | NotAvailable)


def for_images(failure: Exception) -> Exception:
    """Put a failure down to the request's images, unless it clearly has another cause.

    Servers refuse images with nearly any status. If the cause is another, the next try shows it.
    """
    if isinstance(failure, Refused | ServerError | NotAvailable | PromptTooLong):
        return ImageRefused(str(failure))
    return failure


def _no_key(who: str, said: str) -> OperatorError:
    fix = "set model.api_key, or the provider's key variable"
    return OperatorError(f"{who} has no valid key ({said}); {fix}")


def _is_too_long(status: int | None, said: str, whole: str) -> bool:
    if status in (400, 422):
        return bool(_TOO_LONG.search(whole)) and not _ABOUT_THE_ANSWER.search(said)
    words = {429: _NEVER_FITS, 500: _CONTEXT_FULL}.get(status or 0)
    return status == 413 or bool(words and words.search(said))


def _tool_at_fault(text: str, tools: Sequence[dict[str, Any]]) -> dict[str, Any] | None:
    named = _TOOL_NAME.search(text)
    for tool in tools:
        if named and tool["function"]["name"] == named[1]:
            return tool
    counted = next(filter(None, (pattern.search(text) for pattern in _TOOL_INDEX)), None)
    return tools[int(counted[1])] if counted and int(counted[1]) < len(tools) else None


def _asked_wait(error: Exception) -> float:
    """Return the seconds that the server asked us to wait, or 0.

    Azure gives milliseconds, HTTP gives seconds or a date, and Google puts it in the body.
    """
    response = getattr(error, "response", None)
    headers = getattr(error, "litellm_response_headers", None) or getattr(response, "headers", {})
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return float(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    found = _RETRY_DELAY.search(str(error))
    return float(found[1]) if found else 0
