"""A bot's file, as it can leave this installation: no secrets, and no shared blocks."""

import copy
import re
from typing import Any

from denizen.core.admin.transfer.bot_files import VARIABLE, literal
from denizen.core.base import secrets
from denizen.core.bot import Bot
from denizen.core.platform.interface import installed_platforms

_WORD = r"(key|token|password|secret|credentials?|authorization)"
_SECRET_KEY = re.compile(rf"(?i)(^|[_-]){_WORD}$")
_SECRET_TEXT = re.compile(rf"(?i)^\w+://[^/\s]*@|^\S*{_WORD}=\S+$")
_SECRET_PARENTS = ("env", "headers", "extra_headers")
_PROSE = ("persona", "policies", "blocks", "accepts", "returns", "schedules")
_ONLY_A_VARIABLE = re.compile(r"(?i)((bearer|basic|token) )?\$\{\w+\}")


def keys_of(bot: Bot) -> tuple[dict[str, Any], list[str]]:
    """Return a bot's keys for export, and the variables that now stand for its secrets."""
    keys = copy.deepcopy(bot.file.document.data)
    blocks = [{k: v for k, v in one.items() if k != "home"} for one in keys.get("blocks") or []]
    for block in bot.config.settings.blocks:
        if block.label in bot.settings.shared_blocks:
            given = block.model_dump(exclude_unset=True, exclude={"home"})
            blocks.append({k: literal(v) if isinstance(v, str) else v for k, v in given.items()})
    keys.pop("shared_blocks", None)
    if blocks:
        keys["blocks"] = blocks
    variables: list[str] = []
    declared = _declared_secrets(bot)

    def clean(value: Any, at: tuple[str, ...], before: object = None) -> Any:
        if isinstance(value, dict):
            return {key: clean(item, (*at, str(key))) for key, item in value.items()}
        if isinstance(value, list):
            pairs = enumerate(zip(value, [None, *value], strict=False))
            return [clean(item, (*at, str(index)), last) for index, (item, last) in pairs]
        if value is None or isinstance(value, bool) or _ONLY_A_VARIABLE.fullmatch(str(value)):
            return value
        if at in declared or _is_secret(str(value), at, before):
            name = re.sub(r"^(?=\d)|[^A-Z0-9]", "_", "_".join([bot.name, *at]).upper())
            variables.append(name)
            return f"${{{name}}}"
        return secrets.redact(value) if isinstance(value, str) else value

    return clean(keys, ()), variables


def variables_in(text: str) -> list[str]:
    return sorted(set(VARIABLE.findall(text)))


def _declared_secrets(bot: Bot) -> set[tuple[str, ...]]:
    return {
        ("platforms", name, key)
        for name, platform in (installed_platforms() if bot.settings.platforms else {}).items()
        for key, field in platform.model_fields.items()
        if "SecretStr" in str(field.annotation)
    }


def _is_secret(text: str, at: tuple[str, ...], before: object) -> bool:
    if at[0] in _PROSE:
        return False
    after_a_flag = str(before).startswith("-") and _SECRET_KEY.search(str(before))
    by_place = at[-2:] == ("mcp", "url") or any(part in _SECRET_PARENTS for part in at[:-1])
    return bool(by_place or after_a_flag or _SECRET_KEY.search(at[-1]) or _SECRET_TEXT.search(text))
