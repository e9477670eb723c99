"""The two search tools. Their names and arguments are Letta's, which models already know."""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from denizen.core.agent.markup import escape, one_line, unescape
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import UNLISTED
from denizen.core.agent.transcript import Transcript, indent
from denizen.core.base.errors import ToolError
from denizen.core.memory.archive import clean_tags
from denizen.core.search import hybrid, related, rooms
from denizen.core.search.dates import range_bound
from denizen.core.search.hybrid import Hit, Query
from denizen.core.search.words import share_found

_MOST_RESULTS, _MOST_PAGES = 30, 100
_RESULT_TOKENS = 400
_MOST_ROOMS, _MOST_DAYS, _MOST_DIGESTS = 30, 14, 14


def _listed(value: Any) -> Any:
    return [tag.strip("[]\"' ") for tag in value.split(",")] if isinstance(value, str) else value


Tags = Annotated[list[str] | None, BeforeValidator(_listed)]


async def archival_memory_search(
    turn: TurnState,
    query: str,
    tags: Tags = None,
    tag_match_mode: Annotated[Literal["any", "all"], UNLISTED] = "any",
    top_k: Annotated[int, UNLISTED] = 8,
    start_datetime: Annotated[str | None, UNLISTED] = None,
    end_datetime: Annotated[str | None, UNLISTED] = None,
    room: str | None = None,
    page: int = 0,
) -> str:
    """Search your notes."""
    wanted = clean_tags(map(unescape, tags or []))
    asked = await _query(turn, query, top_k, start_datetime, end_datetime, room)
    asked = replace(asked, kind="passage", tags=wanted, all_tags=tag_match_mode == "all")
    just_saved = [
        f"Note (just saved): {indent(escape(passage.text))}"
        for passage in turn.draft.passages
        if not page
        and share_found(query, passage.text)
        and (wanted <= passage.tags or (not asked.all_tags and wanted & passage.tags))
        and (asked.start or passage.time) <= passage.time <= (asked.end or passage.time)
    ][: asked.limit]
    hits, more = await _page(turn, asked, page)
    found = await _render(turn, hits[: asked.limit - len(just_saved)])
    return "\n".join(filter(None, [*just_saved, found, more])) or "Nothing found."


async def conversation_search(
    turn: TurnState,
    query: str,
    limit: Annotated[int, UNLISTED] = 8,
    start_date: str | None = None,
    end_date: str | None = None,
    person: str | None = None,
    room: str | None = None,
    page: int = 0,
) -> str:
    """Search past messages, or list them with no query. ISO dates."""
    asked = await _query(turn, query, limit, start_date, end_date, room)
    hits, more = await _page(turn, replace(asked, kind="message", person=person), page)
    if more and (asked.start or asked.end) and not (page or person):
        # The messages of those days do not fit, but what happened on each of them does.
        digests = replace(asked, text="", limit=_MOST_DIGESTS, kind="passage", tags=hybrid.DIGEST)
        hits = [*reversed(await _search(turn, digests)), *hits]
    return "\n".join(filter(None, [await _render(turn, hits), more])) or "Nothing found."


SEARCH_TOOLS = [archival_memory_search, conversation_search]


async def _query(
    turn: TurnState, text: str, limit: int, start: str | None, end: str | None, room: str | None
) -> Query:
    try:
        first, last = range_bound(start, zone=turn.zone), range_bound(end, end=True, zone=turn.zone)
    except ValueError as error:
        raise ToolError(f"{error}.") from None
    return Query(
        text,
        max(1, min(limit, _MOST_RESULTS)),
        start=first,
        end=last,
        rooms=await _rooms(turn, unescape(room)) if room else frozenset(),
        asker=turn.person.accounts,
        asked=turn.time.astimezone(turn.zone),
    )


async def _rooms(turn: TurnState, name: str) -> frozenset[str]:
    found, known = await turn.bot.db.read(rooms.find_rooms, turn.bot.name, turn.reader, name)
    if not found:
        names = one_line(escape(", ".join(name[:40] for name in sorted(known)[:_MOST_ROOMS])))
        choice = f"Leave room out, or give one of: {names}." if names else "Leave room out."
        raise ToolError(f"no room of that name can be read from here. {choice}")
    return frozenset(found)


async def _search(turn: TurnState, query: Query) -> list[Hit]:
    return await hybrid.search(turn.bot.index, turn.bot.name, turn.reader, query)


async def _page(turn: TurnState, query: Query, page: int) -> tuple[list[Hit], str]:
    """Return one page of results, and a line that says how many come after it."""
    if not 0 <= page <= _MOST_PAGES:
        raise ToolError(f"page must be from 0 to {_MOST_PAGES}; narrow the dates to go further.")
    through = (page + 1) * query.limit
    # Asked about a day, words such as "problems" seldom occur in what was said that day.
    listing = replace(query, text="") if query.start or query.end else query
    hits = await _search(turn, replace(query, limit=through))
    if len(hits) < through and listing != query:
        seen = frozenset(hit.entry.id for hit in hits)
        hits += await _search(turn, replace(listing, limit=through - len(hits), skip=seen))
    rest = replace(listing, skip=frozenset(hit.entry.id for hit in hits))
    times = await turn.bot.db.read(hybrid.times_of_matches, turn.bot.name, turn.reader, rest)
    return hits[through - query.limit :], _left_out(turn, times, page)


def _left_out(turn: TurnState, times: list[datetime], page: int) -> str:
    if not times:
        return ""
    days = sorted(Counter(time.astimezone(turn.zone).date() for time in times).items())
    if len(times) >= hybrid.MOST_COUNTED:
        count = f"At least {len(times)} more are not shown"
    elif len(days) > _MOST_DAYS:
        count = f"{len(times)} more are not shown, from {days[0][0]} to {days[-1][0]}"
    else:
        count = f"{len(times)} more are not shown: {', '.join(f'{n} on {d}' for d, n in days)}"
    return f"({count}. Call again with page={page + 1}, or narrow the dates.)"


async def _render(turn: TurnState, hits: list[Hit]) -> str:
    found = {hit.entry.id: hit.entry for hit in hits}
    later = await turn.bot.db.read(related.later_notes, turn.reader, list(found.values()))
    entries = list((found | {note.id: note for note in later}).values())
    outdated = {note.replaces for note in later}
    transcript = Transcript(turn.bot.name, turn.zone, rooms=hybrid.rooms_of(hits), clock=True)
    transcript.label(turn.message.account, turn.message.name)
    remarks = {note.id: "outdated" for note in later if note.id in outdated}
    remarks |= {hit.entry.id: _remark(hit, hit.entry.id in outdated) for hit in hits}
    turn.mark_read(entries)
    return transcript.render(entries, _RESULT_TOKENS, remarks)


def _remark(hit: Hit, is_outdated: bool) -> str:
    # A tag must not close the brackets that it stands in.
    tags = [f"#{one_line(tag).translate(str.maketrans('():,', '    '))}" for tag in hit.tags]
    return " ".join(filter(None, ["outdated" * is_outdated, *tags, hit.entry.details.get("link")]))
