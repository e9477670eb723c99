"""Fill the console's form from a bot's file, and save what was changed in it."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, ValidationError
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.scalarstring import LiteralScalarString

from denizen.adapters.web.console.shapes import Body, Long, Short
from denizen.config.document import Document
from denizen.config.loader import Config
from denizen.core.admin import Conflict
from denizen.core.admin.bot_editing import (
    EDITING,
    EditedFile,
    new_file,
    open_file,
    set_names,
    write_file,
)
from denizen.core.base.errors import OperatorError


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


def read(config: Config, name: str) -> Form:
    return _form(open_file(config, name))


def save(config: Config, name: str, form: Form) -> None:
    with EDITING:
        file = open_file(config, name) if form.version else new_file(config, name)
        if form.version and form.version != file.version:
            raise Conflict("the file has changed since this form was opened; reload it")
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
            set_names(data, "tools", [x for x in was.tools if x not in form.tools], form.tools)
        if form.blocks != was.blocks:
            _set_blocks(data, was.blocks, form.blocks)
        write_file(config, name, file)


def _form(file: EditedFile) -> Form:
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
