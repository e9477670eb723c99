"""What the user docs have shown stays: Python names, config keys, commands, flags and routes."""

import inspect
import re
import typing
from pathlib import Path

import pytest

import denizen
from tests import promises
from tests.promises import PUBLIC, broken, members

DOCS = Path(__file__).parents[1] / "docs"


def test_every_promise_is_kept():
    before = promises.recorded()
    assert {path.split()[0] for path in before} == {"python", "config", "command", "route", "chat"}
    assert broken(before, promises.current()) == []


@pytest.mark.parametrize(
    ("later", "problems"),
    [
        (lambda text, limit=1: 0, []),
        (lambda text="", limit=2, more=0, *, other=0: 0, []),
        (lambda text: 0, ["f > limit: is gone"]),
        (lambda words, limit=1: 0, ["f > text: is gone", "f > words: is new and required"]),
        (lambda text, limit: 0, ["f > limit: is no longer optional"]),
        (lambda text, limit=1, *, more: 0, ["f > more: is new and required"]),
        (lambda text, more=0, limit=1: 0, ["f > limit: is no longer #2"]),
    ],
)
def test_only_a_change_that_breaks_a_caller_fails(later, problems):
    def promised(function):
        return promises.by_path(promises.of_function(["f"], function))

    assert broken(promised(lambda text, limit=1: 0), promised(later)) == problems


def test_something_new_may_require_what_it_likes():
    added = {"command > new": set(), "command > new > #1": {"required"}}
    assert broken({"command": set()}, {"command": set()} | added) == []


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("command > search > --limit", True),
        ("command > search > --lim", False),
        ("command > search > --yes", False),  # it is on another command's page
        ("command > search > #1", True),
        ("config > bot > limits > block", True),
        ("config > bot > limits > secret", False),
        ("python > Memory > __init__ > config", True),
        ("python > Post > key", True),
        ("python > Post > __init__ > key", False),
        ("route > POST /bots/{}/messages > body > text", True),
        ("route > POST /bots/{}/other", False),
    ],
)
def test_only_what_the_docs_show_is_recorded(path, shown):
    docs = [
        "denizen search moss bees --limit 3",
        "denizen forget --yes\nlimits.block",
        "Memory(bot, config)\nPost\nkey",
        "POST /bots/NAME/messages\ntext",
    ]
    assert (path in promises.documented({path: {"optional"}}, docs)) == shown


@pytest.mark.parametrize(
    ("changelog", "left"),
    [
        ("## 2\n### Upgrading\nUse `denizen find` for `denizen search`. `-y` is gone.", []),
        ("## 2\n### Upgrading\nUse `denizen find` for `denizen search`.", ["-y"]),
        ("## 2\n### Upgrading\nA search is faster.\n### Added\n`search`, `-y`", ["-y", "search"]),
        ("## 2\nNothing.\n## 1\n### Upgrading\n`search`, `-y`", ["-y", "search"]),
    ],
)
def test_a_promise_is_dropped_only_with_an_upgrade_step(changelog, left):
    paths = ["command > forget > -y", "command > search", "command > search > --limit"]
    problems = broken({path: set() for path in paths}, {})
    found = promises.unexplained(problems, promises.upgrade_steps(changelog))
    assert [problem.removesuffix(": is gone").split()[-1] for problem in found] == left


def classes_in(hint):
    inner = hint if isinstance(hint, list) else typing.get_args(hint)
    return [hint] if inspect.isclass(hint) else [c for each in inner for c in classes_in(each)]


def hints_of(thing):
    if inspect.isclass(thing):
        fields = typing.get_type_hints(thing)
        return [fields.get(name) or hints_of(getattr(thing, name)) for name in members(thing)]
    if not inspect.isroutine(thing):
        return []
    arguments = [one.annotation for one in promises.parameters(thing)]
    return [*arguments, typing.get_type_hints(thing).get("return")]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_documented_and_shows_no_private_type(name):
    thing = PUBLIC[name]
    assert re.search(rf"`{name}\b", (DOCS / "python.md").read_text("utf-8"))
    pages = "".join((DOCS / f"{page}.md").read_text("utf-8") for page in ("python", "adapters"))
    for member in members(thing) if inspect.isclass(thing) else ():
        assert member.startswith("__") or re.search(rf"[`.]{member}\b", pages), member
    ours = [c for c in classes_in(hints_of(thing)) if c.__module__.startswith("denizen.")]
    assert [kind for kind in ours if kind not in PUBLIC.values()] == []


def test_no_other_name_can_be_imported():
    with pytest.raises(AttributeError, match="Runtime"):
        denizen.Runtime  # noqa: B018
