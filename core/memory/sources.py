"""Record which messages a line or a passage came from."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlmodel import Session, col, select

from denizen.core.audience import PUBLIC
from denizen.core.store.prepared import Prepared, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Entry, Line, Source, now

_OF = {
    table: Prepared(select(Source.message_id, Source.cited).where(one_of(column, given("ids"))))
    for table, column in ((Line, col(Source.line_id)), (Entry, col(Source.passage_id)))
}


@dataclass(frozen=True)
class Author:
    """Who is writing: what each new line or passage is stamped with."""

    scope: str = PUBLIC
    origin: str = "operator"
    account: str | None = None
    conversation_id: int | None = None
    turn_id: int | None = None
    sources: Callable[[str], Iterable[int]] = lambda text: ()
    """Gives the ids of the messages that a new text cites."""
    shown: Callable[[str], Iterable[int]] = lambda text: ()
    """Gives the ids of the other messages that it may have drawn on."""
    quoted: Callable[[str], Iterable[int]] | None = None
    """Gives only those of them that it repeats, if that can be told."""
    name: str = ""
    role: str = "person"
    said: datetime | None = None
    time: datetime = field(default_factory=now)
    """The lines of one change share it."""

    def citing(self, ids: Collection[int], said: datetime) -> "Author":
        return replace(self, sources=lambda _: ids, said=said)


def of(session: Session, table: type[Line | Entry], ids: Collection[int]) -> dict[int, bool]:
    """Return the messages behind these lines or passages, each with whether it is cited."""
    found: dict[int, bool] = {}
    for message_id, cited in _OF[table].all(session, ids=ids) if ids else ():
        found[message_id] = found.get(message_id, False) or bool(cited)
    return found


def cited_by(session: Session, table: type[Line | Entry], ids: Collection[int]) -> list[int]:
    return [key for key, cited in of(session, table, ids).items() if cited]


def has_note(session: Session, message_id: int) -> bool:
    """Tell whether any line or passage that is not erased cites a message."""
    citing = select(Source.id).where(Source.message_id == message_id, col(Source.cited))
    lines = citing.join(Line).where(col(Line.text).is_not(None))
    passages = citing.join(Entry, col(Entry.id) == Source.passage_id)
    passages = passages.where(Entry.kind == "passage", col(Entry.text).is_not(None))
    return any(session.exec(query.limit(1)).first() for query in (lines, passages))


def record(session: Session, note: Line | Entry, text: str, author: Author) -> None:
    """Link a note to the messages that its author cites, and to those that it was shown.

    Learning could not put back a line of the operator's or of staff, and a stranger must not be
    able to remove one by deleting a message. So it depends only on what it repeats.
    """
    is_trusted = isinstance(note, Line) and note.role in ("operator", "staff") and not note.subject
    drawn_on = author.quoted if is_trusted and author.quoted else author.shown
    shown = dict.fromkeys(drawn_on(text) if text else (), False)
    link(session, note, shown | dict.fromkeys(author.sources(text), True))


def record_labels(session: Session, note: Line | Entry, labels: str, author: Author) -> None:
    """Link a note to the messages that its tags, or the name of its new block, repeat."""
    if labels and author.quoted:
        link(session, note, dict.fromkeys(author.quoted(labels), False))


def link(session: Session, note: Line | Entry, messages: dict[int, bool]) -> None:
    known = of(session, type(note), [note.id]) if messages else {}
    column = "line_id" if isinstance(note, Line) else "passage_id"
    session.add_all(
        Source(message_id=key, cited=cited, **{column: note.id})
        for key, cited in messages.items()
        if key not in known or (cited and not known[key])
    )
