"""Keep keys and tokens out of logs, errors and traces."""

import json
import re
from collections.abc import Mapping
from urllib.parse import quote

from pydantic import BaseModel, SecretStr

_SHORTEST = 6  # a placeholder such as "x" or "none" would blot out ordinary words
# What the guides of local model servers tell people to give as a key.
_PLACEHOLDERS = {"ollama", "lm-studio", "unused", "not-needed", "anything", "placeholder"}
_SECRET_NAME = re.compile(r"(API_KEY|TOKEN|PASSWORD|SECRET|ACCESS_KEY)$")
_known: set[str] = set()


def register(value: object) -> None:
    """Note every `SecretStr` in a piece of config."""
    if isinstance(value, SecretStr):
        secret = value.get_secret_value().strip()
        if len(secret) >= _SHORTEST and secret.lower() not in _PLACEHOLDERS:
            # Errors quote what they were given, in an address, in JSON or by `repr`.
            forms = (quote(secret, safe="", errors="replace"), json.dumps(secret)[1:-1])
            _known.update([secret, repr(secret)[1:-1], *forms])
    elif isinstance(value, BaseModel):
        register([item for _, item in value])
    elif isinstance(value, list):
        for item in value:
            register(item)


def register_env(env: Mapping[str, str]) -> None:
    register([SecretStr(value) for name, value in env.items() if _SECRET_NAME.search(name)])


def redact(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    return text
