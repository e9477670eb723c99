"""Edit a bot's file in place. It is read as written, so `${NAME}` is never expanded here."""

import hashlib
import io
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.tokens import ScalarToken

from denizen.config.document import Document
from denizen.config.loader import FRONT_MATTER, Config
from denizen.config.text_files import read_text
from denizen.core.abilities.tools.settings import check_tools
from denizen.core.admin import Conflict, NotFound
from denizen.core.admin.explain.replay import bot_file
from denizen.core.base.errors import OperatorError
from denizen.core.base.secrets import redact
from denizen.core.models import catalog

_NAME = re.compile(r"(?!readme$)[a-z0-9][a-z0-9_-]{0,49}")
EDITING = threading.Lock()


@dataclass
class EditedFile:
    """A bot's file as it was read, and its keys, which may be changed and written back."""

    path: Path
    text: str
    front: str
    body: str | None
    """None in a YAML file."""
    data: Any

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
        limits = file.data["limits"] = file.data.get("limits") or CommentedMap()
        if not isinstance(limits, dict) or not isinstance(limits.get("block") or [], list):
            raise OperatorError(f"{file.path}: limits.block should be a list; fix it there")
        gone = [] if blocked else [*keys, *escaped(r"[*?\[]")]  # as a person would have typed them
        set_names(limits, "block", gone, keys if blocked else [])
        write_file(config, name, file)


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 10_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def new_file(config: Config, name: str) -> EditedFile:
    """Start the file of a new bot."""
    if not _NAME.fullmatch(name):
        raise OperatorError("a bot's name is up to 50 small letters, digits, _ and -")
    path = config.bots_dir / f"{name}.yaml"
    if name in map(str.lower, config.bot_names()) or os.path.lexists(path):
        raise Conflict(f"the name '{name}' is taken; choose another")
    return EditedFile(path, "", "", None, CommentedMap())


def open_file(config: Config, name: str) -> EditedFile:
    """Read a bot's file, with its comments and quoting."""
    path = next((path for path in config.bot_paths() if path.stem == name), None)
    if path is None:
        raise NotFound("there is no bot of that name")
    text = front = read_text(path)
    body = None
    if path.suffix.lower() == ".md":
        match = FRONT_MATTER.match(text)
        front, body = (match[2], text[match.end() :]) if match else ("", text)
    Document.parse(front, path, {})  # its errors are clear, and never quote the file
    return EditedFile(path, text, front, body, _yaml().load(front) or CommentedMap())


def set_names(data: Any, key: str, gone: Sequence[str], wanted: Sequence[str]) -> None:
    """Remove some items from a list and add others, leaving the rest as written."""
    items = data[key] = data.get(key) or []
    for at in reversed(range(len(items))):
        if items[at] in gone:
            del items[at]
    items.extend([name for name in dict.fromkeys(wanted) if name not in items])
    if not items:
        data[key] = []  # an emptied list that still has comments is written as bad YAML


def _comments(text: str) -> list[str]:
    bare = list(text)
    for token in YAML(typ="safe", pure=True).scan(text):
        if isinstance(token, ScalarToken):
            start, end = token.start_mark.index, token.end_mark.index
            if token.style in ("|", ">"):  # its first line may end in a comment
                start = text.find("\n", start, end) + 1 or end
            bare[start:end] = "\n" * (end - start)
    return [comment.rstrip() for comment in re.findall(r"#.*", "".join(bare))]


def _text(file: EditedFile) -> str:
    out = io.StringIO()
    if file.data:
        _yaml().dump(file.data, out)
    Document.parse(front := out.getvalue(), file.path, {})
    # ruamel ties a comment to the entry above it, and would drop it along with that entry.
    kept = _comments(front)
    front += "".join(f"{comment}\n" for comment in _comments(file.front) if comment not in kept)
    if file.body is None:
        return front
    body = file.body if file.body.startswith("\n") else f"\n{file.body}"
    return f"---\n{front}---{body}"


def write_file(config: Config, name: str, file: EditedFile) -> None:
    """Save a file. Its new text is loaded from beside the old one, and only then replaces it."""
    target, text = file.path.resolve(), _text(file)
    try:
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
            draft = Path(folder) / file.path.name
            with draft.open("w", encoding="utf-8") as out:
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
