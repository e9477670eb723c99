"""litellm, imported on first use and told to leave the network and the environment alone."""

import gc
import logging
import os
import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import Any

from pydantic import SecretStr

from denizen.core.base.secrets import redact
from denizen.core.models import hub

_LOADING = threading.Lock()
_LOADER = ThreadPoolExecutor(1, "denizen-litellm")  # or a crowd of turns fills the shared pool
_ON_FIRST_CALL = "litellm.proxy.openai_files_endpoints.common_utils"


async def ready_litellm() -> Any:
    """Return litellm, importing it in a thread so that the event loop goes on."""
    import asyncio  # `denizen check` needs this module, and must be quick

    if _load.cache_info().currsize:
        return _load()
    return await asyncio.wrap_future(_LOADER.submit(load_litellm))


def load_litellm() -> Any:
    """Import and return litellm, which takes seconds the first time."""
    with _LOADING:  # a turn and the embedder often ask at once
        return _load()


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Pause the garbage collector.

    An import makes no garbage, but the collector would search all that it makes many times.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@cache
@_without_collecting()
def _load() -> Any:
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    from denizen.core.models.local import LocalModel

    litellm.suppress_debug_info = True  # it prints to stdout
    logging.getLogger("LiteLLM").handlers.clear()  # ours hides secrets
    litellm.custom_provider_map.append({"provider": hub.PROVIDER, "custom_handler": LocalModel()})
    litellm.utils.custom_llm_setup()  # type: ignore[no-untyped-call]
    # Each of these would otherwise hold up the event loop for half a second.
    litellm.encoding.encode_ordinary("")
    with suppress(ImportError):
        import_module(_ON_FIRST_CALL)
    return litellm


def connection(name: str, api_base: str | None, api_key: SecretStr | None) -> dict[str, Any]:
    """Return the options that every kind of litellm call takes. litellm must be loaded."""
    if name.startswith("ollama"):
        # To price a model that it does not list, litellm asks Ollama, and blocks the event loop.
        # `register_model` would ask too.
        free = {"input_cost_per_token": 0.0, "output_cost_per_token": 0.0}
        _load().model_cost.setdefault(name, {"litellm_provider": name.partition("/")[0], **free})
    options = {"model": name, "api_base": api_base}
    if api_key:
        options["api_key"] = api_key.get_secret_value()
    elif api_base and name.startswith("openai/") and not os.getenv("OPENAI_API_KEY"):
        options["api_key"] = "unused"  # the client insists on one; a local server does not
    return options


def first_line(error: BaseException) -> str:
    """Return an error's message as one short line, with no secret in it.

    If it quotes a provider's JSON, the message comes from there: Google's first line is only a
    brace.
    """
    text = redact(str(error)).strip()
    if quoted := re.match(r'[^{\n]*\{.*?"message":\s*"((?:[^"\\]|\\[^n])+)', text[:4000], re.S):
        text = quoted[1].replace('\\"', '"')
    return (text.splitlines() or [type(error).__name__])[0][:300].rstrip(".")
