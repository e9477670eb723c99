"""Sort a provider's errors by who can act on them."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial

from denizen.config.models import SingleModel
from denizen.core.base.errors import OperatorError, Refused, TryLater
from denizen.core.models.library import first_line

# Providers agree on few statuses, so their words are read too.
_words = partial(re.compile, flags=re.IGNORECASE)
_TOO_LONG = _words(
    r"context.?(window|length|size|limit)|too many tokens|reduce the length"
    r"|(prompt|input|request|message|content|payload)s?\b.{0,30}too (long|large)"
    r"|maximum.{0,30}tokens|tokens?.{0,40}exceed|exceed.{0,40}tokens?"
)
_NEVER_FITS = _words(r"request too large")  # for a whole minute's allowance, so waiting is no use
_FILTERED = _words(r"moderation|flagged|guardrail|request blocked|content.?(policy|filter|manag)")
_NO_KEY = _words(r"api.?key|credentials")
_NO_TOOLS = _words(r"not support (tool|function)|enable-auto-tool-choice")
_NO_ACCESS = _words(
    r"model.{0,80}(not found|not exist)|invalid model"
    r"|credit balance|usage limits|location is not supported"
)
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
_NOISE = re.compile(
    r"^(((litellm\.)?\w+(Error|Exception)|litellm\.Timeout|Timeout Error)(: | - ))+"
)
_LONGEST_WAIT = 3600


class PromptTooLong(Exception):
    """The provider counts differently, or has a smaller window than the config says."""


def explain(error: Exception, model: SingleModel) -> Exception:
    said = _NOISE.sub("", first_line(error)).partition(" Original exception:")[0]
    address = re.sub(r"//[^/]*@", "//", model.api_base or "")
    who = f"model {model.name}" + (f" at {address}" if address else "")
    status = getattr(error, "status_code", None)
    if status in (400, 403) and _FILTERED.search(said):
        return Refused(f"{who} refused the content ({said}); a fallback model might take it")
    if status in (401, 403) or (status != 429 and _NO_KEY.search(said)):
        fix = "set model.api_key, or the provider's key variable"
        return OperatorError(f"{who} has no valid key ({said}); {fix}")
    if status == 413 or (_NEVER_FITS if status == 429 else _TOO_LONG).search(str(error)):
        return PromptTooLong(f"{who} finds the prompt too long; lower model.context_window")
    if _NO_TOOLS.search(said):
        return OperatorError(f"{who} cannot call tools ({said}); set model.tools to false")
    if status in (402, 404) or (status != 429 and _NO_ACCESS.search(said)):
        fix = "check model.name, model.api_base and the account"
        return OperatorError(f"{who} is not available ({said}); {fix}")
    if status in (400, 422):
        return Refused(f"{who} refused the request ({said}); check model.params")
    wait = max(0, min(_LONGEST_WAIT, _asked_wait(error)))
    if status == 429:  # work that is asked to wait is never parked
        return TryLater(f"{who} is over its rate limit or quota ({said})", wait or 0.5)
    if status == 408 or isinstance(error, TimeoutError):
        return TryLater(f"{who} gave no answer in {model.timeout:g} s; check it, or model.timeout")
    return TryLater(
        f"{who} is unreachable or failing ({said}); check that it is up, and model.api_base", wait
    )


def _asked_wait(error: Exception) -> float:
    """In milliseconds from Azure, in seconds or as a date by HTTP, and in the body from Google."""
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
