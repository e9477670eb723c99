"""JSON Schemas, with which an editor completes and checks the operator's YAML."""

import ast
import inspect
import textwrap
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelFieldsSchema, ModelSchema

from denizen.config.bot import BotSettings
from denizen.config.section import Section
from denizen.config.settings import Settings

_VARIABLE = {"type": "string", "pattern": r"\$\{\w+\}"}
_ANNOTATIONS = ("title", "description", "default")


class _AsWritten(GenerateJsonSchema):
    """An editor sees the file before `${NAME}` is replaced, and before empty keys are dropped."""

    def model_fields_schema(self, schema: ModelFieldsSchema) -> JsonSchemaValue:
        found = super().model_fields_schema(schema)
        for name, key in found["properties"].items():
            about = {word: key.pop(word) for word in _ANNOTATIONS if word in key}
            forms = key.pop("anyOf", None) or [key]
            if not all(form.get("type") in ("array", "object") for form in forms):
                forms.append(_VARIABLE)
            if name not in found.get("required", ()) and {"type": "null"} not in forms:
                forms.append({"type": "null"})
            found["properties"][name] = about | {"anyOf": forms}
        return found

    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        found = super().model_schema(schema)
        for section in reversed(schema["cls"].__mro__):
            for name, words in _docstrings(section) if issubclass(section, Section) else ():
                if name in found["properties"]:
                    found["properties"][name]["description"] = words
        return found


def _docstrings(section: type[Section]) -> Iterator[tuple[str, str]]:
    """Yield the name and docstring of each field of a section.

    pydantic would read these on import, which costs every command a tenth of a second.
    """
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(section))).body
    except (OSError, TypeError, SyntaxError):  # it came without its source
        return
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(words))):
                yield name, inspect.cleandoc(words)


def schemas(
    platforms: Mapping[str, type[Section]], **others: type[Section]
) -> dict[str, dict[str, Any]]:
    """Return each schema by its file name. A bot's has the keys of each installed platform."""
    bot = _schema(BotSettings)
    keys = {name: _schema(platform) for name, platform in platforms.items()}
    for schema in keys.values():
        bot["$defs"] |= schema.pop("$defs", {})
    bot["properties"]["platforms"]["anyOf"][0].update(properties=keys, additionalProperties=False)
    dialect = {"$schema": _AsWritten.schema_dialect}
    found = {"denizen": _schema(Settings), "bot": bot}
    found |= {name: _schema(section) for name, section in others.items()}
    return {f"{name}.schema.json": dialect | schema for name, schema in found.items()}


def _schema(section: type[Section]) -> dict[str, Any]:
    return section.model_json_schema(schema_generator=_AsWritten)
