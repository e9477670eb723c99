"""Sort a provider's errors by who can act on them."""

import re
from contextlib import suppress

from denizen.config.models import SingleModel
from denizen.core.errors import OperatorError, Refused, TryLater
from denizen.core.models.library import first_line

_TOO_LONG = re.compile(
    r"context.?(window|length|size|limit)|too (long|large|many tokens)|maximum.{0,30}tokens"
    r"|tokens?.{0,40}exceed|exceed.{0,40}tokens?|reduce the length",
    re.IGNORECASE,
)
_NO_KEY = re.compile(r"api.?key|credentials", re.IGNORECASE)
_NO_TOOLS = re.compile(r"not support (tool|function)|enable-auto-tool-choice", re.IGNORECASE)
_NO_MODEL = re.compile(r"model.{0,80}(not found|not exist)|invalid model|credit balance", re.I)
_NOISE = re.compile(r"^((litellm\.)?\w+(Error|Exception)|litellm\.Timeout)(: | - )")


class PromptTooLong(Exception):
    """The provider counts differently, or has a smaller window than the config says."""


def explain(error: Exception, model: SingleModel) -> Exception:
    said = first_line(error)
    while _NOISE.match(said):
        said = _NOISE.sub("", said)
    address = re.sub(r"//[^/]*@", "//", model.api_base or "")
    who = f"model {model.name}" + (f" at {address}" if address else "")
    status = getattr(error, "status_code", None)
    if status in (401, 403) or (status != 429 and _NO_KEY.search(said)):
        fix = "set model.api_key, or the provider's key variable"
        return OperatorError(f"{who} has no valid key ({said}); {fix}")
    if status == 413 or (status != 429 and _TOO_LONG.search(str(error))):
        return PromptTooLong(f"{who} finds the prompt too long; lower model.context_window")
    if _NO_TOOLS.search(said):
        return OperatorError(f"{who} cannot call tools ({said}); set model.tools to false")
    if status in (402, 404) or _NO_MODEL.search(said):
        fix = "check model.name, model.api_base and the account"
        return OperatorError(f"{who} is not available ({said}); {fix}")
    if status in (400, 422):
        return Refused(f"{who} refused the request ({said}); check model.params")
    if status == 429:
        wait = _retry_after(error) or 0.5  # work that is asked to wait is never parked
        return TryLater(f"{who} is over its rate limit or quota ({said})", wait)
    if status == 408 or isinstance(error, TimeoutError):
        return TryLater(f"{who} gave no answer in {model.timeout:g} s; check it, or model.timeout")
    return TryLater(
        f"{who} is unreachable or failing ({said}); check that it is up, and model.api_base",
        _retry_after(error),
    )


def _retry_after(error: Exception) -> float:
    headers = getattr(error, "litellm_response_headers", None) or getattr(
        getattr(error, "response", None), "headers", None
    )
    with suppress(ValueError):
        return max(0, min(3600, float((headers or {}).get("retry-after", 0))))
    return 0
