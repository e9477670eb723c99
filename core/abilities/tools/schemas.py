"""Rewrite a tool's JSON Schema so that OpenAI, Anthropic and Gemini all accept it.

A provider refuses a whole request over one schema. What is dropped here still binds a call,
which is checked against the tool's own schema.
"""

import re
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from denizen.core.agent.tools import Arguments, Tool
from denizen.core.models import tokens

Schema = dict[str, Any]
_DEEPEST, _MOST_PARTS = 32, 5000
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_KEPT: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("description", "format", "pattern"), (str,)),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), (int, float)),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), (int,)),
    "default": (str, int, float, bool, list, dict),
    "additionalProperties": (bool,),
}


class Unusable(Exception):
    """A tool cannot be shown to a model. The message says why."""


def portable(tool: Tool, window: int) -> Tool:
    """Return the tool with a schema that providers accept, or raise `Unusable`."""
    schema = _Rewriter(tool.parameters).root()
    if (size := tokens.count_json(schema)) > window // 2:
        raise Unusable(f"its schema takes {size} tokens, over half of model.context_window")
    names = list(schema["properties"])
    own = {re.sub(r"[^A-Za-z0-9_.-]", "_", name)[:64] or "_": name for name in names}
    if len(own) < len(names):
        raise Unusable("two of its parameters differ only in characters that providers refuse")
    if list(own) == names:
        return replace(tool, parameters=schema)
    schema["properties"] = {shown: schema["properties"][name] for shown, name in own.items()}
    schema["required"] = [s for s, name in own.items() if name in schema.get("required", ())]

    def restored(arguments: Arguments) -> Arguments:
        return {own.get(name, name): value for name, value in arguments.items()}

    check = tool.check
    return replace(
        tool,
        parameters=schema,
        run=lambda arguments, turn: tool.run(restored(arguments), turn),
        check=(lambda arguments: check(restored(arguments))) if check else None,
    )


class _Rewriter:
    """Keeps the common keywords that are well formed, and writes references out in place."""

    def __init__(self, schema: Schema) -> None:
        self._schema, self._parts = schema, 0

    def root(self) -> Schema:
        """Return one object, since no provider takes a choice of schemas at the top."""
        schema = self._part(self._schema, ("#",))
        properties = schema.setdefault("properties", {})
        options = schema.pop("anyOf", [])
        for option in options:
            for name, part in option.get("properties", {}).items():
                if properties.setdefault(name, part) != part:
                    known = properties[name].get("anyOf", [properties[name]])
                    properties[name] = {"anyOf": known if part in known else [*known, part]}
        schema.pop("enum", None)
        return schema | {"type": "object"}

    def _part(self, given: Any, path: tuple[str, ...]) -> Schema:
        """Rewrite one level of the schema.

        `path` has an item for each level above, which is its reference if it had one.
        """
        self._parts += 1
        if len(path) > _DEEPEST or self._parts > _MOST_PARTS:
            raise Unusable("its schema is too large or too deeply nested")
        if not isinstance(given, dict):
            return {}
        below = (*path, "")
        part = {key: given[key] for key, types in _KEPT.items() if type(given.get(key)) in types}
        if not _is_plain_pattern(part.get("pattern", "")):
            del part["pattern"]
        if types := [name for name in _TYPES if name in _as_list(given.get("type"))]:
            part["type"] = types if len(types) > 1 else types[0]
        if values := [given["const"]] if "const" in given else _as_list(given.get("enum")):
            part["enum"] = values
        if options := _as_list(given.get("anyOf") or given.get("oneOf")):
            part["anyOf"] = [self._part(option, below) for option in options]
        if isinstance(properties := given.get("properties"), dict):
            part["properties"] = {key: self._part(one, below) for key, one in properties.items()}
        if isinstance(extra := given.get("additionalProperties"), dict):
            part["additionalProperties"] = self._part(extra, below)
        if "array" in types:
            listed = _as_list(given.get("prefixItems")) + _as_list(given.get("items"))
            items = [self._part(item, below) for item in listed]
            part["items"] = {"anyOf": items} if len(items) > 1 else items[0] if items else {}
        required = _as_list(given.get("required"))
        bases = [self._part(base, below) for base in _as_list(given.get("allOf"))]
        for base in [*bases, self._referred(given.get("$ref"), path)]:
            required += base.pop("required", [])
            if "properties" in base:
                part["properties"] = base["properties"] | part.get("properties", {})
            part = base | part
        if names := [name for name in part.get("properties", ()) if name in required]:
            part["required"] = names
        return part

    def _referred(self, reference: Any, path: tuple[str, ...]) -> Schema:
        """Return what a reference points to, or any value if it is remote, broken or circular."""
        if not isinstance(reference, str) or reference in path or reference[:2] != "#/":
            return {}
        target: Any = self._schema
        try:
            for step in unquote(reference).split("/")[1:]:
                name = step.replace("~1", "/").replace("~0", "~")
                target = target[int(name) if isinstance(target, list) else name]
        except (LookupError, TypeError, ValueError):
            return {}
        return self._part(target, (*path, reference))


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [] if value is None else [value]


def _is_plain_pattern(pattern: str) -> bool:
    """Tell whether a pattern is valid, and uses no lookaround, on which regex dialects differ."""
    try:
        re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return not re.search(r"\(\?(?!:)", pattern)
