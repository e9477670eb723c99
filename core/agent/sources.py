"""Work out which messages stand behind what a reply's turn writes.

A reply's tools cite nothing. So a note cites the speaker's message, and unless every word of it
stands there, whatever else the turn was shown is recorded as a possible source.
"""

from collections.abc import Sequence

from sqlmodel import Session, col

from denizen.core.agent.state import TurnState
from denizen.core.memory import history, sources
from denizen.core.memory.wording import Reply, Said
from denizen.core.search import fulltext
from denizen.core.search.fulltext import Words
from denizen.core.store.prepared import Filter, given
from denizen.core.store.tables import Entry, Line

_BEHIND_A_SUMMARY = 10
_OWN_EARLIER = 3
_SUMMARIZED = col(Entry.place) <= given("through")


def shown_to(session: Session, turn: TurnState, note: str, said: Sequence[Entry]) -> set[int]:
    """Return the ids of the entries, besides `said`, that a note may have drawn on."""
    beyond = Said(f"{entry.name} {entry.text}" for entry in said).lacks(note)
    if not beyond:
        return set()
    own = set(turn.person.accounts)

    def has_the_words(text: str | None) -> bool:
        heard = Said([text or ""])
        return any(word in heard for word in beyond)

    # The note goes with its speaker anyway. Of their earlier words, it depends only on those
    # that it repeats, or deleting a greeting would cost them every note.
    entries = _people_in_view(session, turn, note)
    theirs = [e.id for e in entries if e.account in own and has_the_words(e.text)]
    others = [entry.id for entry in entries if entry.account not in own]
    replaced = {line.id for line in turn.lines if turn.draft.drops(line)}  # followed as heirs
    lines = [line for line in turn.lines if line.origin == "learned" and line.id not in replaced]
    told = [line.id for line in lines if line.account not in own]
    told += sorted(x.id for x in lines if x.account in own and has_the_words(x.text))[
        -_OWN_EARLIER:
    ]
    return {*sorted(theirs)[-_OWN_EARLIER:], *others, *sources.cited_by(session, Line, told)}


def quoted_in(session: Session, turn: TurnState, text: str) -> set[int]:
    """Return the ids of the entries whose words or authors a reply or an event repeats.

    These cannot be learned again, so they are not tied to all that was in view.
    """
    reply = Reply(text, turn.message.text, turn.message.name)
    entries = [
        e for e in _people_in_view(session, turn, text) if reply.quotes(e.text or "", _by(e))
    ]
    lines = [line.id for line in turn.lines if reply.quotes(line.text or "")]
    notes = [entry.id for entry in entries if entry.kind == "passage"]
    behind_digests = history.readable(session, turn.reader, sources.of(session, Entry, notes))
    return {
        *(entry.id for entry in entries if entry.kind == "message" or entry.account),
        *(entry.id for entry in behind_digests if reply.quotes(entry.text or "", _by(entry))),
        *sources.cited_by(session, Line, lines),
    }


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
    return told + history.behind(session, turn.reader, replies, {entry.id for entry in told})


def _by(entry: Entry) -> str:
    return entry.name if entry.kind == "message" else ""
