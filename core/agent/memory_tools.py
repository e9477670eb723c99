"""The seven memory tools. Their names and arguments are Letta's, which models already know."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from denizen.core.agent.markup import element, entry_element, escape, unescape
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import Tool, tool
from denizen.core.base.errors import ToolError
from denizen.core.memory.archive import Passage, clean_tags
from denizen.core.models import tokens
from denizen.core.search.dates import range_bound
from denizen.core.search.hybrid import Query, search
from denizen.core.search.words import share_found

_MOST_RESULTS = 30
_RESULT_TOKENS = 400
_LONGEST_PASSAGE = 8000
_MOST_TAGS, _LONGEST_TAG = 20, 80


def _listed(value: Any) -> Any:
    return [tag.strip("[]\"' ") for tag in value.split(",")] if isinstance(value, str) else value


Tags = Annotated[list[str] | None, BeforeValidator(_listed)]
OldText = Annotated[str, Field(validation_alias=AliasChoices("old_string", "old_str"))]
NewText = Annotated[str, Field(validation_alias=AliasChoices("new_string", "new_str"))]


async def memory_insert(
    turn: TurnState, label: str, new_string: NewText, insert_line: int = -1
) -> str:
    """Add lines to a block: after line number insert_line, or by default at the end."""
    lines = turn.draft.lines(label)
    new = [line for line in _lines(new_string, lines) if line not in lines]
    at = len(lines) if insert_line < 0 else insert_line
    return _write(turn, label, [*lines[:at], *new, *lines[at:]])


async def memory_replace(
    turn: TurnState, label: str, old_string: OldText, new_string: NewText
) -> str:
    """Replace exact text in a block. An empty new_string deletes it."""
    text = "\n".join(turn.draft.lines(label))
    old = old_string if old_string in text else unescape(old_string)
    if not old or text.count(old) != 1:
        problem = "matches several places" if old and old in text else "is not in the block"
        raise ToolError(f"old_string {problem}. It reads:\n{element('block', escape(text))}")
    return _write(turn, label, text.replace(old, unescape(new_string)).splitlines())


async def memory_rethink(turn: TurnState, label: str, new_memory: str) -> str:
    """Rewrite a whole block. Rewriting one that you created to nothing removes it."""
    lines = _lines(new_memory, turn.draft.lines(label))
    if turn.draft.blocks[label].spec.created and not new_memory.strip():
        turn.draft.remove(label)
        return f"Removed '{label}'."
    return _write(turn, label, lines)


async def memory_create(turn: TurnState, label: str, description: str = "", value: str = "") -> str:
    """Create a block for a topic that you must always have in view."""
    turn.draft.create(label, unescape(description), _lines(value, []))
    return f"Created '{label}'."


async def archival_memory_insert(turn: TurnState, content: str, tags: Tags = None) -> str:
    """Save a lasting, self-contained note in the archive."""
    if not content.strip() or len(content) > _LONGEST_PASSAGE:
        raise ToolError(f"content must have between 1 and {_LONGEST_PASSAGE} characters.")
    cleaned = _tags(tags)
    if len(cleaned) > _MOST_TAGS or any(len(tag) > _LONGEST_TAG for tag in cleaned):
        raise ToolError(f"give up to {_MOST_TAGS} tags, of up to {_LONGEST_TAG} characters each.")
    turn.draft.passages.append(Passage(unescape(content).strip(), cleaned, turn.time))
    return "Saved."


async def archival_memory_search(
    turn: TurnState,
    query: str,
    tags: Tags = None,
    tag_match_mode: Literal["any", "all"] = "any",
    top_k: int = 8,
    start_datetime: str | None = None,
    end_datetime: str | None = None,
) -> str:
    """Search the archive by meaning. Times are ISO 8601."""
    wanted, start, end = _tags(tags), _time(start_datetime), _time(end_datetime, True)
    just_saved = [
        element("passage", escape(passage.text), tags=", ".join(sorted(passage.tags)))
        for passage in turn.draft.passages
        if share_found(query, passage.text)
        and (wanted <= passage.tags or (tag_match_mode == "any" and wanted & passage.tags))
        and (start or passage.time) <= passage.time <= (end or passage.time)
    ]
    filters = {"tags": wanted, "all_tags": tag_match_mode == "all", "start": start, "end": end}
    found = [*just_saved, *await _search(turn, query, top_k, kind="passage", **filters)]
    return _results(found[: max(1, top_k)])


async def conversation_search(
    turn: TurnState,
    query: str,
    limit: int = 8,
    start_date: str | None = None,
    end_date: str | None = None,
    person: str | None = None,
) -> str:
    """Search past messages. Dates are ISO 8601; person is a name or id. An empty query
    lists the newest."""
    filters = {"start": _time(start_date), "end": _time(end_date, True), "person": person}
    return _results(await _search(turn, query, limit, kind="message", **filters))


def memory_tools(which: Literal["all", "search", "none"]) -> list[Tool]:
    writing = [memory_insert, memory_replace, memory_rethink, memory_create, archival_memory_insert]
    searching = [archival_memory_search, conversation_search]
    chosen: list[Any] = [*writing * (which == "all"), *searching * (which != "none")]
    return [tool(function) for function in chosen]


def _lines(text: str, current: list[str]) -> list[str]:
    """The model saw its blocks escaped, and may copy them back either way."""
    return [line if line in current else unescape(line) for line in text.splitlines()]


def _tags(tags: list[str] | None) -> frozenset[str]:
    return clean_tags(map(unescape, tags or []))


def _write(turn: TurnState, label: str, lines: list[str]) -> str:
    turn.draft.set_lines(label, lines)
    text, limit = "\n".join(turn.draft.lines(label)), turn.draft.blocks[label].spec.limit
    result = f"Saved. '{label}' has {len(text)} of {limit} characters."
    if label == "emotion" and turn.draft.feeling is None:
        moods = ", ".join(turn.bot.settings.emotion.moods)
        result += f" Your mood is unchanged; to change it, name one of: {moods}."
    return result


def _time(value: str | None, end: bool = False) -> datetime | None:
    try:
        return range_bound(value, end=end)
    except ValueError as error:
        raise ToolError(f"{error}.") from None


async def _search(turn: TurnState, text: str, limit: int, **filters: Any) -> list[str]:
    limit = max(1, min(limit, _MOST_RESULTS))
    query = Query(text, limit, asker=turn.person.accounts, asked=turn.time, **filters)
    hits = await search(turn.bot.index, turn.bot.name, turn.reader, query)
    if len(hits) < limit and text.strip() and (query.start or query.end):
        # Asked about a day, words such as "problems" seldom occur in what was said that day.
        found = {hit.entry.id for hit in hits}
        newest = await search(turn.bot.index, turn.bot.name, turn.reader, replace(query, text=""))
        hits = [*hits, *(hit for hit in newest if hit.entry.id not in found)][:limit]
    turn.mark_read([hit.entry for hit in hits])
    return [
        entry_element(
            hit.entry,
            tokens.clip(escape(hit.entry.text or ""), _RESULT_TOKENS),
            hit.tags,
            link=True,
        )
        for hit in hits
    ]


def _results(found: list[str]) -> str:
    return "\n".join(found) or "Nothing found."
