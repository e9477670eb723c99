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
from typing import Any, Literal

from fastapi import HTTPException
from pydantic import Field, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.scalarstring import LiteralScalarString
from ruamel.yaml.tokens import ScalarToken

from denizen.adapters.web.console.shapes import Body, Long, Short
from denizen.config.document import Document
from denizen.config.loader import FRONT_MATTER, Config
from denizen.config.text_files import read_text
from denizen.core.abilities.tools.settings import check_tools
from denizen.core.admin.explain.replay import bot_file
from denizen.core.base.errors import OperatorError
from denizen.core.base.secrets import redact
from denizen.core.models import catalog

_NAME = re.compile(r"(?!readme$)[a-z0-9][a-z0-9_-]{0,49}")
_EDITING = threading.Lock()


class BlockForm(Body):
    label: Short
    description: Long = ""
    value: Long = ""
    limit: int = 5000
    read_only: bool = False
    per_person: bool = False


class Form(Body):
    version: Short = ""
    """Of the file that the form was filled from, so that an edit made meanwhile is not lost."""
    persona: Long = ""
    policies: Long = ""
    model: Short = ""
    privacy: Literal["scoped", "open"] = "scoped"
    approval: bool = False
    blocks: list[BlockForm] = Field(default=[], max_length=100)
    tools: list[Short] = Field(default=[], max_length=100)
    """Those given by name or path. One that has settings may hold a key, and is left alone."""


@dataclass
class _File:
    path: Path
    text: str
    front: str
    body: str | None
    """None in a YAML file."""
    data: Any

    @property
    def version(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]


def read(config: Config, name: str) -> Form:
    return _form(_open(config, name))


def save(config: Config, name: str, form: Form) -> None:
    with _EDITING:
        file = _open(config, name) if form.version else _new(config, name)
        if form.version and form.version != file.version:
            raise HTTPException(409, "the file has changed since this form was opened; reload it")
        was, data = _form(file), file.data
        if file.body is not None and "persona" not in data:
            file.body = file.body if form.persona == was.persona else f"\n{form.persona.strip()}\n"
        else:
            _update(data, was, form, ["persona"])
        _update(data, was, form, ["policies", "privacy", "approval"])
        if form.model != was.model:
            where, key = (
                (data["model"], "name") if isinstance(data.get("model"), dict) else (data, "model")
            )
            if form.model.strip():
                where[key] = form.model.strip()
            else:
                where.pop(key, None)
        if form.tools != was.tools:
            _set_names(data, "tools", [x for x in was.tools if x not in form.tools], form.tools)
        if form.blocks != was.blocks:
            _set_blocks(data, was.blocks, form.blocks)
        _write(config, name, file)


def set_blocked(config: Config, name: str, accounts: Sequence[str], blocked: bool) -> None:
    # An account's id is someone else's text: it must not become a variable or a pattern.
    keys = [re.sub(r"([*?\[])", r"[\1]", key) for key in accounts]
    keys = [re.sub(r"\$(?=\{[A-Za-z_]\w*\})", "$$", key) for key in keys]
    with _EDITING:
        file = _open(config, name)
        limits = file.data["limits"] = file.data.get("limits") or CommentedMap()
        if not isinstance(limits, dict) or not isinstance(limits.get("block") or [], list):
            raise OperatorError(f"{file.path}: limits.block should be a list; fix it there")
        _set_names(limits, "block", [] if blocked else keys, keys if blocked else [])
        _write(config, name, file)


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 10_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def _new(config: Config, name: str) -> _File:
    if not _NAME.fullmatch(name):
        raise OperatorError("a bot's name is up to 50 small letters, digits, _ and -")
    path = config.bots_dir / f"{name}.yaml"
    if name in map(str.lower, config.bot_names()) or os.path.lexists(path):
        raise HTTPException(409, f"the name '{name}' is taken; choose another")
    return _File(path, "", "", None, CommentedMap())


def _open(config: Config, name: str) -> _File:
    path = next((path for path in config.bot_paths() if path.stem == name), None)
    if path is None:
        raise HTTPException(404, "there is no bot of that name")
    text = front = read_text(path)
    body = None
    if path.suffix.lower() == ".md":
        match = FRONT_MATTER.match(text)
        front, body = (match[2], text[match.end() :]) if match else ("", text)
    Document.parse(front, path, {})  # its errors are clear, and never quote the file
    return _File(path, text, front, body, _yaml().load(front) or CommentedMap())


def _form(file: _File) -> Form:
    data = Document.parse(file.front, file.path, {}).data
    model = data.get("model")
    try:
        return Form(
            version=file.version,
            persona=data.get("persona") or (file.body or "").strip(),
            model=(model.get("name") if isinstance(model, dict) else model) or "",
            blocks=[
                BlockForm(
                    **{
                        k: v
                        for k, v in block.items()
                        if k in BlockForm.model_fields and v is not None
                    }
                )
                for block in data.get("blocks") or []
            ],
            tools=[tool for tool in data.get("tools") or [] if isinstance(tool, str)],
            **{key: data[key] for key in ("policies", "privacy", "approval") if data.get(key)},
        )
    except (ValidationError, AttributeError, TypeError):
        raise OperatorError(
            f"{file.path} has a value that the form cannot show; run `denizen check`"
        ) from None


def _update(data: Any, was: Body, now: Body, keys: Sequence[str]) -> None:
    """What has not changed keeps its spelling."""
    for key in keys:
        if (value := getattr(now, key)) != getattr(was, key):
            long = (
                isinstance(value, str) and "\n" in value and value.replace("\n", "").isprintable()
            )
            data[key] = LiteralScalarString(value) if long else value


def _set_names(data: Any, key: str, gone: Sequence[str], wanted: Sequence[str]) -> None:
    items = data[key] = data.get(key) or []
    for at in reversed(range(len(items))):
        if items[at] in gone:
            del items[at]
    items.extend([name for name in dict.fromkeys(wanted) if name not in items])
    if not items:
        data[key] = []  # an emptied list that still has comments is written as bad YAML


def _set_blocks(data: Any, before: Sequence[BlockForm], after: Sequence[BlockForm]) -> None:
    items, wanted = data.get("blocks") or [], {block.label: block for block in after}
    if len(wanted) < len(after):
        raise OperatorError("two blocks have the same label; rename one")
    for at, was in reversed(list(enumerate(before))):
        if was.label in wanted:
            _update(items[at], was, wanted.pop(was.label), list(BlockForm.model_fields))
        else:
            del items[at]
    for block in wanted.values():
        items.append(CommentedMap())
        _update(items[-1], BlockForm(label=""), block, list(BlockForm.model_fields))
    data["blocks"] = items or []


def _comments(text: str) -> list[str]:
    bare = list(text)
    for token in YAML(typ="safe", pure=True).scan(text):
        if isinstance(token, ScalarToken):
            start, end = token.start_mark.index, token.end_mark.index
            if token.style in ("|", ">"):  # its first line may end in a comment
                start = text.find("\n", start, end) + 1 or end
            bare[start:end] = "\n" * (end - start)
    return [comment.rstrip() for comment in re.findall(r"#.*", "".join(bare))]


def _text(file: _File) -> str:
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


def _write(config: Config, name: str, file: _File) -> None:
    """The new text is loaded from a file beside the old one, and only then takes its place."""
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
