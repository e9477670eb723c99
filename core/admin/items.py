"""Find one line, passage or message by its id, and trace, edit, share or erase it."""

import re

from sqlmodel import Session, col, delete, select

from denizen.core.admin import NotFound, blocks, reading
from denizen.core.audience import Reader
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot
from denizen.core.memory import archive, editing, erasure, history, narrowing, rewriting
from denizen.core.store import signals
from denizen.core.store.tables import Account, Entry, Line, Source

Item = Line | Entry


def find(session: Session, bot: Bot, reader: Reader, key: str) -> Item:
    """Find a line such as `L12`, or an entry by its id. A line is followed to its current copy."""
    if re.fullmatch(r"[Ll]\d{1,15}", key):
        query = reading.lines(bot, reader, Line.id == int(key[1:]))
        if line := session.exec(query).first():
            ids = editing.copies_of(session, [line.id]) & blocks.current_lines(session, bot, line)
            return session.exec(reading.lines(bot, reader, col(Line.id).in_(ids))).first() or line
    if entry := session.exec(reading.entries(bot, reader, Entry.ref == key)).first():
        return entry
    raise NotFound(f"{bot.name} has no '{key}'; `memory show` and `memory passages` list ids")


def line(session: Session, bot: Bot, reader: Reader, number: int) -> Line:
    """Find exactly the line of this number."""
    if found := session.exec(reading.lines(bot, reader, Line.id == number)).first():
        return found
    raise NotFound(f"{bot.name} has no line {number}")


def source_ids(session: Session, item: Item) -> list[int]:
    """Return the ids of the messages that a line or passage came from."""
    sources_of = rewriting.sources_of if isinstance(item, Line) else archive.sources_of
    return sources_of(session, [item.id])


def sources(session: Session, reader: Reader, item: Item) -> list[Entry]:
    """Return those messages, oldest first. In a shared block, they may be another bot's."""
    return sorted(history.readable(session, reader, source_ids(session, item)), key=lambda x: x.id)


def edit(session: Session, bot: Bot, item: Item, text: str) -> None:
    """Change an item's text. It keeps its audience."""
    if not text or (isinstance(item, Line) and "\n" in text):
        raise OperatorError("give one line of text; `denizen memory erase` removes one")
    if isinstance(item, Line):
        return blocks.edit_line(session, bot, item, text, item.scope)
    archive.set_text(session, item, text)
    if item.kind == "passage":  # so that review can list the replies that had the old text
        session.add(signals.Signal(bot=bot.name, kind=signals.EDITED, source_id=item.id))


def share(session: Session, bot: Bot, item: Item, scope: str) -> None:
    """Give an item another audience. Only its person or the operator may ask; never a model."""
    if isinstance(item, Line):
        return blocks.edit_line(session, bot, item, item.text or "", scope)
    narrowing.set_audience(session, item, scope)


def erase(session: Session, item: Item) -> None:
    """Erase an item for good, with its copies in a block's history and all that came from it."""
    if isinstance(item, Entry):
        return erasure.erase_notes(session, [item.id])
    if item.origin == "file":
        raise OperatorError(f"L{item.id} comes from a config file; remove it there")
    erasure.erase_notes(session, [], editing.copies_of(session, [item.id]))


def erase_all(session: Session, home: str, keeping: str = "") -> None:
    """Erase all that a bot or a shared block holds.

    What a bot learned for the audience `keeping`, in a block with a home of its own, stays.
    """
    entries = select(Entry.id).where(Entry.bot == home)
    shared = select(Line.id).where(col(Line.home).contains("/"), Line.scope == keeping)
    session.exec(
        delete(Source).where(col(Source.message_id).in_(entries), col(Source.line_id).in_(shared))
    )
    for account in session.exec(select(Account.key).where(Account.bot == home)).all():
        erasure.forget_person(session, home, account)
    lines = select(Line.id).where(Line.home == home)
    erasure.erase(session, session.exec(entries).all(), session.exec(lines).all())
    session.flush()
