"""The word index: FTS5 in SQLite, and a GIN index of stems in Postgres. Both score by BM25."""

import hashlib
import json
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, Protocol

from sqlalchemy import BigInteger, Float, case, column, delete, table, text
from sqlmodel import Session, col, func, select

from denizen.core.search.words import query_terms, terms
from denizen.core.store.backend import is_postgres
from denizen.core.store.prepared import Filter, Prepared, given
from denizen.core.store.sql import ALL, one_of
from denizen.core.store.tables import Entry

MOST_TERMS = 48
_LONGEST_TERM = 100
_COMMON = 20_000  # Postgres counts a term's uses no further
_LAST_ENTRY = Prepared(select(func.max(Entry.id)))
_index = table("entry_words", column("rowid", BigInteger))

_SQLITE_ADD = "INSERT INTO entry_words (rowid, words, owners) VALUES (?, ?, ?)"
_SQLITE_COUNT = """
    SELECT (SELECT count(*) FROM (SELECT 1 FROM entry_words WHERE words MATCH value LIMIT ?))
    FROM json_each(?)"""
# With no OFFSET, SQLite would fold this into the outer query, and match once for each entry.
_SQLITE_SCORE = """
    SELECT rowid AS id, -bm25(entry_words, 1, 0) AS score FROM entry_words
    WHERE entry_words MATCH :query ORDER BY rowid DESC LIMIT :most OFFSET 0"""
_POSTGRES_ADD = """
    INSERT INTO entry_words (rowid, size, words)
    SELECT id, cardinality(words), stems(words) || string_to_array(owners, ' ')
    FROM (
        SELECT (item ->> 0)::bigint, string_to_array(item ->> 1, ' '), item ->> 2
        FROM json_array_elements(%s::json) AS item
    ) AS given (id, words, owners)"""
_POSTGRES_COUNT = """
    SELECT (SELECT count(*) FROM (SELECT FROM entry_words WHERE words @> stem LIMIT %s) AS found)
    FROM unnest(%s::text[]) WITH ORDINALITY AS given (term, place), stems(ARRAY[term]) AS stem
    ORDER BY place"""
# BM25 with k1 = 1.2 and b = 0.75, for texts of about 20 words that seldom repeat one.
_POSTGRES_SCORE = """
    SELECT rowid AS id, sum(weight) * 2.2 / (1.3 + 0.045 * min(size)) AS score
    FROM unnest(CAST(:terms AS text[]), CAST(:weights AS float8[])) AS given (term, weight),
    LATERAL (
        SELECT rowid, size FROM entry_words WHERE words @> stems(ARRAY[term]) {owned}
        ORDER BY rowid + 0 DESC LIMIT :most
    ) AS found GROUP BY rowid"""


class Indexed(Protocol):
    """An entry, or a row of its columns."""

    @property
    def id(self) -> int: ...
    @property
    def bot(self) -> str: ...
    @property
    def text(self) -> str | None: ...
    @property
    def account(self) -> str | None: ...
    @property
    def conversation_id(self) -> int | None: ...


COLUMNS: list[Any] = [Entry.id, Entry.bot, Entry.text, Entry.account, Entry.conversation_id]


@dataclass(frozen=True)
class Words:
    """What to look for, and where. Naming whose entries, or which conversation, saves time."""

    bot: str
    text: str
    accounts: Collection[str] = ()
    conversation_id: int | None = None
    effort: int | None = None
    """About the most entries to score. The commonest words are left out to keep within it."""


def add(session: Session, entries: Iterable[Indexed]) -> None:
    rows = [(e.id, " ".join(_clipped(terms(e.text))), _owners_of(e)) for e in entries if e.text]
    connection = session.connection()
    if rows and is_postgres(connection):
        connection.exec_driver_sql(_POSTGRES_ADD, (json.dumps(rows),))
    elif rows:
        connection.exec_driver_sql(_SQLITE_ADD, rows)


def remove(session: Session, entry_ids: Sequence[int]) -> None:
    session.connection().execute(delete(_index).where(one_of(_index.c.rowid, entry_ids)))


def purge(session: Session) -> None:
    """FTS5 only marks what is removed; merging its segments drops the words themselves."""
    if not is_postgres(connection := session.connection()):
        connection.exec_driver_sql("INSERT INTO entry_words(entry_words) VALUES ('optimize')")


def match(
    session: Session,
    words: Words,
    where: Filter,
    limit: int,
    favoured: Collection[str] = (),
) -> dict[int, float]:
    """BM25 scores by entry id. What `favoured` accounts said makes the cut sooner."""
    wanted, uses = _clipped(query_terms(words.text)[:MOST_TERMS]), {}
    if wanted and (words.effort or is_postgres(session.connection())):
        uses = _uses(session, wanted, words.effort + 1 if words.effort else _COMMON)
        wanted = [term for term in wanted if uses[term]]
    rare = _rarest(wanted, uses, words.effort) if words.effort else wanted
    if not rare:
        return {}
    scores = _best(session, words, rare, uses, where, limit, favoured)
    if favoured and words.effort and sum(uses.values()) > words.effort:
        # Among one person's entries, no word is too common.
        theirs = replace(words, accounts=favoured)
        scores |= _best(session, theirs, wanted, uses, where, limit // 2, ())
    return scores


def _best(
    session: Session,
    words: Words,
    wanted: list[str],
    uses: dict[str, int],
    where: Filter,
    limit: int,
    favoured: Collection[str],
) -> dict[int, float]:
    owners = [_account_token(words.bot, account) for account in words.accounts]
    owners += [_conversation_token(words.conversation_id)] if words.conversation_id else []
    where &= Filter(bot=words.bot, favoured=favoured, best=limit, most=words.effort or ALL)
    if not is_postgres(session.connection()):
        whose = f"owners:({_any_of(owners)}) AND " if owners else ""
        query = f"{whose}words:({_any_of(wanted)})"
        return dict(_ranked(_SQLITE_SCORE).all(session, where, query=query))
    total = max(_LAST_ENTRY.value(session) or 0, *uses.values())
    weights = [math.log(1 + (total - uses[term] + 0.5) / (uses[term] + 0.5)) for term in wanted]
    scoring = _POSTGRES_SCORE.format(owned="AND words && CAST(:owners AS text[])" if owners else "")
    return dict(_ranked(scoring).all(session, where, terms=wanted, weights=weights, owners=owners))


@cache
def _ranked(scoring: str) -> Prepared:
    found = text(scoring).columns(id=BigInteger, score=Float).subquery("found")
    favour = case((one_of(Entry.account, given("favoured")), 2), else_=1)
    return Prepared(
        select(found.c.id, found.c.score)
        .join(Entry, col(Entry.id) == found.c.id)
        .where(col(Entry.bot) + "" == given("bot"))
        .order_by((found.c.score * favour).desc(), found.c.id.desc())
        .limit(given("best"))
    )


def _uses(session: Session, wanted: list[str], most: int) -> dict[str, int]:
    """How many entries hold each term, counted no further than `most`."""
    connection = session.connection()
    if is_postgres(connection):
        counts = connection.exec_driver_sql(_POSTGRES_COUNT, (most, wanted))
    else:
        quoted = json.dumps([_any_of([term]) for term in wanted])
        counts = connection.exec_driver_sql(_SQLITE_COUNT, (most, quoted))
    return dict(zip(wanted, counts.scalars().all(), strict=True))


def _rarest(wanted: list[str], uses: dict[str, int], effort: int) -> list[str]:
    kept: list[str] = []
    for term in sorted(wanted, key=uses.__getitem__):
        effort -= uses[term]
        if kept and effort < 0:
            break
        kept.append(term)
    return kept


def _any_of(wanted: Iterable[str]) -> str:
    """Terms are only letters and digits, and are quoted, so no text is read as query syntax."""
    return " OR ".join(f'"{term}"' for term in wanted)


def _clipped(found: list[str]) -> list[str]:
    too_long = max(map(len, found), default=0) > _LONGEST_TERM
    return [term[:_LONGEST_TERM] for term in found] if too_long else found


def _owners_of(entry: Indexed) -> str:
    return (
        f"{_account_token(entry.bot, entry.account)} {_conversation_token(entry.conversation_id)}"
    )


# A capital keeps a token apart from all terms in Postgres; a last digit keeps the stemmer off.
@lru_cache(maxsize=10_000)
def _account_token(bot: str, account: str | None) -> str:
    return f"A{hashlib.sha256(f'{bot} {account}'.encode()).hexdigest()[:10]}0"


def _conversation_token(conversation_id: int | None) -> str:
    return f"C{conversation_id or 0}"
