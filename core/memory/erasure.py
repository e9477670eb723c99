"""Forgetting, which wins over keeping. Rows are emptied here; `scrubbing` removes the bytes."""

from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta
from typing import Any

from sqlmodel import Session, col, delete, or_, select, update

from denizen.core.memory import people, rewriting, scrubbing, traces
from denizen.core.memory.blocks import BlockSpec
from denizen.core.memory.lineage import with_events
from denizen.core.search import fulltext
from denizen.core.store import log, queue, tool_calls
from denizen.core.store.database import batches
from denizen.core.store.tables import (
    Conversation,
    Entry,
    Job,
    Line,
    Mood,
    Outgoing,
    Source,
    State,
    Summary,
    Supersession,
    Tag,
    Turn,
    Vector,
)

_SOON = timedelta(hours=1)


def forget_person(session: Session, bot: str, account: str, specs: Sequence[BlockSpec] = ()) -> int:
    """Erase a person, on every linked account. Returns how many messages and passages went."""
    accounts = people.linked(session, bot, account)
    keys = [linked.key for linked in accounts] or [account]
    for job in queue.unfinished(session, bot):
        if job.account in keys:
            erase_job(session, job)
    entries = _ids(session, Entry.id, Entry.bot == bot, col(Entry.account).in_(keys))
    # Every block that this bot keeps on them goes whole, whoever wrote in it.
    attached = [(col(Line.home) == spec.home) & (col(Line.label) == spec.label) for spec in specs]
    ours = or_(Line.home == bot, *attached)
    lines = _ids(session, Line.id, ours, col(Line.subject).in_(keys))
    turns = _ids(session, Turn.id, Turn.bot == bot, col(Turn.account).in_(keys))
    erase(session, entries, lines, turns)
    log.forget(session, bot, keys)
    scrubbing.request(session)
    for linked in accounts:
        linked.name, linked.timezone, linked.communities = "", None, []
        people.unlink(session, bot, linked.key)
        platform, _, user = linked.key.partition(":")
        theirs = [
            col(State.key).startswith(f"{platform}/"),
            col(State.key).endswith(f":{user}", autoescape=True),
        ]
        session.exec(delete(State).where(col(State.bot) == bot, *theirs))
    return len(entries)


def erase(
    session: Session,
    entry_ids: Iterable[int],
    line_ids: Iterable[int] = (),
    turn_ids: Iterable[int] = (),
) -> None:
    """Erase messages, passages and lines, with the replies to them and all that came from them."""
    entry_ids, line_ids, turns = with_events(session, entry_ids), set(line_ids), set(turn_ids)
    said = [e for e in _rows(session, Entry, Entry.id, entry_ids) if e.kind == "message"]
    answered = {entry.turn_id for entry in said if entry.author != "self" and entry.turn_id}
    replies = _rows(session, Entry, Entry.turn_id, answered)
    entry_ids |= {e.id for e in replies if e.kind == "message" and e.author == "self"}
    for source in _rows(session, Source, Source.message_id, entry_ids):
        (line_ids if source.line_id else entry_ids).add(source.line_id or source.passage_id)
    entries = [e for e in _rows(session, Entry, Entry.id, entry_ids) if e.text is not None]
    lines = [line for line in _rows(session, Line, Line.id, line_ids) if line.text is not None]
    answered |= {e.turn_id for e in entries if e.kind == "message" and e.turn_id}
    for post in _rows(session, Outgoing, Outgoing.turn_id, answered):
        if post.text is not None:
            queue.finish(session, post.job_id, "erased")
    turns |= {row.turn_id for row in [*entries, *lines] if row.turn_id}
    summarized = outdate_summaries(session, entries)
    turns |= {turn.id for turn in _rows(session, Turn, Turn.conversation_id, summarized)}
    if entries or lines or turns:
        _empty_entries(session, entries)
        line_ids |= _empty_lines(session, lines)
        traces.erase(session, turns, entry_ids, line_ids)
        scrubbing.request(session, _SOON)
    tool_calls.purge(session)


def erase_job(session: Session, job: Job) -> None:
    queue.finish(session, job.id, "erased")
    tool_calls.purge(session)
    scrubbing.request(session, _SOON)


def undo_turn(session: Session, turn_id: int) -> None:
    """Erase an exchange and what was learned from it, and bring back what that replaced."""
    messages = _ids(session, Entry.id, Entry.turn_id == turn_id, Entry.kind == "message")
    derived = select(Source.line_id).where(col(Source.message_id).in_(messages))
    lines = _ids(session, Line.id, or_(Line.turn_id == turn_id, col(Line.id).in_(derived)))
    session.exec(delete(Supersession).where(col(Supersession.new_id).in_(lines)))
    rewriting.review_buried(session)
    session.exec(delete(Mood).where(col(Mood.turn_id) == turn_id))
    erase(session, messages, lines, [turn_id])


def outdate_summaries(session: Session, entries: Sequence[Entry]) -> set[int]:
    """Have the summaries of these messages made again. Returns their conversations."""
    places: dict[int, list[int]] = {}
    for entry in entries:
        if entry.conversation_id and entry.place:
            places.setdefault(entry.conversation_id, []).append(entry.place)
    outdated = set()
    for summary in _rows(session, Summary, Summary.conversation_id, places):
        if any(summary.first <= place <= summary.last for place in places[summary.conversation_id]):
            summary.text = None
            outdated.add(summary.conversation_id)
    for conversation_id in outdated:
        bot = session.get_one(Conversation, conversation_id).bot
        queue.ensure(session, queue.recurring("fold", bot, conversation_id))
    return outdated


def _empty_entries(session: Session, entries: Sequence[Entry]) -> None:
    for ids in batches(entry.id for entry in entries):
        fulltext.remove(session, ids)
        session.exec(delete(Vector).where(col(Vector.entry_id).in_(ids)))
        session.exec(delete(Tag).where(col(Tag.entry_id).in_(ids)))
    for entry in entries:
        entry.text, entry.name, entry.account, entry.details = None, "", None, {}


def _empty_lines(session: Session, lines: Sequence[Line]) -> set[int]:
    """Returns the lines whose label changed, since traces hold that too."""
    for line in lines:
        line.text = None
    renamed: set[int] = set()
    for heading in [line for line in lines if line.heading]:
        # The label was chosen in their turn too. Others' lines go on under a plain one.
        block = [col(Line.home) == heading.home, col(Line.label) == heading.label]
        if not _ids(session, Line.id, *block, col(Line.heading), col(Line.text).is_not(None)):
            renamed.update(_ids(session, Line.id, *block))
            session.exec(update(Line).where(*block).values(label=f"notes-{heading.id}"))
    return renamed


def _ids(session: Session, column: Any, *where: Any) -> list[int]:
    return list(session.exec(select(column).where(*where)))


def _rows(session: Session, table: Any, column: Any, values: Collection[int]) -> list[Any]:
    found = (session.exec(select(table).where(column.in_(batch))) for batch in batches(values))
    return [row for rows in found for row in rows]
