"""Write bot files from text that the operator did not type."""

import io
import json
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString
from sqlmodel import Session, select

from denizen.config.bot import BotSettings
from denizen.config.document import Document
from denizen.config.loader import Config, bot_settings
from denizen.config.text_files import LARGEST
from denizen.core.base.errors import OperatorError
from denizen.core.store.tables import Account, Entry, Line, State

VARIABLE = re.compile(r"(?<!\$)\$\{([A-Za-z_]\w*)\}")
_NAME = re.compile(r"[^\W_][\w-]{0,49}")


def literal(text: str) -> str:
    """Escape `${NAME}`, so that loading the file gives this text back and reads no variable."""
    return re.sub(r"\$\{[A-Za-z_]\w*\}", r"$\g<0>", text)


def path_of(config: Config, name: str) -> Path:
    if not _NAME.fullmatch(name) or name.lower() == "readme":
        raise OperatorError(f"{name!r}: a bot's name is one word of letters, digits, _ and -")
    return config.bots_dir / f"{name}.yaml"


def is_free(session: Session, config: Config, name: str) -> bool:
    """Tell whether a new bot may take this name.

    A removed file leaves its memory behind, which a new bot must not inherit.
    """
    files = config.bots_dir.iterdir() if config.bots_dir.is_dir() else ()
    if any(path.stem.casefold() == name.casefold() for path in [*files, config.document.path]):
        return False
    columns = (Entry.bot, Line.home, Account.bot, State.bot)
    return not any(session.exec(select(c).where(c == name).limit(1)).first() for c in columns)


def require_free(session: Session, config: Config, name: str) -> None:
    path_of(config, name)
    if not is_free(session, config, name):
        raise OperatorError(f"there is a bot named '{name}', or its memory; choose a new name")


def render(path: Path, data: dict[str, Any]) -> str:
    """Return the text of a bot file. Comments stay, if the data was read by `read`."""
    written = io.StringIO()
    _yaml().dump(_in_paragraphs(data), written)
    text = written.getvalue()
    if len(text.encode()) > LARGEST:
        raise OperatorError(f"the bot's file would be over {LARGEST:,} bytes; shorten a block")
    if Document.parse(text, path, {}).data != data:  # the emitter folds some odd text wrongly
        return json.dumps(data, indent=1)
    return text


def validate(path: Path, text: str, env: dict[str, str]) -> BotSettings:
    return bot_settings(Document.parse(text, path, env))


def read(text: str) -> dict[str, Any]:
    data: dict[str, Any] = _yaml().load(text)
    return data


def save(path: Path, text: str) -> None:
    """Replace a bot file in one step, since `denizen run` reads the folder at any moment."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.new")
    unfinished.touch(path.stat().st_mode & 0o777 if path.exists() else 0o644)
    unfinished.write_text(text, "utf-8")
    unfinished.replace(path)


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, LARGEST
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def _in_paragraphs(value: Any) -> Any:
    if isinstance(value, dict | list):
        for key, item in list(value.items() if isinstance(value, dict) else enumerate(value)):
            if (changed := _in_paragraphs(item)) is not item:
                value[key] = changed
    elif isinstance(value, str) and "\n" in value and value == value.strip():
        return LiteralScalarString(value) if value.replace("\n", "").isprintable() else value
    return value
