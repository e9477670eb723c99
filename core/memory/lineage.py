"""Find all that came from some messages and notes, by the sources that were recorded.

Erasing and narrowing must reach every row, so this reads with no audience filter. It returns rows
for them to change, and no text leaves by it.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlmodel import Session, select

from denizen.core.memory import sources
from denizen.core.memory.wording import Reply, Said, content_words, dates_in
from denizen.core.store.database import batches
from denizen.core.store.tables import Account, Entry, Line, Source, Supersession, Tag

Note = Line | Entry


@dataclass
class Lineage:
    """Some rows, and all that came from them."""

    entries: dict[int, Entry] = field(default_factory=dict)
    lines: dict[int, Line] = field(default_factory=dict)
    derived: list[Note] = field(default_factory=list)
    """Those that were not asked for, but came from one that was."""
    unusable: set[int] = field(default_factory=set)
    """Messages that stay, but from which nothing is to be learned again."""

    def add(self, row: Note) -> bool:
        """Add a row, and tell whether it is new here."""
        known: dict[int, Any] = self.lines if isinstance(row, Line) else self.entries
        if row.id in known:
            return False
        known[row.id] = row
        return True


def rows(session: Session, table: Any, column: Any, values: Collection[int]) -> list[Any]:
    """Return a table's rows whose column has one of any number of values."""
    found = (session.exec(select(table).where(column.in_(batch))) for batch in batches(values))
    return [row for batch in found for row in batch]


def follow(session: Session, entry_ids: Iterable[int], line_ids: Iterable[int] = ()) -> Lineage:
    """Return these rows, the replies to them, and the notes and events that came from them."""
    found = Lineage()
    newest: list[Note] = rows(session, Entry, Entry.id, set(entry_ids))
    newest += rows(session, Line, Line.id, set(line_ids))
    newest = [row for row in newest if found.add(row)]
    while newest:
        suspects = [*_drawn_from(session, newest, found), *_reworded_from(session, newest, found)]
        newest = [row for row in suspects if found.add(row)]
        found.derived += newest
    return found


def follow_rows(session: Session, notes: Collection[Note]) -> Lineage:
    """Do as `follow` does, from rows of both tables."""
    entries = [row.id for row in notes if isinstance(row, Entry)]
    return follow(session, entries, [row.id for row in notes if isinstance(row, Line)])


def bots_of(session: Session, line: Line) -> list[str]:
    """Return the bots that may have read a line: its own, or any if its block is shared."""
    if session.exec(select(Account.bot).where(Account.bot == line.home).limit(1)).first():
        return [line.home]
    return list(session.exec(select(Account.bot).distinct()))


def own_messages(session: Session, note: Note, without: Collection[int] = ()) -> list[Entry]:
    """Return the messages of its teller that a note cites."""
    ids = [key for key in sources.cited_by(session, type(note), [note.id]) if key not in without]
    said: list[Entry] = rows(session, Entry, Entry.id, ids)
    return [e for e in said if e.text and e.account == note.account and e.author != "self"]


def is_learned(note: Note) -> bool:
    if isinstance(note, Line):
        return note.origin == "learned"
    return note.kind == "passage" and note.author == "self"


def is_digest(note: Note) -> bool:
    return isinstance(note, Entry) and is_learned(note) and note.account is None


def labels_of(session: Session, note: Note) -> str:
    """Return the other words that a note's writer chose: its tags, or the name of its new block."""
    if isinstance(note, Line):
        return note.label if note.heading else ""
    return " ".join(session.exec(select(Tag.tag).where(Tag.entry_id == note.id)))


def words_beyond(note: Note, messages: Iterable[Entry]) -> list[str]:
    """Return the words of a note that are in neither these messages nor their authors' names."""
    return Said(f"{one.name} {one.text}" for one in messages).lacks(note.text or "")


def _drawn_from(session: Session, newest: list[Note], found: Lineage) -> list[Note]:
    entries = [row for row in newest if isinstance(row, Entry)]
    turns = {e.turn_id for e in entries if e.kind == "message" and e.author != "self" and e.turn_id}
    in_turns = rows(session, Entry, Entry.turn_id, turns)
    replies = [e for e in in_turns if e.kind == "message" and e.author == "self"]
    links = rows(session, Source, Source.message_id, [entry.id for entry in entries])
    notes = rows(session, Line, Line.id, {link.line_id for link in links if link.line_id})
    notes += rows(session, Entry, Entry.id, {link.passage_id for link in links if link.passage_id})
    return [*replies, *(note for note in notes if not _stands_alone(session, note, found))]


def _stands_alone(session: Session, note: Note, found: Lineage) -> bool:
    """Tell whether a note owes nothing to those of its sources that go."""
    if not note.text or (isinstance(note, Entry) and not is_learned(note)):
        return False
    own = own_messages(session, note, found.entries)
    if is_learned(note) and not (own and content_words(note.text) and not words_beyond(note, own)):
        return False
    linked = sources.of(session, type(note), [note.id])
    going = [found.entries[key].text or "" for key in linked if key in found.entries]
    if not is_learned(note):  # the operator has reworded it
        return not any(map(Reply(note.text, "", "").quotes, going))
    kept, lost = " ".join(entry.text or "" for entry in own), Said(going)
    if any(word in lost for word in Said([kept]).lacks(labels_of(session, note))):
        return False
    return (dates_in(note.text) - dates_in(kept)).isdisjoint(dates_in(" ".join(going)))


def _reworded_from(session: Session, newest: list[Note], found: Lineage) -> list[Note]:
    """Return the later versions of these notes that carry some of their words on."""
    lines = {row.id: row for row in newest if isinstance(row, Line) and row.text}
    notes = {r.id: r for r in newest if isinstance(r, Entry) and r.kind == "passage" and r.text}
    links = rows(session, Supersession, Supersession.old_id, lines)
    pairs: list[tuple[Note, Note]] = [
        *((lines[link.old_id], session.get_one(Line, link.new_id)) for link in links),
        *((notes[new.replaces], new) for new in rows(session, Entry, Entry.replaces, notes)),
    ]
    return [new for old, new in pairs if new.text and _carries_on(session, old, new, found)]


def _carries_on(session: Session, old: Note, new: Note, found: Lineage) -> bool:
    if is_learned(new):
        earlier = Said([old.text or ""])
        own = own_messages(session, new, found.entries)
        return any(word in earlier for word in words_beyond(new, own))
    # The operator's wording goes only if it is mostly what a person had said.
    words = content_words(old.text or "")
    kept = len(words) - len(Said([new.text or ""]).lacks(old.text or ""))
    was_told = is_learned(old) or bool(sources.of(session, type(old), [old.id]))
    return was_told and bool(words) and 3 * kept >= 2 * len(words)
