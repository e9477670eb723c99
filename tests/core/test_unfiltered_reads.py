"""The audience rule cannot be skipped: only the modules named here may read around it."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TABLES = {"Entry", "Line"}
LOADERS = {"select", "Rows", "get", "get_one"}
UNFILTERED = {"EVERYTHING", "OPEN"}
FILTERS = {"entries", "lines", "on_entries", "on_lines"}

OPERATOR = "shown only to the operator"
MAY_USE_EVERYTHING = {
    "adapters/terminal/memory.py": OPERATOR,
    "adapters/terminal/reviewing.py": OPERATOR,
    "adapters/terminal/searching.py": OPERATOR,
    "adapters/web/console/memory.py": OPERATOR,
    "adapters/web/console/people.py": OPERATOR,
    "adapters/web/console/review.py": OPERATOR,
    "adapters/web/console/traces.py": OPERATOR,
    "core/abilities/alerts.py": "looks for an open alert like the new one",
    "core/abilities/events/reminder_tools.py": "counts a person's reminders against their cap",
    "core/admin/explain/past.py": "loads again what a past turn had read",
    "core/admin/jobs.py": OPERATOR,
    "core/admin/reading.py": "gives the operator's reader",
    "core/admin/review/actions.py": OPERATOR,
    "core/admin/review/reception.py": OPERATOR,
    "core/admin/review/saving.py": OPERATOR,
    "core/admin/stories/checks.py": "checks a story's own memory",
    "core/admin/transfer/past_messages.py": "finds a conversation's last message",
    "core/agent/learning/stretch.py": "takes a room's messages, then reads those of one audience",
    "core/audience.py": "defines it",
    "core/bot.py": "it is the reader of a bot with `privacy: open`",
}
MAY_SELECT_UNFILTERED = {
    "core/abilities/alerts.py": "reads the alert's own turn",
    "core/abilities/community/people_in_view.py": "marks a promise that the turn read as kept",
    "core/abilities/events/dispatch.py": "compares an event with its repeat",
    "core/abilities/events/handling.py": "loads the event that a job names",
    "core/abilities/events/reminders.py": "finds the reminders that are due",
    "core/abilities/events/team.py": "loads a question and its answer by their ids",
    "core/abilities/files/chunks.py": "indexes files; `_readable` filters what turns see",
    "core/abilities/files/written_skills.py": "a prepared query, which is given its filter",
    "core/admin/explain/past.py": "loads again what a past turn had read",
    "core/admin/explain/turns.py": OPERATOR,
    "core/admin/explain/why.py": OPERATOR,
    "core/admin/stories/playing.py": "removes one exchange from a throwaway copy",
    "core/admin/transfer/past_learning.py": "counts and queues imported messages",
    "core/agent/learning/notes.py": "marks the messages that it read as learned",
    "core/app/direct.py": "returns a reply to the caller who asked",
    "core/memory/archive.py": "looks for a duplicate within one audience",
    "core/memory/blocks.py": "a prepared query, which is given its filter",
    "core/memory/conversations.py": "narrows the lines of a room",
    "core/memory/editing.py": "a block's history, for the operator",
    "core/memory/history.py": "prepared queries, and the bot's own posts",
    "core/memory/repeats.py": "finds what must be erased or narrowed",
    "core/memory/lineage.py": "finds what must be erased or narrowed",
    "core/memory/notes.py": "a prepared query, which is given its filter",
    "core/memory/rewriting.py": "the lines of the operator's file",
    "core/memory/traces.py": "finds the erased words in traces",
    "core/search/hybrid.py": "loads the ids that a filtered search found",
    "core/search/related.py": "prepared queries, which are given their filter",
    "core/search/vectors.py": "embeds every entry",
    "core/work/feedback.py": "compares a message with the one before, and stores only ids",
}


def name_of(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def uses_everything(tree):
    """Whether the code names `EVERYTHING` or `OPEN`, or makes another reader with no scopes."""
    for node in ast.walk(tree):
        if (node.name if isinstance(node, ast.alias) else name_of(node)) in UNFILTERED:
            return True
        if isinstance(node, ast.Call) and name_of(node.func) == "Reader":
            given = [*node.args[:1], *(one.value for one in node.keywords if one.arg == "scopes")]
            if any(isinstance(one, ast.Constant) and one.value is None for one in given):
                return True
    return False


def loads_text(node):
    """Whether this is a query for whole entries or lines, or for their text."""

    def is_text(argument):
        if isinstance(argument, ast.Call) and name_of(argument.func) == "col":
            return is_text(argument.args[0])
        column = isinstance(argument, ast.Attribute) and argument.attr == "text"
        return name_of(argument.value if column else argument) in TABLES

    is_loader = isinstance(node, ast.Call) and name_of(node.func) in LOADERS
    return is_loader and any(map(is_text, node.args))


def is_filter(node):
    return (
        isinstance(node, ast.Attribute) and node.attr in FILTERS and name_of(node.value) == "reader"
    )


def selects_unfiltered(tree):
    """Whether a function or constant loads text, and takes no filter from a reader."""
    classes = [one for one in tree.body if isinstance(one, ast.ClassDef)]
    units = [one for holder in [tree, *classes] for one in holder.body if one not in classes]
    return any(
        any(map(loads_text, ast.walk(unit))) and not any(map(is_filter, ast.walk(unit)))
        for unit in units
    )


def modules_where(check):
    paths = [path for top in ("core", "adapters") for path in (ROOT / top).rglob("*.py")]
    return {
        path.relative_to(ROOT).as_posix()
        for path in paths
        if check(ast.parse(path.read_text(encoding="utf-8")))
    }


@pytest.mark.parametrize(
    ("check", "allowed"),
    [(uses_everything, MAY_USE_EVERYTHING), (selects_unfiltered, MAY_SELECT_UNFILTERED)],
)
def test_only_the_named_modules_read_without_a_reader(check, allowed):
    assert modules_where(check) == set(allowed)


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("from denizen.core.audience import EVERYTHING as ALL", True),
        ("search(audience.EVERYTHING)", True),
        ("Reader(scopes=None)", True),
        ("select(Entry).where(Entry.bot == bot)", True),
        ("select(col(Line.text))", True),
        ("class A:\n def f(s): s.get_one(Line, 1)\n def g(reader): reader.lines()", True),
        ("select(Entry).where(turn.reader.entries())", False),
        ("select(Entry.id).where(col(Entry.text).is_not(None))", False),
    ],
)
def test_the_checks_see_each_way_round_a_reader(source, found):
    tree = ast.parse(source)
    assert (uses_everything(tree) or selects_unfiltered(tree)) == found
