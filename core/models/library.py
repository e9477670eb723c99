"""litellm, imported on first use and told to leave the network and the environment alone."""

import logging
import os
import threading
from functools import cache
from typing import Any

from denizen.core.models import hub
from denizen.core.secrets import redact

_LOADING = threading.Lock()


def load_litellm() -> Any:
    """Takes seconds the first time; call it from a thread."""
    with _LOADING:  # a turn and the embedder often ask at once
        return _load()


@cache
def _load() -> Any:
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    from denizen.core.models.local import LocalModel

    litellm.suppress_debug_info = True  # it prints to stdout
    logging.getLogger("LiteLLM").handlers.clear()  # ours hides secrets
    litellm.custom_provider_map.append({"provider": hub.PROVIDER, "custom_handler": LocalModel()})
    litellm.utils.custom_llm_setup()  # type: ignore[no-untyped-call]
    litellm.encoding.encode_ordinary("")  # or the first count loads it on the event loop
    return litellm


def first_line(error: BaseException) -> str:
    lines = redact(str(error)).strip().splitlines() or [type(error).__name__]
    return lines[0][:300].rstrip(".")
