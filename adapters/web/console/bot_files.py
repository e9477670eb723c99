"""Fill the console's form from a bot's file, and save what was changed in it."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, ValidationError

from denizen.adapters.web.console.shapes import Body, Long, Short
from denizen.config.loader import Config
from denizen.core.admin import Conflict
from denizen.core.admin.bot_editing import (
    EDITING,
    EditedFile,
    new_file,
    open_file,
    rename_block,
    set_model,
    set_names,
    write_file,
)
from denizen.core.base.errors import OperatorError

_BLOCK_KEYS = ("label", "description", "value", "limit", "read_only", "per_person")


class BlockForm(Body):
    label: Short
    saved_as: Short = ""
    """Its label in the file, by which a renamed block is told from a new one."""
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
    model_keys: list[Short] = Field(default=[], max_length=100)
    """The names of the model's other keys, so that the page can warn of those that would go."""
    privacy: Literal["scoped", "open"] = "scoped"
    approval: bool = False
    blocks: list[BlockForm] = Field(default=[], max_length=100)
    tools: list[Short] = Field(default=[], max_length=100)
    """Those given by name or path. One that has settings may hold a key, and is left alone."""


def read(config: Config, name: str) -> Form:
    """Fill the form from a bot's file."""
    return _form(open_file(config, name))


def save(config: Config, name: str, form: Form) -> dict[str, str]:
    """Write the form's changes to the file. Return each renamed block's new label by its old."""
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
        if form.model.strip() != was.model:
            set_model(config, file, form.model.strip())
        if form.tools != was.tools:
            set_names(data, "tools", [x for x in was.tools if x not in form.tools], form.tools)
        renamed = _set_blocks(data, was.blocks, form.blocks) if form.blocks != was.blocks else {}
        write_file(config, name, file)
        return renamed


def _form(file: EditedFile) -> Form:
    data, model = file.data, file.data.get("model")
    try:
        return Form(
            version=file.version,
            persona=data.get("persona") or (file.body or "").strip(),
            model=(model.get("name") if isinstance(model, dict) else model) or "",
            model_keys=[key for key in model if key != "name"] if isinstance(model, dict) else [],
            blocks=[_block_form(block) for block in data.get("blocks") or []],
            tools=[tool for tool in data.get("tools") or [] if isinstance(tool, str)],
            **{key: data[key] for key in ("policies", "privacy", "approval") if data.get(key)},
        )
    except (ValidationError, AttributeError, TypeError):
        raise OperatorError(
            f"{file.path} has a value that the form cannot show; run `denizen check`"
        ) from None


def _block_form(block: dict[str, Any]) -> BlockForm:
    given = {key: block[key] for key in _BLOCK_KEYS if block.get(key) is not None}
    return BlockForm(**given, saved_as=given.get("label", ""))


def _update(data: Any, was: Body, now: Body, keys: Sequence[str]) -> None:
    """Set the keys that differ. The others keep their spelling, or stay unwritten."""
    data.update({key: getattr(now, key) for key in keys if getattr(now, key) != getattr(was, key)})


def _set_blocks(
    data: Any, before: Sequence[BlockForm], after: Sequence[BlockForm]
) -> dict[str, str]:
    if len({block.label for block in after}) < len(after):
        raise OperatorError("two blocks have the same label; rename one")
    saved = {
        was.label: (was, keys) for was, keys in zip(before, data.get("blocks") or [], strict=True)
    }
    claimed = {block.saved_as for block in after}
    data["blocks"], renamed = [], {}
    for block in after:
        label = block.saved_as or ("" if block.label in claimed else block.label)
        was, keys = saved.pop(label, (BlockForm(label=""), {}))
        if was.label not in ("", block.label):
            rename_block(keys, block.label)
            renamed[was.label] = block.label
        _update(keys, was, block, _BLOCK_KEYS)
        data["blocks"].append(keys)
    return renamed
