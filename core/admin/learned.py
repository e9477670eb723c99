"""Show what a bot worked out in the background: digests, and the lines that reflection wrote."""

from dataclasses import dataclass

from sqlmodel import Session, col, select

from denizen.core.admin import blocks, items, reading
from denizen.core.audience import Reader
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot
from denizen.core.store.tables import Digest, Entry, Line, Supersession

_BY_ITSELF = (
    col(Line.origin) == "learned",
    col(Line.role) == "bot",
    col(Line.label) != "emotion",
    ~col(Line.heading),
)


@dataclass(frozen=True)
class Reflected:
    line: Line
    replaced: list[Line]
    is_current: bool
    """False once a later line has replaced it."""


def digests(session: Session, bot: Bot, reader: Reader, skip: int, limit: int) -> list[Entry]:
    """Return the digests that a reader may read, the latest day first."""
    written = select(Digest.entry_id).where(Digest.bot == bot.name).correlate(None)
    query = reading.entries_among(bot, reader, written)
    query = query.join(Digest, col(Digest.entry_id) == Entry.id)
    query = query.order_by(col(Digest.starts).desc(), col(Digest.id).desc())
    return list(session.exec(query.offset(skip).limit(limit)))


def reflected(
    session: Session, bot: Bot, reader: Reader, before: int, limit: int
) -> list[Reflected]:
    """Return the lines that the bot wrote on nobody's word, newest first."""
    query = reading.lines(bot, reader, *_BY_ITSELF, Line.id < before)
    shown = blocks.load(session, bot).values()
    current = {line.id for block in shown for line in [*block.lines, *block.overflow]}
    found = []
    for line in session.exec(query.order_by(col(Line.id).desc()).limit(limit)).all():
        older = select(Supersession.old_id).where(Supersession.new_id == line.id)
        was = reading.lines(bot, reader, col(Line.id).in_(older), col(Line.text) != line.text)
        found.append(Reflected(line, list(session.exec(was)), line.id in current))
    return found


def undo(session: Session, bot: Bot, reader: Reader, number: int) -> None:
    """Erase a line that reflection wrote. What it replaced comes back."""
    line = items.line(session, bot, reader, number)
    if (line.origin, line.role) != ("learned", "bot"):
        raise OperatorError(f"reflection did not write L{number}; edit it in its block")
    items.erase(session, line)
