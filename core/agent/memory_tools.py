"""The tools that write memory. Their names and arguments are Letta's, which models know."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, Field

from denizen.core.agent.markup import element, escape, undated, unescape
from denizen.core.agent.search_tools import SEARCH_TOOLS, Tags
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import UNLISTED, Tool, tool
from denizen.core.base.errors import ToolError
from denizen.core.memory import zones
from denizen.core.memory.archive import Passage, clean_tags
from denizen.core.memory.wording import Said, statements

_LONGEST_PASSAGE = 8000
_MOST_TAGS, _LONGEST_TAG = 20, 80


OldText = Annotated[str, Field(validation_alias=AliasChoices("old_string", "old_str"))]
NewText = Annotated[str, Field(validation_alias=AliasChoices("new_string", "new_str"))]


async def memory_insert(
    turn: TurnState, label: str, new_string: NewText, insert_line: Annotated[int, UNLISTED] = -1
) -> str:
    """Add a line to a block."""
    lines = turn.draft.lines(label)
    new = [line for line in _lines(new_string, lines) if line not in lines]
    at = len(lines) if insert_line < 0 else insert_line
    return _write(turn, label, [*lines[:at], *new, *lines[at:]])


async def memory_replace(
    turn: TurnState, label: str, old_string: OldText, new_string: NewText
) -> str:
    """Edit a block."""
    lines = turn.draft.lines(label)
    text = "\n".join(lines)
    old = old_string if old_string in text else "\n".join(_lines(old_string, lines))
    if not old or text.count(old) != 1:
        problem = "matches several places" if old and old in text else "is not in the block"
        raise ToolError(f"old_string {problem}. It reads:\n{element('block', escape(text))}")
    new = "\n".join(unescape(undated(line)) for line in new_string.split("\n"))
    return _write(turn, label, text.replace(old, new).splitlines())


async def memory_rethink(turn: TurnState, label: str, new_memory: str) -> str:
    """Rewrite a block."""
    lines = _lines(new_memory, turn.draft.lines(label))
    if turn.draft.blocks[label].spec.created and not new_memory.strip():
        turn.draft.remove(label)
        return f"Removed '{label}'."
    return _write(turn, label, lines)


async def memory_create(turn: TurnState, label: str, description: str = "", value: str = "") -> str:
    """Create a block."""
    turn.draft.create(label, unescape(description), _lines(value, []))
    return f"Created '{label}'."


async def archival_memory_insert(turn: TurnState, content: str, tags: Tags = None) -> str:
    """Save a note."""
    if not content.strip() or len(content) > _LONGEST_PASSAGE:
        raise ToolError(f"content must have between 1 and {_LONGEST_PASSAGE} characters.")
    cleaned = _tags(tags)
    if len(cleaned) > _MOST_TAGS or any(len(tag) > _LONGEST_TAG for tag in cleaned):
        raise ToolError(f"give up to {_MOST_TAGS} tags, of up to {_LONGEST_TAG} characters each.")
    text = unescape(content).strip()
    _require_said(turn, text)
    turn.draft.passages.append(Passage(text, cleaned, turn.time))
    return "Saved."


def memory_tools(which: Literal["all", "search", "none"]) -> list[Tool]:
    writing = [memory_insert, memory_replace, memory_rethink, memory_create, archival_memory_insert]
    chosen: list[Any] = [*writing * (which == "all"), *SEARCH_TOOLS * (which != "none")]
    return [tool(function) for function in chosen]


def _lines(text: str, current: list[str]) -> list[str]:
    """Split a model's text into lines. It saw them escaped and dated, and may copy them so."""
    return [line if line in current else unescape(undated(line)) for line in text.splitlines()]


def _tags(tags: list[str] | None) -> frozenset[str]:
    return clean_tags(map(unescape, tags or []))


def _write(turn: TurnState, label: str, lines: list[str]) -> str:
    before = turn.draft.lines(label)
    for line in lines if label == "human" else ():
        if line.strip() and line not in before:
            _require_said(turn, line)
    turn.draft.set_lines(label, lines)
    text, limit = "\n".join(turn.draft.lines(label)), turn.draft.blocks[label].spec.limit
    result = f"Saved. '{label}' has {len(text)} of {limit} characters."
    if label != "emotion" and any(
        x.strip() and x not in lines for x in turn.draft.lines(label) if x in before
    ):
        result += " The lines of the operator and of staff stay: only they can change those."
    if label == "emotion" and turn.draft.feeling is None:
        moods = ", ".join(turn.bot.settings.emotion.moods)
        result += f" Your mood is unchanged; to change it, name one of: {moods}."
    return result


def _require_said(turn: TurnState, note: str) -> None:
    """Refuse a note that nobody said, wherever a model is likely to have made it up.

    That is when it was only asked a question, and always for a small local model. A large one
    may put a statement in other words, which this check would refuse.
    """
    message = turn.message
    is_small = turn.progress.wrote_calls_as_text or turn.model.chain[0].name.startswith("ollama")
    if message.trigger or (statements(message.text) and not is_small):
        return
    read = [
        entry
        for entry in turn.progress.read.values()
        if entry.kind != "message" or entry.author != "self"
    ]
    said = [
        message.text,
        *(f"{row.name} {row.text}" for row in read),
        *(x.text or "" for x in turn.lines),
    ]
    sent = turn.progress.answers[-1].sent.get("messages", []) if turn.progress.answers else []
    results = [str(one["content"]) for one in sent if one["role"] == "tool"]
    said += [result for result in results if not result.startswith("Error:")]
    names = [message.name, turn.bot.name, "user speaker"]
    if not Said(said).supports(note, names) and not zones.stated_in(note, message.name):
        raise ToolError(
            "not saved, because nobody said that. Keep only what was said, in its words."
        )
