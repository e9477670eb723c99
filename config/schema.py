"""JSON Schemas, with which an editor completes and checks the operator's YAML."""

from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelFieldsSchema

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


def schemas(platforms: Mapping[str, type[Section]]) -> dict[str, dict[str, Any]]:
    """By file name. A bot's schema has the keys of each installed platform."""
    bot = _schema(BotSettings)
    keys = {name: _schema(platform) for name, platform in platforms.items()}
    for schema in keys.values():
        bot["$defs"] |= schema.pop("$defs", {})
    bot["properties"]["platforms"]["anyOf"][0].update(properties=keys, additionalProperties=False)
    dialect = {"$schema": _AsWritten.schema_dialect}
    return {"denizen.schema.json": dialect | _schema(Settings), "bot.schema.json": dialect | bot}


def _schema(section: type[Section]) -> dict[str, Any]:
    return section.model_json_schema(schema_generator=_AsWritten)
