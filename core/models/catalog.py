"""What is known of a model before it is called, and which one `auto` means."""

import json
import os
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from denizen.config.loader import BotFile, Config
from denizen.config.models import SingleModel
from denizen.config.section import nearest
from denizen.core.base.errors import OperatorError
from denizen.core.models import servers
from denizen.core.models.hub import PROVIDER
from denizen.core.models.library import load_litellm

DEMO_MODEL = f"{PROVIDER}/HuggingFaceTB/SmolLM2-360M-Instruct"
BY_KEY = {
    "ANTHROPIC_API_KEY": "anthropic/claude-haiku-latest",
    "OPENAI_API_KEY": "openai/gpt-mini-latest",
    "GEMINI_API_KEY": "gemini/gemini-flash-latest",
    "MISTRAL_API_KEY": "mistral/mistral-small-latest",
    "GROQ_API_KEY": "groq/openai/gpt-oss-120b",
    "DEEPSEEK_API_KEY": "deepseek/deepseek-flash",
    "XAI_API_KEY": "xai/grok-latest",
    "OPENROUTER_API_KEY": "openrouter/deepseek/deepseek-v4-flash",
}
_USUAL_WINDOW, _UNKNOWN_WINDOW, _LOCAL_WINDOW = 32_000, 8000, 2000


@dataclass(frozen=True)
class Choice:
    settings: SingleModel
    why: str = ""


@cache
def _price_list() -> dict[str, Any]:
    """Read litellm's price table from its file, because importing litellm takes seconds."""
    spec = find_spec("litellm")
    path = Path(spec.origin if spec and spec.origin else "").parent
    try:
        return dict(json.loads((path / "model_prices_and_context_window_backup.json").read_bytes()))
    except OSError:
        return dict(load_litellm().model_cost)


def facts(name: str) -> dict[str, Any]:
    provider, _, bare = name.partition("/")
    unprefixed = _row(bare)
    same = unprefixed.get("litellm_provider") == provider
    return _row(name) or (unprefixed if same else {})


def _row(name: str) -> dict[str, Any]:
    row = _price_list().get(name, {})
    return dict(_price_list().get(row.get("alias_of", name), row))


def is_local(model: SingleModel) -> bool:
    return model.name.startswith(f"{PROVIDER}/")


def window(model: SingleModel) -> int:
    if model.context_window:
        return model.context_window
    if is_local(model):
        return _LOCAL_WINDOW
    limit = facts(model.name).get("max_input_tokens")
    # Many models count their answer against the same limit.
    return min(_USUAL_WINDOW, int(limit * 0.8)) if limit else _UNKNOWN_WINDOW


def longest_answer(model: SingleModel) -> int:
    """Return the operator's limit on the tokens of an answer, or 0."""
    keys = ("max_completion_tokens", "max_tokens", "num_predict")
    return next((n for key in keys if isinstance(n := model.params.get(key), int) and n > 0), 0)


def calls_tools(model: SingleModel) -> bool:
    if is_local(model):
        return False
    return facts(model.name).get("supports_function_calling") is not False


def sees(model: SingleModel) -> bool:
    """Return whether to show it images. One that nothing is known of is tried."""
    if is_local(model):
        return False
    known = facts(model.name)
    return not known or bool(known.get("supports_vision"))


def has_price(model: SingleModel) -> bool:
    free = is_local(model) or model.name.startswith("ollama")
    return bool(free or model.price or "input_cost_per_token" in facts(model.name))


def price_warning(model: SingleModel) -> str | None:
    if has_price(model):
        return None
    return f"the price of {model.name} is unknown, so only tokens are budgeted; set model.price"


def check_models(file: BotFile, config: Config) -> None:
    """Refuse a model that litellm does not know, or that `limits.daily_usd` could not limit."""
    limits_usd = "daily_usd" in file.settings.limits.model_fields_set
    inherited = {model.name for model in config.settings.model.chain}
    for at, settings in file.every_model():
        for model in settings.chain:
            try:
                check_name(model.name)
            except OperatorError as error:
                if model.name in inherited:
                    raise config.document.error(["model"], str(error)) from None
                raise file.document.error(at, str(error)) from None
            if limits_usd and model.name != "auto" and not has_price(model):
                raise file.document.error(
                    ["limits", "daily_usd"],
                    f"the price of {model.name} is unknown, so this would limit nothing; set "
                    "model.price, as in {input: 0.5, output: 2}, or use limits.daily_tokens",
                )


def check_name(name: str) -> None:
    """Refuse at start a name that would fail at the first mention."""
    provider, _, rest = name.partition("/")
    providers = {str(row.get("litellm_provider")) for row in _price_list().values()} | {PROVIDER}
    well_formed = rest.strip() and not any(map(str.isspace, name))
    if name == "auto" or facts(name) or (well_formed and provider in providers):
        return
    if well_formed and provider in load_litellm().provider_list:
        return
    common = [name.split("/")[0] for name in BY_KEY.values()] + ["ollama_chat", PROVIDER]
    hint = f"for the provider, {nearest(provider, common)}" if rest else "such as openai/" + name
    raise OperatorError(
        f"'{name}' is not a model that litellm knows; write PROVIDER/MODEL ({hint})"
    )


def choose(model: SingleModel) -> Choice:
    """Resolve `auto`: a provider's key, else a running Ollama, else a small local model."""
    if model.name.startswith("ollama/"):  # litellm's route of that name has no chats or tools
        name = servers.OLLAMA + model.name.removeprefix("ollama/")
        return Choice(model.model_copy(update={"name": name}))
    if model.name != "auto":
        return Choice(model)
    if model.api_base or model.api_key:
        raise OperatorError("model: api_base or api_key is set but name is not; add `name`")
    for variable, name in BY_KEY.items():
        if os.environ.get(variable):
            return Choice(model.model_copy(update={"name": name}), f"because {variable} is set")
    if found := servers.first_ollama_model():
        return Choice(model.model_copy(update=found), "from the running Ollama")
    return Choice(
        model.model_copy(update={"name": DEMO_MODEL}),
        "a small demo model that runs here. Set a provider's key, or start Ollama, for a real one",
    )
