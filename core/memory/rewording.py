"""Apply an edit to a stored message, and erase what came from the words that it no longer has."""

from collections import Counter

from sqlmodel import Session

from denizen.core.memory import archive, erasure, lineage, scrubbing, traces, unlearned
from denizen.core.memory.lineage import Note, rows
from denizen.core.memory.wording import Said, dates_in, denies
from denizen.core.search.words import terms, topic_terms
from denizen.core.store.tables import Entry, Line, Source

_MARKS = ("?", "？", "~")  # a statement becomes a question, or is struck through


class _Edit:
    """How one wording differs from the one before."""

    def __init__(self, old: str, new: str) -> None:
        before, after = terms(old), terms(new)
        remaining, rest = Said([new]), iter(before)
        changed = (Counter(before) - Counter(after)) + (Counter(after) - Counter(before))
        self.removes = not set(before) <= set(after)
        self.lost = Said(word for word in topic_terms(old) if word not in remaining)
        """The words that are gone in every form."""
        self.negates = denies(" ".join(changed))
        self.adds = not all(word in rest for word in after) or any(
            new.count(mark) > old.count(mark) for mark in _MARKS
        )
        """Whether it has new words, or the same in another order. Either can reverse the sense."""


def reword(session: Session, entry: Entry, text: str) -> None:
    """Give a message its new text. Notes that the edit may have outdated are learned again."""
    edit = _Edit(entry.text or "", text)
    archive.set_text(session, entry, text)
    unlearned.pace(session, [entry])
    if not (edit.removes or edit.negates or edit.adds):
        return
    summaries = erasure.outdate_summaries(session, [entry])
    if edit.removes:
        traces.erase(session, set(), {entry.id}, set(), summaries)
        scrubbing.request(session, [entry.bot])
    stale = [
        row for row, cited in _drawn_from(session, entry) if _is_stale(session, row, cited, edit)
    ]
    found = lineage.follow_rows(session, stale)
    found.derived += stale
    erasure.empty(session, found)


def _drawn_from(session: Session, entry: Entry) -> list[tuple[Note, bool]]:
    """Return what came straight from a message, each with whether it cites that message."""
    links: list[Source] = rows(session, Source, Source.message_id, [entry.id])
    found: list[tuple[Note, bool]] = []
    for table, column in ((Line, "line_id"), (Entry, "passage_id")):
        ids = {getattr(link, column) for link in links} - {None}
        cited = {getattr(link, column) for link in links if link.cited}
        found += [(row, row.id in cited) for row in rows(session, table, table.id, ids)]
    in_turn = rows(session, Entry, Entry.turn_id, [entry.turn_id] if entry.turn_id else [])
    return found + [(e, True) for e in in_turn if e.kind == "message" and e.author == "self"]


def _is_stale(session: Session, row: Note, cited: bool, edit: _Edit) -> bool:
    if row.text is None:  # a reply that was never posted may still be in traces
        return edit.removes and isinstance(row, Entry)
    if any(
        word in edit.lost for word in topic_terms(f"{row.text} {lineage.labels_of(session, row)}")
    ):
        return True
    if not lineage.is_learned(row):
        return False
    if isinstance(row, Line) and not row.subject:
        # Learning would not put it back in its block, so doubt is not enough.
        if row.heading or (cited and edit.negates) or row.is_operators:
            return not row.heading and cited and edit.negates
    elif (cited or lineage.is_digest(row)) and (edit.adds or edit.negates):
        return True
    if not (edit.removes or edit.negates):
        return False
    own = lineage.own_messages(session, row)
    is_dated = dates_in(row.text) - dates_in(" ".join(one.text or "" for one in own))
    return bool(lineage.words_beyond(row, own) or (cited and is_dated))
