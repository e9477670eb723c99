"""Erase words and all that came from them. Rows are emptied here; `scrubbing` removes the bytes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlmodel import Session, col, delete, or_, select, update

from denizen.core.audience import ASIDE, PUBLIC, private_scope
from denizen.core.memory import (
    digests,
    lineage,
    pacing,
    people,
    repeats,
    rewriting,
    scrubbing,
    sources,
    traces,
    unlearned,
    withdrawal,
)
from denizen.core.memory.blocks import BlockSpec
from denizen.core.memory.lineage import Lineage, Note, rows
from denizen.core.search import fulltext
from denizen.core.store import log, queue, signals, state, tool_calls
from denizen.core.store.database import batches
from denizen.core.store.tables import (
    Conversation,
    Entry,
    Job,
    Line,
    Mood,
    Outgoing,
    Spend,
    State,
    Summary,
    Supersession,
    Tag,
    Turn,
    Vector,
    now,
)

BEGUN = "forgetting:"
"""With an account, the state key that marks a person who is only partly erased."""
_STILL_COUNTS = timedelta(days=1)  # or being forgotten would give someone a new share of the budget


@dataclass(frozen=True)
class Ahead:
    """What `forgetting` has done of an erasure before its last transaction."""

    search: repeats.Search | None = None
    erased: Collection[int] = ()
    """The ids of the entries that are gone already."""


_NOTHING_AHEAD = Ahead()


def forget_person(
    session: Session,
    bot: str,
    account: str,
    specs: Sequence[BlockSpec] = (),
    ahead: Ahead = _NOTHING_AHEAD,
) -> int:
    """Erase a person, on every linked account. Returns how many messages and passages went."""
    accounts = people.linked(session, bot, account)
    keys = [linked.key for linked in accounts] or [account]
    for job in queue.unfinished(session, bot):
        if job.account in keys:
            erase_job(session, job)
    entries, lines = held_on(session, bot, account, specs)
    turns = _ids(session, Turn.id, Turn.bot == bot, col(Turn.account).in_(keys))
    erase_notes(session, entries.difference(ahead.erased), lines, turns, ahead)
    log.forget(session, bot, keys)
    signals.forget(session, bot, keys)
    spent = update(Spend).where(col(Spend.bot) == bot, col(Spend.account).in_(keys))
    session.exec(spent.where(col(Spend.time) < now() - _STILL_COUNTS).values(account=None))
    scrubbing.hurry(session, bot)
    for key in keys:
        state.save(session, bot, BEGUN + key, None)
    for linked in accounts:
        linked.name, linked.timezone, linked.communities = "", None, []
        people.unlink(session, bot, linked.key)
        platform, _, user = linked.key.partition(":")
        kept_by_adapter = [
            col(State.key).startswith(f"{platform}/"),
            col(State.key).endswith(f":{user}", autoescape=True),
        ]
        session.exec(delete(State).where(col(State.bot) == bot, *kept_by_adapter))
    return len(entries.union(ahead.erased))


def held_on(
    session: Session, bot: str, account: str, specs: Sequence[BlockSpec]
) -> tuple[set[int], list[int]]:
    """Return the ids of the entries and the lines that are by or about a person."""
    keys = [linked.key for linked in people.linked(session, bot, account)] or [account]
    their_dms = list(map(private_scope, keys))
    entries = {
        key
        for column, values in (
            (Entry.account, keys),
            (Entry.subject, keys),
            (Entry.scope, their_dms),
        )
        for key in _ids(session, Entry.id, Entry.bot == bot, col(column).in_(values))
    }
    # Every block that this bot keeps on them goes whole, whoever wrote in it.
    attached = [(col(Line.home) == spec.home) & (col(Line.label) == spec.label) for spec in specs]
    theirs = col(Line.subject).in_(keys) | col(Line.scope).in_(their_dms)
    return entries, _ids(session, Line.id, or_(Line.home == bot, *attached), theirs)


def outlived(session: Session, picked: Sequence[Note], going: Collection[int]) -> list[Note]:
    """Return the notes among these rows that cite none of the messages which go."""
    return [
        note
        for note in picked
        if (isinstance(note, Line) or note.kind == "passage")
        and not any(key in going for key in sources.cited_by(session, type(note), [note.id]))
    ]


def undo_account(session: Session, bot: str, account: str, since: datetime | None) -> None:
    """Erase what one account said since a time, with all that the bot learned from it.

    What those notes replaced comes back, and so does the mood from before.
    """
    for job in queue.unfinished(session, bot):
        if job.account == account and (since is None or job.created >= since):
            erase_job(session, job)
    _undo(session, *_said_since(session, bot, account, since))


def taught_by(session: Session, bot: str, account: str, since: datetime | None) -> Lineage:
    """Return the rows that `undo_account` would erase."""
    return _lineage_of(session, *_said_since(session, bot, account, since))


def undo_turn(session: Session, turn_id: int) -> None:
    """Erase an exchange and what was learned from it, and bring back what that replaced."""
    messages = _ids(session, Entry.id, Entry.turn_id == turn_id, Entry.kind == "message")
    _undo(session, messages, [turn_id])


def drop_work(session: Session, job_id: int, reason: str) -> None:
    """Give up on a job. If it is a reply of which nothing was posted, that leaves the history.

    The question stays, and so does the trace, which shows the operator what was dropped.
    """
    job = queue.get(session, job_id)
    if job.state == "done":
        return
    queue.finish(session, job_id, reason)
    parts: list[Outgoing] = rows(session, Outgoing, Outgoing.job_id, [job_id])
    turn_id = next((part.turn_id for part in parts), None)
    if turn_id is None or job.key.endswith(ASIDE) or any(part.receipt_id for part in parts):
        return
    if max(_ids(session, Outgoing.job_id, Outgoing.turn_id == turn_id)) != job_id:
        return  # a turn stages its reply last
    said: list[Entry] = rows(session, Entry, Entry.turn_id, [turn_id])
    replies = [e for e in said if e.kind == "message" and e.author == "self" and e.text]
    promises = lineage.follow_rows(session, replies).derived
    outdate_summaries(session, replies)
    _empty_entries(session, replies)
    empty(session, lineage.follow_rows(session, promises))


def erase_notes(
    session: Session,
    entry_ids: Collection[int],
    line_ids: Collection[int] = (),
    turn_ids: Iterable[int] = (),
    ahead: Ahead = _NOTHING_AHEAD,
) -> None:
    """Erase rows that someone has picked, so that they stay gone even where their sources remain.

    No note among them is learned again, and what repeats one of the lines goes with it.
    """
    lines: list[Line] = rows(session, Line, Line.id, line_ids)
    picked: list[Note] = [*lines, *rows(session, Entry, Entry.id, entry_ids)]
    going = {*entry_ids, *ahead.erased}
    uncited = outlived(session, picked, going)
    unlearned.never_again(session, uncited)
    repeating = repeats.of(session, [x for x in uncited if isinstance(x, Line)], ahead.search)
    repeating = [row for row in repeating if not (isinstance(row, Line) and row.id in line_ids)]
    found = lineage.follow_rows(session, [*picked, *repeating])
    found.derived += [row for row in repeating if isinstance(row, Line) or row.id not in going]
    empty(session, found, turn_ids)


def erase(
    session: Session,
    entry_ids: Iterable[int],
    line_ids: Iterable[int] = (),
    turn_ids: Iterable[int] = (),
) -> None:
    """Erase messages, passages and lines, with the replies to them and all that came from them.

    What an erased line replaced comes back. A note that had other sources is learned again.
    """
    empty(session, lineage.follow(session, entry_ids, line_ids), turn_ids)


def empty(session: Session, found: Lineage, turn_ids: Iterable[int] = ()) -> None:
    """Erase exactly these rows, and drop the traces of these turns."""
    entries = [entry for entry in found.entries.values() if entry.text is not None]
    turns = set(turn_ids)
    if entries or found.lines or turns:
        _learn_again(session, found)
        unlearned.pace(session, entries)
        withdrawal.withdraw_questions(session, entries)
        withdrawal.withdraw_posts(session, [*entries, *found.lines.values()])
        summaries = outdate_summaries(session, entries)
        digests.outdate(session, found)
        _empty_entries(session, entries)
        renamed = _empty_lines(session, list(found.lines.values()))
        traces.erase(session, turns, set(found.entries), {*found.lines, *renamed}, summaries)
        scrubbing.request(session, {entry.bot for entry in entries})
    tool_calls.purge(session)
    withdrawal.withdraw_notices(session)


def erase_job(session: Session, job: Job) -> None:
    """Erase the text of work that is not done."""
    queue.finish(session, job.id, withdrawal.ERASED)
    traces.erase_unanswered(session, job.bot, job.key.partition(":")[2])
    tool_calls.purge(session)
    withdrawal.withdraw_notices(session)
    scrubbing.request(session)


def outdate_summaries(session: Session, entries: Sequence[Entry]) -> set[int]:
    """Have the summaries of these messages made again, and return their ids."""
    places: dict[int, list[int]] = {}
    for entry in entries:
        if entry.conversation_id and entry.place:
            places.setdefault(entry.conversation_id, []).append(entry.place)
    outdated = set()
    for summary in rows(session, Summary, Summary.conversation_id, places):
        if any(summary.first <= place <= summary.last for place in places[summary.conversation_id]):
            summary.text = None
            outdated.add(summary.id)
            bot = session.get_one(Conversation, summary.conversation_id).bot
            pacing.redo(session, queue.recurring("fold", bot, summary.conversation_id))
    return outdated


def _said_since(
    session: Session, bot: str, account: str, since: datetime | None
) -> tuple[list[int], list[int]]:
    """Return the ids of an account's messages and the replies to them, and those of their turns."""
    recent = [col(Entry.time) >= since] if since else []
    theirs = [Entry.bot == bot, Entry.account == account, Entry.kind == "message", *recent]
    asked = [*theirs, Entry.author != "self"]
    turns = _ids(session, Entry.turn_id, *asked, col(Entry.turn_id).is_not(None))
    return _ids(session, Entry.id, *theirs), turns


def _lineage_of(session: Session, messages: Sequence[int], turns: Sequence[int]) -> Lineage:
    lines = [line.id for line in rows(session, Line, Line.turn_id, set(turns))]
    return lineage.follow(session, messages, lines)


def _undo(session: Session, messages: Sequence[int], turns: Sequence[int]) -> None:
    for batch in batches(turns):
        session.exec(delete(Mood).where(col(Mood.turn_id).in_(batch)))
    empty(session, _lineage_of(session, messages, turns), turns)


def _learn_again(session: Session, found: Lineage) -> None:
    """Queue the surviving sources of the notes that go only for another message's sake."""
    notes = [row for row in found.derived if row.text and lineage.is_learned(row)]
    notes = [row for row in notes if not (isinstance(row, Line) and row.label == "emotion")]
    notes = [row for row in notes if not _is_outdated(session, row, found)]
    without = found.unusable.union(found.entries)
    own = {e.id: e for note in notes for e in lineage.own_messages(session, note, without)}
    unlearned.add_again(session, [entry for entry in own.values() if entry.kind == "message"])


def _is_outdated(session: Session, note: Note, found: Lineage) -> bool:
    """Tell whether a note was replaced or removed, for all its readers, by something that stays."""
    if isinstance(note, Entry):
        later = rows(session, Entry, Entry.replaces, [note.id])
        later = [entry for entry in later if entry.id not in found.entries]
    else:
        links = rows(session, Supersession, Supersession.old_id, [note.id])
        later = rows(session, Line, Line.id, {link.new_id for link in links} - set(found.lines))
    return any(heir.scope in (PUBLIC, note.scope) for heir in later)


def _empty_entries(session: Session, entries: Sequence[Entry]) -> None:
    gone = {entry.id: entry for entry in entries}
    for later in rows(session, Entry, Entry.replaces, gone):
        while later.id not in gone and later.replaces in gone:
            later.replaces = gone[later.replaces].replaces
    for ids in batches(gone):
        fulltext.remove(session, ids)
        signals.erase(session, ids)
        session.exec(delete(Vector).where(col(Vector.entry_id).in_(ids)))
        session.exec(delete(Tag).where(col(Tag.entry_id).in_(ids)))
    for entry in entries:
        entry.text, entry.name, entry.account, entry.details = None, "", None, {}
        entry.subject, entry.replaces, entry.unlearned = None, None, False


def _empty_lines(session: Session, lines: Sequence[Line]) -> set[int]:
    """Empty these lines, and return the others whose label changed, since traces hold that too."""
    rewriting.unlink(session, {line.id for line in lines})
    for line in lines:
        line.text, line.name, line.account = None, "", None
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
