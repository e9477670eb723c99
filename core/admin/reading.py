"""Read messages, passages and lines through a `Reader`. The operator's is `EVERYTHING`."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from denizen.core.audience import EVERYTHING, Reader, community_in, community_scope
from denizen.core.bot import Bot
from denizen.core.memory import people
from denizen.core.store.tables import Entry, Line, Source

SCOPE = r"public|community:[^/]+/[^/]+|room:[^/]+/[^/]*/[^/]+|private:[^:]+:.+"
"""The pattern of an audience, as the operator writes it."""


def reader_for(session: Session, bot: Bot, view: str | None) -> Reader:
    """Return what a turn in this audience may read, or everything if none is named."""
    if view is None or bot.settings.privacy == "open":
        return EVERYTHING
    reader = people.reader_at(session, bot.name, view)
    if view.startswith("room:") and community_in(view):
        platform, _, room = map(unquote, view.removeprefix("room:").split("/"))
        staff = [one for one in bot.settings.staff_rooms if one.room == f"{platform}:{room}"]
        extra = {community_scope(*key.split(":", 1)) for one in staff for key in one.reads}
        return Reader(frozenset({*(reader.scopes or ()), *extra}))
    return reader


def entries(bot: Bot, reader: Reader, *where: ColumnElement[bool] | bool) -> SelectOfScalar[Entry]:
    """Select the bot's messages and passages that are not erased and that the reader may read."""
    readable = [col(Entry.text).is_not(None), reader.entries()]
    return select(Entry).where(Entry.bot == bot.name, *readable, *where)


def entries_among(bot: Bot, reader: Reader, ids: SelectOfScalar[Any]) -> SelectOfScalar[Entry]:
    """Select the same among the entries whose ids another query gives."""
    # The "+" keeps SQLite on those ids. It takes one bot's entries to be about ten.
    ours = [col(Entry.bot) + "" == bot.name, col(Entry.id).in_(ids)]
    return select(Entry).where(*ours, col(Entry.text).is_not(None), reader.entries())


def lines(bot: Bot, reader: Reader, *where: ColumnElement[bool] | bool) -> SelectOfScalar[Line]:
    """Select the same among the lines of the bot's blocks, replaced ones included."""
    ours = col(Line.home).in_({spec.home for spec in bot.specs})
    return select(Line).where(ours, col(Line.text).is_not(None), reader.lines(), *where)


def lines_from(bot: Bot, accounts: Sequence[str]) -> SelectOfScalar[Any]:
    """Select the ids of the lines that were learned from these accounts' messages."""
    query = select(Source.line_id).join(Entry, col(Entry.id) == Source.message_id)
    return query.where(col(Source.cited), Entry.bot == bot.name, col(Entry.account).in_(accounts))


def page_of(
    session: Session, query: SelectOfScalar[Entry], limit: int, ids: range, newest: bool = True
) -> list[Entry]:
    """Return the newest entries of a query whose ids are in a range, or else the oldest."""
    query = query.where(Entry.id >= ids.start, Entry.id < ids.stop).limit(limit)
    return list(session.exec(query.order_by(col(Entry.id).desc() if newest else col(Entry.id))))
