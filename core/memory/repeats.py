"""Find the replies and learned notes that repeat a line which their turn could read.

A block is in view of nearly every turn, so these are found by their words, not by a record. That
takes seconds in a large memory, so a caller can `search` before it begins to write.

Like `lineage`, this reads with no audience filter, and no text leaves by it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from sqlmodel import Session, col, func, select

from denizen.core.memory import lineage, people
from denizen.core.memory.lineage import Note, rows
from denizen.core.memory.wording import Reply
from denizen.core.search import fulltext
from denizen.core.search.words import topic_terms
from denizen.core.store.database import batches
from denizen.core.store.prepared import Filter
from denizen.core.store.tables import Entry, Line, Tag, Turn

_MOST_MATCHES = 5000
_BY_THE_BOT = Filter(col(Entry.author) == "self", col(Entry.account).is_not(None))

Candidate = tuple[type[Note], int, str, Sequence[Line]]
"""A row's table, id and words, and the lines that are older than it."""


@dataclass(frozen=True)
class Search:
    """What was found to repeat some lines, among the rows up to the last ids of that time."""

    searched: Collection[int] = ()
    entries: Collection[int] = ()
    lines: Collection[int] = ()
    last_entry: int = 0
    last_line: int = 0


def search(session: Session, lines: Collection[Line]) -> Search:
    """Find the repeats of these lines in a read, which leaves `of` only the later rows to check."""
    found = of(session, lines)
    return Search(
        {line.id for line in lines},
        [row.id for row in found if isinstance(row, Entry)],
        [row.id for row in found if isinstance(row, Line)],
        session.exec(select(func.max(Entry.id))).one() or 0,
        session.exec(select(func.max(Line.id))).one() or 0,
    )


def of(session: Session, lines: Collection[Line], ahead: Search | None = None) -> list[Note]:
    """Return the rows that repeat these lines, with the help of a search that was made ahead."""
    ids = {line.id for line in lines}
    if ahead is None or not ids.issuperset(ahead.searched):
        ahead = Search()
    found = lineage.Lineage()
    for row in rows(session, Entry, Entry.id, ahead.entries):
        found.add(row)
    for row in rows(session, Line, Line.id, ahead.lines):
        found.add(row)
    groups: dict[tuple[str, bool], list[Line]] = defaultdict(list)
    for line in (line for line in lines if line.text):
        for bot in lineage.bots_of(session, line):
            groups[bot, line.id in ahead.searched].append(line)
    for (bot, is_searched), its in groups.items():
        for row in _repeating(session, bot, its, ahead if is_searched else Search()):
            found.add(row)
    return [*found.entries.values(), *(x for x in found.lines.values() if x.id not in ids)]


def _repeating(session: Session, bot: str, lines: list[Line], after: Search) -> Iterator[Note]:
    words = {line.id: _stems(line.text or "") for line in lines}
    notes = _notes(session, bot, lines, after.last_line)
    for table, key, text, older in [*_entries(session, bot, lines, after.last_entry), *notes]:
        its = _stems(text)
        if not (near := [line for line in older if not its.isdisjoint(words[line.id])]):
            continue
        alone = Reply(text, "", "")  # what it answered can only excuse it, and costs queries
        if not (near := [line for line in near if alone.quotes(line.text or "")]):
            continue
        (row,) = rows(session, table, table.id, [key])
        reader = people.reader_at(session, bot, row.scope)
        if seen := [
            x for x in near if reader.may_read(x.scope) or x.subject in reader.own_accounts
        ]:
            reply = Reply(text, _answered(session, row), "")
            if any(reply.quotes(line.text or "") for line in seen):
                yield row


def _entries(session: Session, bot: str, lines: list[Line], after: int) -> Iterator[Candidate]:
    """Yield the bot's replies and passages that share a word with a line, or all after an id."""
    # With `+ ""`, the database does not go through all of the bot's entries.
    ours = [col(Entry.bot) + "" == bot, *_BY_THE_BOT.clauses, col(Entry.text).is_not(None)]
    if after:
        ids = set(session.exec(select(Entry.id).where(Entry.id > after, *ours)))
    else:
        ids = set()
        for text in {line.text or "" for line in lines}:
            ids.update(
                fulltext.match(session, fulltext.Words(bot, text), _BY_THE_BOT, _MOST_MATCHES)
            )
            tagged = select(Tag.entry_id).where(col(Tag.tag).in_(topic_terms(text)))
            ids.update(session.exec(tagged))
    for batch in batches(sorted(ids)):
        tags = defaultdict(list)
        for key, tag in session.exec(
            select(Tag.entry_id, Tag.tag).where(col(Tag.entry_id).in_(batch))
        ):
            tags[key].append(tag)
        written = select(Entry.id, Entry.text, Turn.id, Turn.time)
        written = written.join(Turn, col(Turn.id) == Entry.turn_id)
        for key, said, turn, time in session.exec(written.where(col(Entry.id).in_(batch), *ours)):
            older = [line for line in lines if time >= line.created or turn == line.turn_id]
            yield Entry, key, " ".join([said or "", *tags.get(key, ())]), older


def _notes(session: Session, bot: str, lines: list[Line], after: int) -> Iterator[Candidate]:
    """Yield the lines that the bot learned from people later on."""
    later = select(Line.id, Line.text, Line.label, Line.heading).where(
        Line.id > max(after, min(line.id for line in lines)),
        Line.origin == "learned",
        col(Line.text).is_not(None),
        col(Line.role).in_(["person", "staff"]),
    )
    later = later.join(Turn, col(Turn.id) == Line.turn_id).where(col(Turn.bot) + "" == bot)
    for key, text, label, heading in session.exec(later):
        yield Line, key, f"{text} {label * heading}", [line for line in lines if line.id < key]


def _answered(session: Session, row: Note) -> str:
    """Return the words that a text of the bot's answered, or was learned from."""
    if isinstance(row, Entry) and row.kind == "message":
        in_turn = rows(session, Entry, Entry.turn_id, [row.turn_id or 0])
        said = [entry for entry in in_turn if entry.author != "self"]
    else:
        said = lineage.own_messages(session, row)
    return " ".join(f"{entry.name} {entry.text or ''}" for entry in said)


def _stems(text: str) -> set[str]:
    """Return a text's words, alike in singular and plural. A quotation shares at least one."""
    return {word.rstrip("s") for word in topic_terms(text)}
