"""All that a release promises, read from the code. `python -m tests.promises` extends the record.

A promise is a path, such as `command > search > --limit`, with its traits: that it is optional,
its place among the arguments, and the types and values that it takes.
"""

import inspect
import re
import typing
from pathlib import Path
from types import UnionType
from unittest.mock import MagicMock

import typer

import denizen
from denizen import testing
from denizen.adapters.terminal.cli import app
from denizen.adapters.web.server import build_app
from denizen.config.schema import schemas
from denizen.core.platform.interface import installed_platforms
from denizen.core.work.command_syntax import NAMES

RECORD = Path(__file__).with_name("promises.txt")
HEADING = (
    "# What releases have promised. Never drop a line; extend with: python -m tests.promises\n"
)
REQUIRED, OPTIONAL = "required", "optional"
PUBLIC = {name: getattr(module, name) for module in (denizen, testing) for name in module.__all__}
# The core's own, though Python shows them. docs/python.md says so.
PRIVATE = {
    "Attachment": {"reading", "as_text"},
    "LocalBot": {"__init__"},
    "Message": {"trigger", "person", "full_text"},
}


def current():
    chat = [(("chat", f"!{name}"), []) for name in NAMES]
    return by_path([*_python(), *_config(), *_commands(), *_routes(), *chat])


def by_path(promises):
    found = {}
    for path, traits in promises:
        found.setdefault(" > ".join(path), set()).update(traits)
    return found


def recorded():
    lines = [line.partition(" = ") for line in RECORD.read_text("utf-8").splitlines()[1:]]
    return {path: set(traits.split()) for path, _, traits in lines}


def broken(before, now):
    """What a user of `before` could no longer do."""
    problems = [f"{path}: is gone" for path in before.keys() - now.keys()]
    for path, traits in now.items():
        if lost := before.get(path, set()) - traits - {REQUIRED}:
            problems.append(f"{path}: is no longer {', '.join(sorted(lost))}")
        elif REQUIRED in traits and path not in before and path.rpartition(" > ")[0] in before:
            problems.append(f"{path}: is new and required")
    return sorted(problems)


def members(kind):
    """The public fields and methods that a class of ours adds to any library's base class."""
    found = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("denizen."):
            found |= inspect.get_annotations(base) | vars(base)
    special = ("__init__", "__enter__", "__exit__")
    names = [name for name in found if name in special or not name.startswith(("_", "model_"))]
    return [name for name in names if name not in PRIVATE.get(kind.__name__, ())]


def parameters(function):
    """With each key of a `**setting: Unpack[...]` as a keyword of its own."""
    hints = typing.get_type_hints(function)
    for one in inspect.signature(function).parameters.values():
        hint = hints.get(one.name, typing.Any)
        if typing.get_origin(hint) is typing.Unpack:
            for key, kind in typing.get_type_hints(typing.get_args(hint)[0]).items():
                yield inspect.Parameter(key, one.KEYWORD_ONLY, default=None, annotation=kind)
        elif one.name != "self" and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            yield one.replace(annotation=hint)


def _need(required):
    return REQUIRED if required else OPTIONAL


def _python():
    for name, thing in PUBLIC.items():
        path = ("python", f"testing.{name}" if name in testing.__all__ else name)
        if inspect.isclass(thing):
            yield path, ["exception" if issubclass(thing, Exception) else "class"]
            yield from _class(path, thing)
        elif inspect.isfunction(thing):
            yield from of_function(path, thing)
        else:
            yield path, _types(thing) if typing.get_origin(thing) else []


def _class(path, kind):
    hints = typing.get_type_hints(kind)
    fields = getattr(kind, "model_fields", {})
    for name in members(kind):
        member = getattr(kind, name, None)
        if name in fields:
            yield (*path, name), [_need(fields[name].is_required()), *_types(hints[name])]
        elif not inspect.isroutine(member):
            yield (*path, name), _types(hints[name]) if name in hints else []
        elif name != "__init__" or member.__module__ != "typing":
            yield from of_function((*path, name), member)
            yield (*path, name), [_need(name in getattr(kind, "__abstractmethods__", ()))]


def of_function(path, function):
    yield path, ["async" if inspect.iscoroutinefunction(function) else "def"]
    for place, one in enumerate(parameters(function), 1):
        traits = [_need(one.default is one.empty), *_types(one.annotation)]
        yield (*path, one.name), traits + [f"#{place}"] * (one.kind is not one.KEYWORD_ONLY)


def _types(hint):
    """The outermost name of each alternative, which is the same in every version of Python."""
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return [repr(value) for value in inner]
    if origin in (typing.Union, UnionType, typing.ClassVar):
        return [name for each in inner for name in _types(each)]
    return [(origin or hint).__name__]


def _config():
    for name, schema in schemas(installed_platforms()).items():
        yield from _keys(("config", name.partition(".")[0]), schema, schema)


def _keys(path, schema, document):
    """A JSON Schema, through its references, alternatives and lists."""
    if "$ref" in schema:
        *steps, name = schema["$ref"].split("/")[1:]
        if name != "JsonValue":  # which holds itself
            known = document[steps[0]][steps[1]] if steps[1:] else document[steps[0]]
            yield from _keys(path, known[name], document)
        return
    values = schema.get("enum") or [schema[key] for key in ["const"] if key in schema]
    yield path, [*map(repr, values), *filter(None, [schema.get("type")])]
    for form in [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        yield from _keys(path, form, document)
    for name, key in schema.get("properties", {}).items():
        yield (*path, name), [_need(name in schema.get("required", ()))]
        yield from _keys((*path, name), key, document)


def _commands(command=None, path=("command",)):
    command = command or typer.main.get_command(app)
    yield path, []
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        traits = [_need(one.required), *_types(one.type_descriptor.annotation)]
        if one in arguments:
            yield (*path, f"#{arguments.index(one) + 1}"), traits
        else:
            yield from (((*path, flag), traits) for flag in one.opts)
    for name, below in getattr(command, "commands", {}).items():
        yield from _commands(below, (*path, name))


def _routes():
    document = build_app(MagicMock(), "token").openapi()
    for address, methods in document["paths"].items():
        for method, route in methods.items():
            path = ("route", f"{method.upper()} {re.sub(r'{.*?}', '{}', address)}")
            yield path, []
            for one in route.get("parameters", ()):
                if one["in"] != "path":
                    yield (*path, f"{one['in']} {one['name']}"), [_need(one["required"])]
            if address.startswith("/api/"):
                continue  # these bodies serve only the console's pages, and change with them
            if body := route.get("requestBody"):
                yield (*path, "body"), [_need(body.get("required"))]
                yield from _keys((*path, "body"), _json_in(body), document)
            answer = _json_in(route["responses"].get("200", {}))
            for key, _ in _keys((*path, "answer"), answer, document):
                yield key, []


def _json_in(part):
    return part.get("content", {}).get("application/json", {}).get("schema", {})


if __name__ == "__main__":
    before, now = recorded(), current()
    if problems := broken(before, now):
        raise SystemExit("\n".join(["The record is unchanged, since these break it:", *problems]))
    lines = [
        " = ".join(filter(None, [path, " ".join(sorted(traits - {REQUIRED}))]))
        for path, traits in sorted(now.items())  # nothing is broken, so they hold all of `before`
    ]
    RECORD.write_text(HEADING + "\n".join(lines) + "\n", "utf-8")
    print(f"{len(lines) - len(before)} new, {len(lines)} in all")
