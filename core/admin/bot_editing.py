"""Edit a bot's file in place. It is read as written, so `${NAME}` is never expanded here."""

import hashlib
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import case
from sqlmodel import Session, col, update

from denizen.config import yaml_editing
from denizen.config.bot import BUILT_IN_LABELS
from denizen.config.document import Document
from denizen.config.loader import FRONT_MATTER, Config
from denizen.config.models import CONNECTION_KEYS
from denizen.config.text_files import read_text
from denizen.core.abilities.tools.settings import check_tools
from denizen.core.admin import Conflict, NotFound
from denizen.core.admin.explain.replay import bot_file
from denizen.core.base.errors import OperatorError
from denizen.core.base.secrets import redact
from denizen.core.models import catalog
from denizen.core.store.tables import Line

_NAME = re.compile(r"(?!readme$)[a-z0-9][a-z0-9_-]{0,49}")
EDITING = threading.Lock()


@dataclass
class EditedFile:
    """A bot's file as it was read, and its keys, which may be changed and written back."""

    path: Path
    text: str
    front: str
    """The part that is YAML."""
    body: str | None
    """The rest of a Markdown file. None in a YAML file."""
    data: dict[str, Any]

    @property
    def version(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]


def set_blocked(config: Config, name: str, accounts: Sequence[str], blocked: bool) -> None:
    """Add accounts to `limits.block`, or take them out of it."""

    def escaped(special: str) -> list[str]:
        """An account's id is someone else's text: it must not become a variable or a pattern."""
        keys = [re.sub(special, r"[\g<0>]", key) for key in accounts]
        return [re.sub(r"\$(?=\{[A-Za-z_]\w*\})", "$$", key) for key in keys]

    keys = escaped(r"[^\w\]:.@!^${}-]")
    with EDITING:
        file = open_file(config, name)
        limits = file.data["limits"] = file.data.get("limits") or {}
        if not isinstance(limits, dict) or not isinstance(limits.get("block") or [], list):
            raise OperatorError(f"{file.path}: limits.block should be a list; fix it there")
        gone = [] if blocked else [*keys, *escaped(r"[*?\[]")]  # as a person would have typed them
        set_names(limits, "block", gone, keys if blocked else [])
        write_file(config, name, file)


def set_model(config: Config, file: EditedFile, name: str) -> None:
    """Name another model, and drop the keys that described the old one. "" is the default."""
    written = file.data.get("model")
    model = dict(written) if isinstance(written, dict) else {"name": written}
    usual = config.settings.model.name
    providers = {(one or usual).split("/")[0] for one in (model.get("name"), name)}
    outdated = {"price", "tools", *(CONNECTION_KEYS if len(providers) > 1 else ())}
    model = {key: value for key, value in model.items() if key not in outdated} | {"name": name}
    if not name:
        del model["name"]
    if model:
        file.data["model"] = model if isinstance(written, dict) else name
    else:
        file.data.pop("model", None)


def rename_block(block: dict[str, Any], label: str) -> None:
    """Give a block of a file another label. `move_lines` must follow, once the file is saved."""
    if built_in := {block["label"], label} & set(BUILT_IN_LABELS):
        raise OperatorError(f"'{min(built_in)}' is built in; add a block, and do not rename one")
    if block.get("home"):
        raise OperatorError(f"other bots share '{block['label']}', so it cannot be renamed here")
    block["label"] = label


def move_lines(session: Session, bot: str, renamed: Mapping[str, str]) -> None:
    """Move the lines of renamed blocks, with their history, from each old label to the new one."""
    if renamed:
        theirs = update(Line).where(col(Line.home) == bot, col(Line.label).in_(renamed))
        session.exec(theirs.values(label=case(dict(renamed), value=Line.label)))


def new_file(config: Config, name: str) -> EditedFile:
    """Start the file of a new bot."""
    if not _NAME.fullmatch(name):
        raise OperatorError("a bot's name is up to 50 small letters, digits, _ and -")
    path = config.bots_dir / f"{name}.yaml"
    if name in map(str.lower, config.bot_names()) or os.path.lexists(path):
        raise Conflict(f"the name '{name}' is taken; choose another")
    return EditedFile(path, "", "", None, {})


def open_file(config: Config, name: str) -> EditedFile:
    """Read a bot's file."""
    path = next((path for path in config.bot_paths() if path.stem == name), None)
    if path is None:
        raise NotFound("there is no bot of that name")
    text = front = read_text(path)
    body = None
    if path.suffix.lower() == ".md":
        match = FRONT_MATTER.match(text)
        front, body = (match[2], text[match.end() :]) if match else ("", text)
    return EditedFile(path, text, front, body, Document.parse(front, path, {}).data)


def set_names(data: Any, key: str, gone: Sequence[str], wanted: Sequence[str]) -> None:
    """Remove some items from a list and add others, leaving the rest in their order."""
    items = [item for item in data.get(key) or [] if item not in gone]
    data[key] = items + [name for name in dict.fromkeys(wanted) if name not in items]


def _text(file: EditedFile) -> str:
    front = yaml_editing.with_data(file.front, file.data, file.path)
    if file.body is None:
        return front
    if match := FRONT_MATTER.match(file.text):
        head, rule = file.text[: match.start(2)], file.text[match.end(2) : match.end()]
        return f"{head}{front}{rule}{file.body}"
    body = file.body.removeprefix("\n")
    return f"---\n{front}---\n{body}" if front or body.lstrip().startswith("---") else body


def write_file(config: Config, name: str, file: EditedFile) -> None:
    """Save a file. Its new text is loaded from beside the old one, and only then replaces it."""
    target, text = file.path.resolve(), _text(file)
    try:
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
            draft = Path(folder) / file.path.name
            from_windows = target.exists() and b"\r\n" in target.read_bytes()
            with draft.open("w", encoding="utf-8", newline="\r\n" if from_windows else "\n") as out:
                out.write(text)
                out.flush()
                os.fsync(out.fileno())
            try:
                loaded = bot_file(config, name, draft)
                catalog.check_models(loaded, config)
                check_tools(loaded, config)
            except OperatorError as error:
                raise OperatorError(redact(str(error).replace(str(draft), draft.name))) from None
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise OperatorError(
            f"cannot write {file.path} ({error.strerror}); check its folder"
        ) from None
