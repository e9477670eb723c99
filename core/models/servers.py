"""Ask a server of the operator's own what it is, and what its models can do."""

import os
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from denizen.config.models import SingleModel

OLLAMA = "ollama_chat/"
_ONE_AT_A_TIME = (OLLAMA, "lm_studio/", "llamafile/")
# What llama.cpp, LM Studio and Ollama give as `owned_by` in their OpenAI-style list of models.
_OWNERS = {"llamacpp", "organization_owner", "library"}
_SECONDS = 5


@dataclass(frozen=True)
class Profile:
    """What a server says of a model. None stands for what it does not say."""

    one_at_a_time: bool = False
    tools: bool | None = None
    vision: bool | None = None
    reasons: bool = False
    context_length: int | None = None
    parameters: int | None = None


def is_own(address: str | None) -> bool:
    """Return whether the address is on this machine or a private network."""
    host = urlsplit(address or "").hostname or ""
    with suppress(ValueError):
        return not ip_address(host).is_global
    return bool(host) and ("." not in host or host.endswith((".local", ".internal", ".localhost")))


def address_of(model: SingleModel) -> str | None:
    """Return the address that litellm will call, unless it is a provider's own."""
    if model.name.startswith(OLLAMA):
        return model.api_base or os.environ.get("OLLAMA_API_BASE") or "http://localhost:11434"
    return model.api_base


def key_of(model: SingleModel) -> str:
    """Return a name for the model's server that is the same however its address is written."""
    url = urlsplit(address_of(model) or "")
    host = url.netloc.rpartition("@")[2].lower()
    for loopback in ("127.0.0.1", "[::1]", "0.0.0.0"):
        host = host.replace(loopback, "localhost")
    return host or model.name.partition("/")[0]


def assumed(model: SingleModel) -> Profile:
    """Return what the model's name and address tell, before its server is asked."""
    hosted = _is_cloud({"name": model.name}) or key_of(model) == "ollama.com"
    return Profile(one_at_a_time=model.name.startswith(_ONE_AT_A_TIME) and not hosted)


def can_be_asked(model: SingleModel) -> bool:
    if model.name.startswith(OLLAMA):
        return True
    return model.name.startswith("openai/") and is_own(model.api_base)


def ask(model: SingleModel) -> Profile | None:
    """Return what the server says of the model, or None if it cannot say yet. This blocks."""
    import httpx  # slow, and `denizen check` must be quick

    key = model.api_key.get_secret_value() if model.api_key else None
    try:
        with _client(address_of(model) or "", key) as server:
            if model.name.startswith(OLLAMA):
                return _ask_ollama(server, model)
            listed = server.get("/models")
            if listed.is_server_error:  # llama.cpp, while it loads
                return None
            rows = [row for row in listed.json()["data"] if not _is_cloud({"name": row["id"]})]
            own = [row for row in rows if len(rows) == 1 or f"openai/{row['id']}" == model.name]
            return Profile(
                one_at_a_time=any(row.get("owned_by") in _OWNERS for row in rows),
                parameters=(own[0].get("meta") or {}).get("n_params") if own else None,  # llama.cpp
            )
    except (httpx.HTTPError, httpx.InvalidURL):
        return None
    except (ValueError, KeyError, TypeError, AttributeError):  # some other kind of server
        return assumed(model)


def _ask_ollama(ollama: Any, model: SingleModel) -> Profile | None:
    if not ollama.get("/api/tags").json()["models"]:
        return None
    response = ollama.post("/api/show", json={"model": model.name.removeprefix(OLLAMA)})
    if not response.is_success:  # it may yet be pulled
        return None
    shown = response.json()
    able, info = shown.get("capabilities"), shown.get("model_info") or {}
    return Profile(
        one_at_a_time=assumed(model).one_at_a_time and not _is_cloud(shown),
        tools="tools" in able if able else None,
        vision="vision" in able if able else None,
        reasons="thinking" in (able or ()),
        context_length=info.get(f"{info.get('general.architecture')}.context_length"),
        parameters=info.get("general.parameter_count"),
    )


def first_ollama_model() -> dict[str, Any] | None:
    """Return the settings for a chat model that a running Ollama has on its own disk."""
    import httpx

    host = os.environ.get("OLLAMA_HOST") or "127.0.0.1"
    try:
        url = httpx.URL(host if "://" in host else f"http://{host}")
        url = url if url.port or "://" in host else url.copy_with(port=11434)
        with _client(str(url), None) as ollama:
            for row in ollama.get("/api/tags").json()["models"]:
                if _is_cloud(row):
                    continue
                response = ollama.post("/api/show", json={"model": row["name"]})
                shown = response.json() if response.is_success else {}
                able = shown.get("capabilities")
                chats = "completion" in able if able else "embed" not in row["name"]
                if chats and not _is_cloud(shown):
                    return {"name": OLLAMA + row["name"], "api_base": str(url).rstrip("/")}
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError):
        pass  # nothing there, or something that is not Ollama
    return None


def _is_cloud(row: dict[str, Any]) -> bool:
    """Return whether Ollama passes this model's prompts on to another host."""
    named = row.get("name", "").lower().endswith((":cloud", "-cloud"))
    return bool(named or row.get("remote_host") or row.get("remote_model"))


def _client(address: str, key: str | None) -> Any:
    import httpx

    return httpx.Client(
        base_url=address,
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=_SECONDS,
        trust_env=False,
        verify=address.startswith("https"),  # loading certificates is slow
    )
