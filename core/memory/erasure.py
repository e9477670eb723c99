"""Erase words and all that came from them. Rows are emptied here; `scrubbing` removes the bytes."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlmodel import Session, col, delete, or_, select, update

from denizen.core.audience import private_scope
from denizen.core.memory import (
    archive,
    digests,
    lineage,
    people,
    rewriting,
    scrubbing,
    traces,
    unlearned,
    withdrawal,
)
from denizen.core.memory.blocks import BlockSpec
from denizen.core.memory.lineage import Lineage, Note, rows
from denizen.core.memory.wording import Said, denies
from denizen.core.search import fulltext
from denizen.core.store import log, queue, tool_calls
from denizen.core.store.database import batches
from denizen.core.store.tables import (
    Conversation,
    Entry,
    Job,
    Line,
    Mood,
    Source,
    Spend,
    State,
    Summary,
    Tag,
    Turn,
    Vector,
    now,
)

_SOON = timedelta(hours=1)
_STILL_COUNTS = timedelta(days=1)  # or being forgotten would give someone a new share of the budget


def forget_person(session: Session, bot: str, account: str, specs: Sequence[BlockSpec] = ()) -> int:
    """Erase a person, on every linked account. Returns how many messages and passages went."""
    accounts = people.linked(session, bot, account)
    keys = [linked.key for linked in accounts] or [account]
    their_dms = list(map(private_scope, keys))
    for job in queue.unfinished(session, bot):
        if job.account in keys:
            erase_job(session, job)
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
    lines = _ids(session, Line.id, or_(Line.home == bot, *attached), theirs)
    turns = _ids(session, Turn.id, Turn.bot == bot, col(Turn.account).in_(keys))
    erase(session, entries, lines, turns)
    log.forget(session, bot, keys)
    spent = update(Spend).where(col(Spend.bot) == bot, col(Spend.account).in_(keys))
    session.exec(spent.where(col(Spend.time) < now() - _STILL_COUNTS).values(account=None))
    scrubbing.request(session)
    for linked in accounts:
        linked.name, linked.timezone, linked.communities = "", None, []
        people.unlink(session, bot, linked.key)
        platform, _, user = linked.key.partition(":")
        kept_by_adapter = [
            col(State.key).startswith(f"{platform}/"),
            col(State.key).endswith(f":{user}", autoescape=True),
        ]
        session.exec(delete(State).where(col(State.bot) == bot, *kept_by_adapter))
    return len(entries)


def undo_account(session: Session, bot: str, account: str, since: datetime | None) -> Lineage:
    """Erase what one account said since a time, with all that the bot learned from it.

    What those notes replaced comes back, and so does the mood from before.
    """
    recent = [col(Entry.time) >= since] if since else []
    theirs = [Entry.bot == bot, Entry.account == account, Entry.kind == "message", *recent]
    for job in queue.unfinished(session, bot):
        if job.account == account and (since is None or job.created >= since):
            erase_job(session, job)
    turns = _ids(session, Entry.turn_id, *theirs, col(Entry.turn_id).is_not(None))
    return _undo(session, _ids(session, Entry.id, *theirs), turns)


def undo_turn(session: Session, turn_id: int) -> None:
    """Erase an exchange and what was learned from it, and bring back what that replaced."""
    messages = _ids(session, Entry.id, Entry.turn_id == turn_id, Entry.kind == "message")
    _undo(session, messages, [turn_id])


def erase_reply(session: Session, turn_id: int) -> None:
    """Take a reply that will never be posted out of the history. The question stays."""
    replies = [Entry.turn_id == turn_id, Entry.kind == "message", Entry.author == "self"]
    erase(session, _ids(session, Entry.id, *replies))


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
        withdrawal.withdraw_posts(session, entries)
        summaries = outdate_summaries(session, entries)
        digests.outdate(session, entries, found.lines.values())
        _empty_entries(session, entries)
        renamed = _empty_lines(session, list(found.lines.values()))
        traces.erase(session, turns, set(found.entries), {*found.lines, *renamed}, summaries)
        scrubbing.request(session, _SOON)
    tool_calls.purge(session)
    withdrawal.withdraw_notices(session)


def erase_job(session: Session, job: Job) -> None:
    """Erase the text of work that is not done."""
    queue.finish(session, job.id, "erased")
    traces.erase_unanswered(session, job.bot, job.key.partition(":")[2])
    tool_calls.purge(session)
    withdrawal.withdraw_notices(session)
    scrubbing.request(session, _SOON)


def reword(session: Session, entry: Entry, text: str) -> None:
    """Give an edited message its new text, and erase what still holds the words that it lost."""
    lost = Said([text]).lacks(entry.text or "")
    turned = denies(text) != denies(entry.text or "")
    archive.set_text(session, entry, text)
    summaries = outdate_summaries(session, [entry])
    if not (lost or turned):
        return
    traces.erase(session, set(), {entry.id}, set(), summaries)
    scrubbing.request(session, _SOON)
    links = rows(session, Source, Source.message_id, [entry.id])
    suspects: list[Note] = rows(session, Line, Line.id, {link.line_id for link in links} - {None})
    ids = {link.passage_id for link in links if link.passage_id}
    suspects += rows(session, Entry, Entry.id, ids)
    suspects += rows(session, Entry, Entry.turn_id, [entry.turn_id] if entry.turn_id else [])
    stale = [
        one for one in suspects if one is not entry and _is_stale(session, one, Said(lost), turned)
    ]
    found = lineage.follow(
        session,
        [row.id for row in stale if isinstance(row, Entry)],
        [row.id for row in stale if isinstance(row, Line)],
    )
    found.derived += stale
    empty(session, found)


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
            queue.ensure(session, queue.recurring("fold", bot, summary.conversation_id))
    return outdated


def _is_stale(session: Session, row: Note, lost: Said, turned: bool) -> bool:
    """Tell whether something that came from an edited message may hold what the edit took out."""
    if isinstance(row, Entry) and row.kind == "message" and row.author != "self":
        return False
    if lineage.is_learned(row):  # it can be learned again, so doubt is enough
        return turned or bool(lineage.words_beyond(row, lineage.own_messages(session, row)))
    return any(word in lost for word in lineage.words_beyond(row, []))


def _undo(session: Session, messages: Sequence[int], turns: Sequence[int]) -> Lineage:
    lines = [line.id for line in rows(session, Line, Line.turn_id, turns)]
    for batch in batches(turns):
        session.exec(delete(Mood).where(col(Mood.turn_id).in_(batch)))
    found = lineage.follow(session, messages, lines)
    empty(session, found, turns)
    return found


def _learn_again(session: Session, found: Lineage) -> None:
    """Queue the surviving sources of the notes that go only for another message's sake."""
    notes = [row for row in found.derived if row.text and lineage.is_learned(row)]
    notes = [row for row in notes if not (isinstance(row, Line) and row.label == "emotion")]
    without = found.unusable.union(found.entries)
    own = {e.id: e for note in notes for e in lineage.own_messages(session, note, without)}
    unlearned.add_now(session, [e for e in own.values() if e.kind == "message"], again=True)


def _empty_entries(session: Session, entries: Sequence[Entry]) -> None:
    gone = {entry.id: entry for entry in entries}
    for later in rows(session, Entry, Entry.replaces, gone):
        while later.id not in gone and later.replaces in gone:
            later.replaces = gone[later.replaces].replaces
    for ids in batches(gone):
        fulltext.remove(session, ids)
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
