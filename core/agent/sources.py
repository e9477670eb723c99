"""Work out which messages stand behind what a turn writes.

A reply's tools cite nothing. So a note cites the speaker's message, and unless every word of it
stands there, whatever else the turn was shown is recorded as a possible source.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

from sqlmodel import Session, col

from denizen.core.agent.state import TurnState
from denizen.core.memory import history, lineage, sources
from denizen.core.memory.wording import Reply, Said, dates_in
from denizen.core.search import fulltext
from denizen.core.search.fulltext import Words
from denizen.core.store.prepared import Filter, given
from denizen.core.store.tables import Entry, Line

Row = TypeVar("Row", Entry, Line)
_BEHIND_A_SUMMARY = 10
_SUMMARIZED = col(Entry.place) <= given("through")


def shown_to(session: Session, turn: TurnState, note: str, said: Sequence[Entry]) -> set[int]:
    """Return the ids of the entries, besides `said`, that a note may have drawn on.

    The note goes with its speaker anyway. Of their earlier words, it depends only on those that it
    repeats, or deleting a greeting would cost them every note.
    """
    words, dates = _beyond(note, said)
    if not (words or dates):
        return set()
    entries = _people_in_view(session, turn, note)
    found = _lenders(session, turn, entries, words, dates)
    if words:  # it may put anything that others said in other words
        own = turn.person.accounts
        # What a replaced line passes on to its heir is followed when that line is erased.
        lines = [x for x in _with_sources(turn) if x.account not in own and not turn.draft.drops(x)]
        found.update(entry.id for entry in entries if entry.account not in own)
        found.update(sources.cited_by(session, Line, [line.id for line in lines]))
    return found


def lenders(session: Session, turn: TurnState, note: str, cited: Sequence[Entry]) -> set[int]:
    """Return the ids of the entries behind those words of a note that its citations lack."""
    words, dates = _beyond(note, cited)
    if not (words or dates):
        return set()
    return _lenders(session, turn, _people_in_view(session, turn, note), words, dates)


def quoted_in(session: Session, turn: TurnState, text: str) -> set[int]:
    """Return the ids of the entries whose words or authors a reply or an event repeats.

    These cannot be learned again, so they are not tied to all that was in view.
    """
    reply = Reply(text, turn.message.text, turn.message.name)

    def quoted(entries: Iterable[Entry]) -> list[Entry]:
        return [entry for entry in entries if reply.quotes(entry.text or "", _by(entry))]

    lines = sources.of(session, Line, [x.id for x in turn.lines if reply.quotes(x.text or "")])
    behind_lines = _load(session, lines)
    found = quoted([*_people_in_view(session, turn, text), *behind_lines])
    found += [entry for entry in behind_lines if lines[entry.id]]
    # A digest is erased with any message of its day or week, so the link goes to those that matter.
    ids: set[int] = set()
    while found:
        digests = {entry.id for entry in found if lineage.is_digest(entry)}
        ids |= {entry.id for entry in found} - digests
        found = quoted(_load(session, sources.of(session, Entry, digests)))
    return ids


def _beyond(note: str, said: Sequence[Entry]) -> tuple[list[str], set[str]]:
    """Return the words and the dates of a note that are not in these entries."""
    texts = [f"{entry.name} {entry.text}" for entry in said]
    return Said(texts).lacks(note), dates_in(note) - dates_in(" ".join(texts))


def _lenders(
    session: Session, turn: TurnState, entries: list[Entry], words: list[str], dates: set[str]
) -> set[int]:
    """Return the ids of the entries that have one of these words, or are behind a line that has."""
    lines = _newest_having(_with_sources(turn), words, dates)
    behind = sources.of(session, Line, [line.id for line in lines])
    having = _newest_having([*entries, *_load(session, behind)], words, dates)
    return {*(entry.id for entry in having), *(key for key, cited in behind.items() if cited)}


def _newest_having(rows: Iterable[Row], words: Sequence[str], dates: set[str]) -> list[Row]:
    """Return, for each word and date, each person's newest row that has it.

    One is enough, since the note then goes before the word has gone, and sources do not pile up.
    """
    newest: dict[tuple[str, str | None], Row] = {}
    for row in sorted(rows, key=lambda row: row.id):
        text: str = row.text or ""
        said: Said = Said([text])
        for word in [*(word for word in words if word in said), *(dates & dates_in(text))]:
            newest[word, row.account] = row
    return list(newest.values())


def _with_sources(turn: TurnState) -> list[Line]:
    return [line for line in turn.lines if line.origin != "file"]


def _load(session: Session, ids: Collection[int]) -> list[Entry]:
    """Load entries whatever their audience is by now. Only their ids leave this module."""
    return [entry for entry in lineage.rows(session, Entry, Entry.id, ids) if entry.text]


def _people_in_view(session: Session, turn: TurnState, text: str) -> list[Entry]:
    """Return the messages and notes that a turn read, with those behind summaries and replies."""
    read = [entry for entry in turn.progress.read.values() if entry.kind != "file"]
    if turn.summaries:  # too many to list, so those that share words with the text are taken
        older = Filter(_SUMMARIZED, through=max(summary.last for summary in turn.summaries))
        words = Words(turn.bot.name, text, conversation_id=turn.conversation.id)
        found = fulltext.match(session, words, older, _BEHIND_A_SUMMARY)
        read += history.readable(session, turn.reader, found)
    # The bot says the same things to everyone, so the messages behind its replies are judged.
    replies = [entry for entry in read if entry.kind == "message" and entry.author == "self"]
    told = [entry for entry in read if entry.kind != "message" or entry.author != "self"]
    behind = set(history.behind(session, replies)) - {entry.id for entry in told}
    return told + _load(session, behind)


def _by(entry: Entry) -> str:
    return entry.name if entry.kind == "message" else ""
