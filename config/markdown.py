"""Find settings that were written in the body of a Markdown bot file, which is its persona."""

import re
from pathlib import Path

from denizen.config.bot import BotSettings
from denizen.config.errors import OperatorError
from denizen.config.limits import Limits

# `key: value` as YAML, JSON or TOML has it, also inside a list, a quotation or a comment.
_KEY_LINE = re.compile(r"""[\s>*+`"'{<!#-]*+(\w++)[*`"']*+\s*+[:=](?!//)[*\s]*+(.*)""")
_DATA = re.compile(r"""(true|false|[\d.,_]+)$|\{|\[[^\]]*+(\](?!\()|$)|["']?\$\{""", re.IGNORECASE)
_SECRET_KEY = re.compile(r"(\w+_)?(token|password)|\w+_key", re.IGNORECASE)
_KEYS = {*BotSettings.model_fields, *Limits.model_fields, "api_base"}


def refuse_keys(body: str, path: Path, first_line: int) -> None:
    """Raise at a setting in the body, where it would have no effect and be shown to the model."""
    above = ""
    for number, line in enumerate(body.split("\n"), start=first_line):
        if (found := _KEY_LINE.match(line)) and _is_setting(found[1], found[2], above):
            raise OperatorError(
                f"{path}:{number}: this setting would become part of the persona; put the keys "
                "between two --- lines at the very top, with no title, comment or code fence "
                "above them. If the line is meant as text, reword it"
            )
        above = line.strip() or above


def _is_setting(key: str, value: str, above: str) -> bool:
    """Tell a setting from prose such as "Tools: a spade and a rake", by its key and value."""
    value = re.split(r"\s(?:#|-->)", value, maxsplit=1)[0].strip().rstrip(",`")
    is_data, is_one_word = bool(_DATA.match(value)), len(value.split()) <= 1
    if _SECRET_KEY.fullmatch(key) and value:
        return is_data or is_one_word
    if key in _KEYS:
        return is_data or is_one_word or key in ("persona", "policies")
    # A key with a capital, or a misspelt one at the start of misplaced front matter.
    return is_data and (key.lower() in _KEYS or (above == "---" and key.islower()))
