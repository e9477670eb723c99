"""The record of what the user docs promise. `python -m tests.promises` brings it up to date.

A promise is a path, such as `command > search > --limit`, with its traits: that it is optional,
its place among the arguments, and the types and values that it takes. The paths and traits are read
from the code, and only those that the user docs show are recorded.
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
from denizen.core.work.command_syntax import COMMANDS
from tests.docs import pages

RECORD = Path(__file__).with_name("promises.txt")
CHANGELOG = pages.ROOT / "CHANGELOG.md"
HEADING = "# What the user docs promise. Do not edit; update with: python -m tests.promises\n"
FOR_MAINTAINERS = {"architecture.md", "contributing.md"}
REQUIRED, OPTIONAL = "required", "optional"
PUBLIC = {name: getattr(module, name) for module in (denizen, testing) for name in module.__all__}
# Users make these from the fields that the docs list: in an adapter, or in a tool's test.
MADE_BY_USERS = {"Place", "Receipt", "TurnContext"}
# The core's own, though Python shows them. docs/python.md says so.
PRIVATE = {
    "Attachment": {"reading", "as_text"},
    "LocalBot": {"__init__"},
    "Message": {"trigger", "person", "full_text"},
}


def current():
    """Returns every path that the code offers, whether or not the docs show it."""
    chat = [(("chat", f"!{name}"), []) for name in COMMANDS]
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
    """Lists what a user of `before` could no longer do."""
    problems = [f"{path}: is gone" for path in before.keys() - now.keys()]
    for path, traits in now.items():
        if lost := before.get(path, set()) - traits - {REQUIRED}:
            problems.append(f"{path}: is no longer {', '.join(sorted(lost))}")
        elif REQUIRED in traits and path not in before and path.rpartition(" > ")[0] in before:
            problems.append(f"{path}: is new and required")
    return sorted(problems)


def user_docs():
    """Returns the headings and the code, in spans and in blocks, of each page for users."""
    docs = []
    for page in pages.PAGES:
        if page.name not in FOR_MAINTAINERS:
            headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
            blocks = [block.text for block in pages.blocks(page)]
            docs.append("\n".join([*headings, *pages.spans(page), *blocks]))
    return docs


def documented(promises, docs):
    """Keeps each promise whose names all stand on one page, and whatever such a one requires."""
    kept = {}
    for path, traits in sorted(promises.items()):
        patterns = _patterns(path)
        shown = any(all(re.search(pattern, page) for pattern in patterns) for page in docs)
        if shown or (REQUIRED in traits and path.rpartition(" > ")[0] in kept):
            kept[path] = traits
    return kept


def _names(path):
    """Returns the names in a path that a user would write."""
    kind, *steps = path.split(" > ")
    if kind == "config":
        steps = steps[1:]  # the first is the kind of file
    if kind == "route":  # "GET /health" and "query limit" end with the name
        steps = [step.split()[-1] for step in steps if step not in ("body", "answer")]
    return [step.removeprefix("testing.") for step in steps if not step.startswith(("#", "__"))]


def _patterns(path):
    """Returns a regular expression for each thing that a page must hold to show this path."""
    names = _names(path)
    if names and names[0].startswith("/v1/"):
        names[0] = "letta_client"  # the docs show these routes as that client's calls
    if path.endswith(" > --config"):
        names.pop()  # the docs say once that every command takes it
    if " > header " in path:
        names[-1] = names[-1].title()
    patterns = [_whole_word(name) for name in names]
    if " > __init__" in path and names[0] not in MADE_BY_USERS:
        patterns.append(rf"\b{names[0]}\(")
    return patterns


def _whole_word(name):
    """Returns a pattern for a name. The `{}` in a route stands for any one step of the address."""
    escaped = re.escape(name).replace(r"\{\}", r"[^/\s]+")
    return rf"(?<![\w-]){escaped}(?![\w-])"


def upgrade_steps(changelog):
    """Returns the text under each heading about upgrading, in the changelog's newest release."""
    newest = "".join(re.split(r"^## ", changelog, flags=re.MULTILINE)[1:2])
    sections = re.split(r"^### ", newest, flags=re.MULTILINE)
    return "\n".join(section for section in sections if re.match(r"(?i).*upgrad", section))


def unexplained(problems, steps):
    """Keeps the problems that no upgrade step names. A thing that is gone covers its parts."""
    code = " ".join(re.findall(r"`([^`]+)`", steps))
    gone = tuple(f"{one.removesuffix(': is gone')} > " for one in problems if "is gone" in one)

    def is_named(problem):
        return re.search(_whole_word(_names(problem.partition(": ")[0])[-1]), code)

    return [one for one in problems if not one.startswith(gone) and not is_named(one)]


def write(promises):
    lines = [
        " = ".join(filter(None, [path, " ".join(sorted(traits - {REQUIRED}))]))
        for path, traits in sorted(promises.items())
    ]
    RECORD.write_text(HEADING + "\n".join(lines) + "\n", "utf-8")


def members(kind):
    """Lists the public fields and methods that a class of ours adds to any library's base class."""
    found = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("denizen."):
            found |= inspect.get_annotations(base) | vars(base)
    special = ("__init__", "__enter__", "__exit__")
    names = [name for name in found if name in special or not name.startswith(("_", "model_"))]
    return [name for name in names if name not in PRIVATE.get(kind.__name__, ())]


def parameters(function):
    """Yields the parameters, with each key of a `**setting: Unpack[...]` as one of its own."""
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
    """Names each alternative by its outermost type, which is the same in every Python."""
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return [repr(value) for value in inner]
    if origin in (typing.Union, UnionType, typing.ClassVar):
        return [name for each in inner for name in _types(each)]
    return [(origin or hint).__name__]


def _config():
    for name, schema in schemas(installed_platforms()).items():
        yield from _keys(("config", name.partition(".")[0]), schema, schema)


def _keys(path, schema, document, chosen=True):
    """Yields the keys of a JSON Schema, through its references, alternatives and lists."""
    if "$ref" in schema:
        *steps, name = schema["$ref"].split("/")[1:]
        if name != "JsonValue":  # which holds itself
            known = document[steps[0]][steps[1]] if steps[1:] else document[steps[0]]
            yield from _keys(path, known[name], document, chosen)
        return
    values = schema.get("enum") or [schema[key] for key in ["const"] if key in schema]
    yield path, [*map(repr, values), *filter(None, [schema.get("type")])]
    for form in [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        yield from _keys(path, form, document)
    # A program that sends the first form needs none of the keys that later ones require.
    for at, form in enumerate(schema.get("oneOf", ())):
        yield from _keys(path, form, document, chosen=not at)
    for name, key in schema.get("properties", {}).items():
        yield (*path, name), [_need(chosen and name in schema.get("required", ()))]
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
        if address.startswith("/api/"):
            continue  # these serve only the console's pages, and change with them
        for method, route in methods.items():
            path = ("route", f"{method.upper()} {re.sub(r'{.*?}', '{}', address)}")
            yield path, []
            for one in route.get("parameters", ()):
                if one["in"] != "path":
                    yield (*path, f"{one['in']} {one['name']}"), [_need(one["required"])]
            if body := route.get("requestBody"):
                yield (*path, "body"), [_need(body.get("required"))]
                yield from _keys((*path, "body"), _json_in(body), document)
            answer = _json_in(route["responses"].get("200", {}))
            for key, _ in _keys((*path, "answer"), answer, document):
                yield key, []


def _json_in(part):
    return part.get("content", {}).get("application/json", {}).get("schema", {})


def update():
    """Adds what the docs now show, and accepts each break that has an upgrade step."""
    before, now = recorded(), current()
    steps = upgrade_steps(CHANGELOG.read_text("utf-8")) if CHANGELOG.exists() else ""
    if problems := unexplained(broken(before, now), steps):
        advice = 'Undo these, or name each in backticks under "### Upgrading" in CHANGELOG.md:'
        raise SystemExit("\n".join([f"The record is unchanged. {advice}", *problems]))
    # A promise stays when a page stops showing it, since programs have followed that page.
    after = {path: now[path] for path in before.keys() & now.keys()} | documented(now, user_docs())
    write(after)
    print(f"{len(after.keys() - before.keys())} new, {len(before.keys() - after.keys())} dropped")


if __name__ == "__main__":
    update()
