"""The word index: SQLite's FTS5. This is the one module that another database must replace."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from functools import cache

from sqlalchemy import ColumnElement, Float, Integer, case, column, delete, table, text
from sqlmodel import Session, col, select

from denizen.core.search.words import query_terms, terms
from denizen.core.store.tables import Entry

MOST_TERMS = 48
_index = table(
    "entry_words", column("rowid", Integer), column("words"), column("bot"), column("rank", Float)
)


@cache
def _token(bot: str) -> str:
    return hashlib.sha256(bot.encode()).hexdigest()[:10] + "0"  # a digit keeps the stemmer off


def add(session: Session, entries: Sequence[Entry]) -> None:
    add_texts(session, [(entry.id, entry.bot, entry.text) for entry in entries])


def add_texts(session: Session, texts: Iterable[tuple[int, str, str | None]]) -> None:
    """Each is an entry's id, its bot and its text."""
    if rows := [(key, " ".join(terms(text)), _token(bot)) for key, bot, text in texts if text]:
        adding = "INSERT INTO entry_words (rowid, words, bot) VALUES (?, ?, ?)"
        session.connection().exec_driver_sql(adding, rows)


def remove(session: Session, entry_ids: Sequence[int]) -> None:
    session.connection().execute(delete(_index).where(_index.c.rowid.in_(entry_ids)))


def purge(session: Session) -> None:
    """FTS5 only marks what is removed; merging its segments drops the words themselves."""
    session.connection().execute(text("INSERT INTO entry_words(entry_words) VALUES ('optimize')"))


def match(
    session: Session,
    bot: str,
    query: str,
    where: Sequence[ColumnElement[bool]],
    limit: int,
    favoured: Collection[str] = (),
) -> dict[int, float]:
    """BM25 scores by entry id, best first. What `favoured` accounts said makes the cut sooner."""
    # Terms are only letters and digits, and are quoted, so no text is read as query syntax.
    wanted = " OR ".join(f'"{term}"' for term in query_terms(query)[:MOST_TERMS])
    if not wanted:
        return {}
    favour = case((col(Entry.account).in_(favoured), 2), else_=1)
    rows = session.exec(
        select(col(Entry.id), _index.c.rank)
        .select_from(_index)
        # The "+ 0" makes SQLite start from the matches, and not run the match once for each entry.
        .join(Entry, col(Entry.id) == _index.c.rowid + 0)
        .where(text("entry_words MATCH :query"), Entry.bot == bot, *where)
        .order_by(_index.c.rank * favour, col(Entry.id).desc())
        .limit(limit)
        .params(query=f'bot:"{_token(bot)}" AND words:({wanted})')
    )
    return {entry_id: -rank for entry_id, rank in rows}
