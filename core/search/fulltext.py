"""The word index: FTS5 in SQLite, and a GIN index of stems in Postgres.

A full search in SQLite scores by FTS5's own BM25. Postgres has none, and FTS5's reads two pages
for each match, so elsewhere the score is BM25 with each word counted once.
"""

import hashlib
import json
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from sqlalchemy import BigInteger, Engine, Float, case, column, delete, table, text
from sqlmodel import Session, col, func, select

from denizen.core.search.words import query_terms, terms
from denizen.core.store.backend import is_postgres
from denizen.core.store.prepared import Filter, Prepared, given
from denizen.core.store.sql import ALL, one_of
from denizen.core.store.tables import Entry

MOST_TERMS = 48
_LONGEST_TERM = 100
_COMMON = 20_000  # a term's uses are counted no further
_SLOW_TO_COUNT, _GROWTH, _MOST_REMEMBERED = 100, 1.05, 5000
_USUAL_LENGTH, _K1, _B = 120, 1.2, 0.75
_LAST_ENTRY = Prepared(select(func.max(Entry.id)))
_index = table("entry_words", column("rowid", BigInteger))

_SQLITE_ADD = "INSERT INTO entry_words (rowid, words, owners) VALUES (?, ?, ?)"
_SQLITE_COUNT = """
    SELECT (SELECT count(*) FROM (SELECT 1 FROM entry_words WHERE words MATCH value LIMIT :most))
    AS uses FROM json_each(:terms)"""
# With no OFFSET, SQLite would fold this into the outer query, and match once for each entry.
_SQLITE_BM25 = """
    SELECT rowid AS id, -bm25(entry_words, 1, 0) AS score FROM entry_words
    WHERE entry_words MATCH :query LIMIT -1 OFFSET 0"""
_SQLITE_WEIGHED = """
    SELECT found.value AS id, sum(term.value) AS score
    FROM json_each(:weights) AS term, json_each((
        SELECT json_group_array(rowid) FROM (
            SELECT rowid FROM entry_words WHERE entry_words MATCH term.key
            ORDER BY rowid DESC LIMIT :most
        )
    )) AS found GROUP BY 1 ORDER BY 2 DESC, 1 DESC LIMIT -1 OFFSET 0"""
_POSTGRES_ADD = """
    INSERT INTO entry_words (rowid, words)
    SELECT (item ->> 0)::bigint,
        stems(string_to_array(item ->> 1, ' ')) || string_to_array(item ->> 2, ' ')
    FROM json_array_elements(%s::json) AS item"""
_POSTGRES_COUNT = """
    SELECT (SELECT count(*) FROM (SELECT FROM entry_words WHERE words @> stem LIMIT :most) AS found)
    AS uses FROM json_array_elements_text(CAST(:terms AS json)) WITH ORDINALITY AS given (term, n),
    stems(ARRAY[term]) AS stem ORDER BY n"""
_POSTGRES_WEIGHED = """
    SELECT rowid AS id, sum(CAST(term.value AS float8)) AS score
    FROM json_each_text(CAST(:weights AS json)) AS term, stems(ARRAY[term.key]) AS stem, LATERAL (
        SELECT rowid FROM entry_words WHERE words @> stem {owned}
        ORDER BY rowid + 0 DESC LIMIT :most
    ) AS found GROUP BY 1 ORDER BY 2 DESC, 1 DESC OFFSET 0"""
_POSTGRES_OWNED = "AND words && CAST(:owners AS text[])"


class Indexed(Protocol):
    """An entry, or a row of its `COLUMNS`."""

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

    @property
    def owners(self) -> list[str]:
        here = [_conversation_token(self.conversation_id)] if self.conversation_id else []
        return [*here, *(_account_token(self.bot, account) for account in self.accounts)]


class _Counts(dict[tuple[str, int], int]):
    """The uses of a store's common terms, by term and by how far they were counted."""

    last_entry = 0


_counted: WeakKeyDictionary[Engine, _Counts] = WeakKeyDictionary()


def add(session: Session, entries: Iterable[Indexed]) -> None:
    rows = [(e.id, " ".join(_clipped(terms(e.text))), _owners_of(e)) for e in entries if e.text]
    connection = session.connection()
    if rows and is_postgres(connection):
        connection.exec_driver_sql(_POSTGRES_ADD, (json.dumps(rows),))
    elif rows:
        connection.exec_driver_sql(_SQLITE_ADD, rows)


def remove(session: Session, entry_ids: Sequence[int]) -> None:
    session.connection().execute(delete(_index).where(one_of(_index.c.rowid, entry_ids)))


def match(
    session: Session, words: Words, where: Filter, limit: int, favoured: Collection[str] = ()
) -> dict[int, float]:
    """Return the scores of the entries that match the words, by id.

    What `favoured` accounts said is not crowded out.
    """
    wanted, where = _clipped(query_terms(words.text)[:MOST_TERMS]), where & Filter(bot=words.bot)
    if not wanted:
        return {}
    if not words.effort and not is_postgres(session.connection()):
        query = _phrase(wanted, words.owners)
        return dict(_by_bm25().all(session, where, query=query, favoured=favoured, best=limit))
    last_entry = _LAST_ENTRY.value(session) or 0
    uses = _uses(session, wanted, words.effort + 1 if words.effort else _COMMON, last_entry)
    total = max([last_entry, *uses.values()])
    weights = {term: math.log(1 + (total - n + 0.5) / (n + 0.5)) for term, n in uses.items()}
    rare = _rarest(uses, words.effort) if words.effort and not words.owners else list(uses)
    scores = _weighed(session, words, {term: weights[term] for term in rare}, where, limit)
    if favoured and (len(scores) == limit or len(rare) < len(uses)):
        # Among one person's entries, no word is too common.
        scores |= _weighed(session, replace(words, accounts=favoured), weights, where, limit // 2)
    return scores


def length_factor(characters: Any) -> Any:
    """Return BM25's factor for a word that occurs once, given a length or an array of them."""
    return (_K1 + 1) / (1 + _K1 * (1 - _B + _B * characters / _USUAL_LENGTH))


def _weighed(
    session: Session, words: Words, weights: dict[str, float], where: Filter, limit: int
) -> dict[int, float]:
    owners, postgres = words.owners, is_postgres(session.connection())
    if postgres:
        scoring = _POSTGRES_WEIGHED.format(owned=_POSTGRES_OWNED if owners else "")
    else:
        scoring, weights = _SQLITE_WEIGHED, {_phrase([t], owners): w for t, w in weights.items()}
    asked = {"weights": json.dumps(weights, ensure_ascii=False), "most": words.effort or ALL}
    best = limit if words.effort else 10 * limit  # since length is weighed only now
    rows = _by_weight(scoring, postgres).all(session, where, **asked, owners=owners, best=best)
    scores = [(weight * length_factor(length), key) for key, weight, length in rows]
    return {key: score for score, key in sorted(scores, reverse=True)[:limit]}


@cache
def _by_bm25() -> Prepared:
    found, passing = _joined(_SQLITE_BM25)
    favour = case((one_of(Entry.account, given("favoured")), 2), else_=1)
    return Prepared(passing.order_by((found.c.score * favour).desc(), found.c.id.desc()))


@cache
def _by_weight(scoring: str, postgres: bool) -> Prepared:
    found, passing = _joined(scoring)
    passing = passing.add_columns(func.length(Entry.text))
    # SQLite keeps the inner order. Told to, it would read every entry and sort them again.
    order = [found.c.score.desc(), found.c.id.desc()] if postgres else []
    return Prepared(passing.order_by(*order))


def _joined(scoring: str) -> tuple[Any, Any]:
    found = text(scoring).columns(id=BigInteger, score=Float).subquery("scored")
    passing = select(found.c.id, found.c.score).join(Entry, col(Entry.id) == found.c.id + 0)
    return found, passing.where(col(Entry.bot) + "" == given("bot")).limit(given("best"))


def _uses(session: Session, wanted: list[str], most: int, last_entry: int) -> dict[str, int]:
    """Count the entries that hold each term, up to `most`. Unused terms are left out.

    A common term is slow to count and its weight hardly changes, so its count is kept until the
    store has grown by a twentieth. A rare one is always counted, since it may be new.
    """
    connection = session.connection()
    known = _counted.get(connection.engine, _Counts())
    if last_entry > known.last_entry * _GROWTH or len(known) > _MOST_REMEMBERED:
        known = _counted[connection.engine] = _Counts()
        known.last_entry = last_entry
    uses = {term: known.get((term, most), 0) for term in wanted}
    if rest := [term for term, count in uses.items() if not count]:
        postgres = is_postgres(connection)
        asked = json.dumps(rest if postgres else [f'"{term}"' for term in rest], ensure_ascii=False)
        uses |= zip(rest, _counting(postgres).column(session, terms=asked, most=most), strict=True)
        known |= {(term, most): uses[term] for term in rest if uses[term] >= _SLOW_TO_COUNT}
    return {term: count for term, count in uses.items() if count}


@cache
def _counting(postgres: bool) -> Prepared:
    return Prepared(text(_POSTGRES_COUNT if postgres else _SQLITE_COUNT).columns(uses=BigInteger))


def _rarest(uses: dict[str, int], effort: int) -> list[str]:
    kept: list[str] = []
    for term in sorted(uses, key=uses.__getitem__):
        effort -= uses[term]
        if kept and effort < 0:
            break
        kept.append(term)
    return kept


def _phrase(wanted: Sequence[str], owners: Sequence[str]) -> str:
    """Build the FTS5 query for any of these terms.

    Terms are only letters and digits, and are quoted, so no text is read as query syntax.
    """
    words, whose = (" OR ".join(f'"{term}"' for term in group) for group in (wanted, owners))
    return f"owners:({whose}) AND words:({words})" if owners else f"words:({words})"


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
