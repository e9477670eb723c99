"""The nearest entries that pass a filter. Chroma proposes, and SQL filters.

A filter here also gives the values `bot` and `space`.
"""

from collections.abc import Collection

import numpy as np
from sqlmodel import Session, col, func, select

from denizen.core.search.index import VectorIndex
from denizen.core.search.vectors import Vectors, dots, unpack
from denizen.core.store.prepared import Filter, Prepared, given
from denizen.core.store.sql import ALL, one_of
from denizen.core.store.tables import Entry, Vector

_OVERFETCH = (1.3, 20)
_FEW = 3000  # so many vectors are read from SQL in about the time of a wide search in Chroma
_PAGE = 5000
_FULL_SHARES = 2  # more accounts than these divide the work between them
_THEIR_NEWEST = 20  # for each candidate
_THEIR_BEST = 120  # even in a quick search: a fact in other words is seldom among the nearest
_BEST_FOR_EACH = 2.4  # candidate, in a search for fewer

_VECTORS = (
    select(Vector.entry_id, Vector.data, Vector.id)
    .join(Entry)
    # A server can swap its model, and with it the length.
    .where(Vector.space == given("space"), func.length(Vector.data) == given("bytes"))
)
_MINE = col(Entry.bot) == given("bot")
_OFFERED = Prepared(
    select(Entry.id).where(one_of(Entry.id, given("ids")), col(Entry.bot) + "" == given("bot"))
)
_NEWEST = Prepared(
    _VECTORS.where(Vector.bot == given("bot"), Vector.id > given("after"))
    .where(Vector.id < given("before"))
    .order_by(col(Vector.id).desc())
    .limit(given("most"))
)
_ANY = Prepared(_VECTORS.where(_MINE))
_LATELY = select(Entry.id).where(_MINE).order_by(col(Entry.id).desc()).limit(given("most"))
_BY_THEM, _ABOUT_THEM = (
    Prepared(
        _VECTORS.where(col(Entry.id).in_(_LATELY.where(whose == given("account")).correlate(None)))
    )
    for whose in (col(Entry.account), col(Entry.subject))
)
_BEYOND_A_FEW = Prepared(select(Entry.id).where(_MINE).offset(_FEW).limit(1))

Scores = dict[int, float]


async def nearest(
    index: VectorIndex,
    bot: str,
    query: Vectors | None,
    where: Filter,
    count: int,
    most: int | None,
) -> list[int]:
    """Return the ids of the entries that are nearest to the query, best first.

    Of the vectors that Chroma cannot offer, only the `most` newest are read.
    """
    if query is None:
        return []
    where &= Filter(bytes=query.nbytes)
    read = index.db.read_inline if most else index.db.read

    def among(session: Session, proposed: Scores, after: int, least: int) -> list[int] | None:
        passing = {key: proposed[key] for key in _OFFERED.column(session, where, ids=proposed)}
        if len(passing) < least:
            return None if _BEYOND_A_FEW.value(session, where) else everything(session)
        return _best(passing | _score_newest(session, query, where, after, most or ALL), count)

    def everything(session: Session) -> list[int]:
        if _BEYOND_A_FEW.value(session, where):
            return _best(_score_newest(session, query, where, 0, most or ALL), count)
        return _best(_score(_ANY.all(session, where), query), count)

    for times, least in zip(_OVERFETCH, (count * 3 // 4, count // 4), strict=True):
        proposed, mark = await index.propose(bot, query, int(count * times))
        if len(proposed) < int(count * times):
            break
        if (found := await read(among, proposed, mark.vector_id, least)) is not None:
            return found
    return await read(everything)  # a small memory, or no Chroma


def of_people(
    session: Session, where: Filter, query: Vectors, accounts: Collection[str], count: int
) -> list[int]:
    """Return the best of what these accounts said or were told lately, and of notes on them."""
    share, found = _FULL_SHARES / max(len(accounts), _FULL_SHARES), list[int]()
    for account in accounts:  # one at a time, or the index cannot give their newest first
        theirs = Filter(
            bytes=query.nbytes, account=account, most=int(count * _THEIR_NEWEST * share)
        )
        rows = _BY_THEM.all(session, where & theirs) + _ABOUT_THEM.all(session, where & theirs)
        found += _best(_score(rows, query), int(min(_THEIR_BEST, _BEST_FOR_EACH * count) * share))
    return found


def _score_newest(session: Session, query: Vectors, where: Filter, after: int, most: int) -> Scores:
    scores: Scores = {}
    before = ALL
    while len(scores) < most:
        rows = _NEWEST.all(session, where, after=after, before=before, most=min(most, _PAGE))
        scores |= _score(rows, query)
        if len(rows) < _PAGE:
            break
        before = rows[-1][2]
    return scores


def _score(rows: list[tuple[int, bytes, int]], query: Vectors) -> Scores:
    likeness = dots(unpack([row[1] for row in rows], len(query)), query)
    return dict(zip((row[0] for row in rows), likeness.tolist(), strict=True))


def _best(scores: Scores, count: int) -> list[int]:
    """Return the ids with the highest scores. The newer entry wins a tie."""
    ids = np.fromiter(scores, np.int64, len(scores))
    order = np.lexsort((-ids, -np.fromiter(scores.values(), float, len(scores))))
    best: list[int] = ids[order[:count]].tolist()
    return best
