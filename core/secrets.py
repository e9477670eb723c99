"""Keep keys and tokens out of logs, errors and traces."""

import re
from collections.abc import Mapping

from pydantic import BaseModel, SecretStr

_SHORTEST = 6  # a placeholder such as "x" or "none" would blot out ordinary words
_SECRET_NAME = re.compile(r"(API_KEY|TOKEN|PASSWORD|SECRET|ACCESS_KEY)$")
_known: set[str] = set()


def register(value: object) -> None:
    """Note every `SecretStr` in a piece of config."""
    if isinstance(value, SecretStr):
        if len(value.get_secret_value()) >= _SHORTEST:
            _known.add(value.get_secret_value())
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
