"""Search by words and by meaning, under the audience rule."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, exists, func, or_, select

from denizen.core.audience import Reader
from denizen.core.errors import TryLater
from denizen.core.memory.archive import tags_of
from denizen.core.search import fulltext, ranking, speakers, vectors
from denizen.core.search.index import VectorIndex
from denizen.core.search.pool import Pool
from denizen.core.search.vectors import Vectors
from denizen.core.store.tables import Account, Entry, Tag, now

CANDIDATES = 100
_THEIR_NEWEST, _THEIR_BEST = 2000, 80


@dataclass(frozen=True)
class Query:
    text: str
    limit: int = 10
    kind: str | None = None
    tags: frozenset[str] = frozenset()
    all_tags: bool = False
    start: datetime | None = None
    end: datetime | None = None
    person: str | None = None
    """A name, or an account key."""
    asker: tuple[str, ...] = ()
    """The accounts that "I" and "my" mean."""
    asked: datetime = field(default_factory=now)
    skip: frozenset[int] = frozenset()
    """Entries that the caller has already."""


@dataclass(frozen=True)
class Hit:
    entry: Entry
    score: float
    tags: list[str]


async def search(index: VectorIndex, bot: str, reader: Reader, query: Query) -> list[Hit]:
    where = [reader.entries(), col(Entry.text).is_not(None), *_filters(bot, query)]
    if not query.text.strip():
        return await index.db.read(_newest, bot, query, where)
    count, space = max(CANDIDATES, query.limit), index.embedder.space
    about = await index.db.read(speakers.find, bot, query.text, query.asker)
    vector: Vectors | None = None
    by_meaning: dict[int, float] = {}
    with suppress(TryLater):  # the embedder has said why; words still work
        await index.embed_newest(bot)
        vector = await index.embedder.query(query.text, about.direct)
        by_meaning = await index.similar(bot, vector, where, count)

    def rank(session: Session) -> list[Hit]:
        by_words = fulltext.match(session, bot, about.direct, where, count, about.weights)
        pool = Pool(session, bot, space, where)
        theirs: dict[int, float] = {}
        if vector is not None and about.weights and len(by_meaning) == count:
            # In a crowd, others may have filled every place.
            theirs = vectors.rank(session, space, vector, [_lately(bot, about.weights), *where])
        pool.add([*by_words, *by_meaning, *vectors.best(theirs, _THEIR_BEST)])
        asked = ranking.Question(about.direct, query.asked, about.weights, vector)
        ranked = ranking.rank(pool, asked, by_words, by_meaning)
        best = dict([pair for pair in ranked if pair[0] not in query.skip][: query.limit])
        found = session.exec(select(Entry).where(vectors.one_of(col(Entry.id), best)))
        entries = {entry.id: entry for entry in found}
        return _hits(session, [(entries[key], score) for key, score in best.items()])

    return await index.db.read(rank)


def _lately(bot: str, accounts: Collection[str]) -> ColumnElement[bool]:
    theirs = select(Entry.id).where(Entry.bot == bot, col(Entry.account).in_(accounts))
    newest = theirs.order_by(col(Entry.id).desc()).limit(_THEIR_NEWEST)
    return col(Entry.id).in_(newest.correlate(None))


def _newest(
    session: Session, bot: str, query: Query, where: list[ColumnElement[bool]]
) -> list[Hit]:
    found = select(Entry).where(Entry.bot == bot, *where).order_by(col(Entry.time).desc())
    return _hits(session, [(entry, 0.0) for entry in session.exec(found.limit(query.limit))])


def _hits(session: Session, scored: list[tuple[Entry, float]]) -> list[Hit]:
    tags = tags_of(session, [entry.id for entry, _ in scored if entry.kind == "passage"])
    return [Hit(entry, score, tags[entry.id]) for entry, score in scored]


def _filters(bot: str, query: Query) -> list[ColumnElement[bool]]:
    # A skill's body is loaded only on demand, and an event joins the history with its turn.
    kind = col(Entry.kind)
    where = [kind == query.kind if query.kind else kind.not_in(("skill", "event"))]
    if query.start:
        where.append(col(Entry.time) >= query.start)
    if query.end:
        where.append(col(Entry.time) <= query.end)
    if query.tags:
        groups = [{tag} for tag in query.tags] if query.all_tags else [set(query.tags)]
        where += [
            exists().where(col(Tag.entry_id) == Entry.id, col(Tag.tag).in_(group))
            for group in groups
        ]
    if query.person:
        name = query.person.strip().removeprefix("@")
        named = select(Account.key).where(
            Account.bot == bot,
            or_(
                # SQL lowers only ASCII letters.
                func.lower(Account.name).in_(
                    [func.lower(n) for n in (name, name.title(), name.lower())]
                ),
                Account.key == name,
                col(Account.key).endswith(f":{name}", autoescape=True),
            ),
        )
        where.append(col(Entry.account).in_(named))
        where.append(or_(Entry.author != "self", Entry.kind == "passage"))
    return where
