"""Take back all that one account taught a bot since a date, and restore what that replaced."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session

from denizen.core.admin import people
from denizen.core.audience import PUBLIC
from denizen.core.bot import Bot
from denizen.core.memory import erasure, lineage
from denizen.core.memory.lineage import Lineage, rows
from denizen.core.store.tables import Entry, Line, Supersession


@dataclass(frozen=True)
class Undone:
    """What undoing an account does."""

    messages: int
    """How many of the account's own messages go."""
    going: list[str]
    """The lines and notes that go. One that has other sources too is learned again from those."""
    returning: list[str]
    """The lines and notes that they had replaced or removed."""


def preview(session: Session, bot: Bot, account: str, since: datetime | None) -> Undone:
    """Return what `undo` would do, and change nothing."""
    people.accounts_of(session, bot, account)
    found = erasure.taught_by(session, bot.name, account, since)
    entries = [entry for entry in found.entries.values() if entry.text]
    said = [e for e in entries if e.kind == "message" and e.author != "self"]
    notes = [e for e in entries if e.kind != "message" and not lineage.is_digest(e)]
    return Undone(
        messages=sum(entry.account == account for entry in said),
        going=_texts([*found.lines.values(), *notes]),
        returning=_texts([*_uncovered_lines(session, found), *_uncovered_notes(session, found)]),
    )


def undo(session: Session, bot: Bot, account: str, since: datetime | None) -> Undone:
    """Erase an account's messages since a time, or all of them, with what came from them."""
    undone = preview(session, bot, account, since)
    erasure.undo_account(session, bot.name, account, since)
    return undone


def _uncovered_lines(session: Session, found: Lineage) -> list[Line]:
    """Return the lines that only these lines hide, directly or through one another."""
    links = rows(session, Supersession, Supersession.new_id, found.lines)
    earlier: list[Line] = rows(session, Line, Line.id, {x.old_id for x in links} - set(found.lines))
    heirs: dict[int, set[int]] = defaultdict(set)
    for link in rows(
        session, Supersession, Supersession.old_id, [*found.lines, *(x.id for x in earlier)]
    ):
        heirs[link.old_id].add(link.new_id)

    def stays_hidden(line: Line) -> bool:
        reached, newest = set[int](), heirs[line.id]
        while newest:
            reached |= newest
            newest = {new for key in newest if key in found.lines for new in heirs[key]} - reached
        staying = rows(session, Line, Line.id, reached - set(found.lines))
        return any(heir.scope in (PUBLIC, line.scope) for heir in staying)

    return [line for line in earlier if not stays_hidden(line)]


def _uncovered_notes(session: Session, found: Lineage) -> list[Entry]:
    """Return the notes that only these notes replace."""
    later = rows(session, Entry, Entry.replaces, found.entries)
    replaced = {entry.replaces for entry in later if entry.id not in found.entries}
    last = set(found.entries) - {entry.replaces for entry in later}
    earlier = set()
    for key in last:
        while key in found.entries and key not in replaced:
            key = found.entries[key].replaces or 0
        earlier.add(key)
    return rows(session, Entry, Entry.id, earlier - set(found.entries))


def _texts(notes: list[Line | Entry]) -> list[str]:
    shown = [x for x in notes if x.text and not (isinstance(x, Line) and x.label == "emotion")]
    return list(dict.fromkeys(row.text or "" for row in sorted(shown, key=lambda row: row.id)))
