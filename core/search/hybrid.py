"""Search by words and by meaning, under the audience rule."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from sqlmodel import Session, col, exists, func, or_, select

from denizen.core.audience import Reader
from denizen.core.base.errors import TryLater
from denizen.core.search import fulltext, meaning, ranking, speakers
from denizen.core.search.index import VectorIndex
from denizen.core.search.pool import Pool
from denizen.core.search.speakers import Speakers
from denizen.core.search.tags import tags_of
from denizen.core.search.vectors import Vectors
from denizen.core.store.prepared import Filter, Rows, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Account, Entry, Tag, now

CANDIDATES = 100
_QUICK_CANDIDATES, _QUICK_WORDS, _QUICK_VECTORS = 50, 1500, 3000
_BY_ID = Rows(Entry, one_of(Entry.id, given("ids")))
_NOT_SKIPPED = ~one_of(Entry.id, given("skip"))
_HAS_TEXT = col(Entry.text).is_not(None)
# A skill's body is loaded only on demand, and an event joins the history with its turn.
_USUAL_KINDS = col(Entry.kind).not_in(("skill", "event"))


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
    quick: bool = False
    """Nobody asked for this search, so its work is bounded, however large the memory."""


@dataclass(frozen=True)
class Hit:
    entry: Entry
    score: float
    tags: list[str]


async def search(index: VectorIndex, bot: str, reader: Reader, query: Query) -> list[Hit]:
    where = reader.on_entries & _filters(bot, query)
    if not query.text.strip():
        return await index.db.read(_newest, bot, query, where)
    count = max(_QUICK_CANDIDATES if query.quick else CANDIDATES, query.limit)
    where &= Filter(bot=bot, space=index.embedder.space)
    read = index.db.read_inline if query.quick else index.db.read
    about = await read(speakers.find, bot, query.text, query.asker)
    words = fulltext.Words(bot, about.direct, effort=_QUICK_WORDS if query.quick else None)
    vector = await _vector(index, bot, query, about, where)
    by_meaning, by_words = await asyncio.gather(  # Chroma's thread starts first
        meaning.nearest(index, bot, vector, where, count, _QUICK_VECTORS if query.quick else None),
        read(fulltext.match, words, where, count, about.weights),
    )

    def rank(session: Session) -> list[Hit]:
        pool, theirs = Pool(session, where), []
        if vector is not None and about.weights and len(by_meaning) >= count * 3 // 4:
            # In a crowd, others may have filled every place.
            theirs = meaning.of_people(session, where, vector, about.weights, count)
        pool.add([*by_words, *by_meaning, *theirs])
        asked = ranking.Question(about.direct, query.asked, about.weights, vector)
        ranked = ranking.rank(pool, asked, by_words, by_meaning, count)
        best = dict([pair for pair in ranked if pair[0] not in query.skip][: query.limit])
        entries = {e.id: e for e in _BY_ID.all(session, ids=best)}
        return as_hits(session, [(entries[key], score) for key, score in best.items()])

    return await read(rank)


async def _vector(
    index: VectorIndex, bot: str, query: Query, about: Speakers, where: Filter
) -> Vectors | None:
    with suppress(TryLater):  # the embedder has said why; words still work
        vector, _ = await asyncio.gather(
            index.vector_of(query.text, about.direct),
            index.embed_newest(bot, where & Filter(_NOT_SKIPPED, skip=query.skip)),
        )
        return vector
    return None


def _newest(session: Session, bot: str, query: Query, where: Filter) -> list[Hit]:
    found = select(Entry).where(Entry.bot == bot, where.clause).order_by(col(Entry.time).desc())
    return as_hits(session, [(entry, 0.0) for entry in session.exec(found.limit(query.limit))])


def as_hits(session: Session, scored: list[tuple[Entry, float]]) -> list[Hit]:
    tags = tags_of(session, [entry.id for entry, _ in scored if entry.kind == "passage"])
    return [Hit(entry, score, tags[entry.id]) for entry, score in scored]


def _filters(bot: str, query: Query) -> Filter:
    where = [_HAS_TEXT, col(Entry.kind) == query.kind if query.kind else _USUAL_KINDS]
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
        # SQL lowers only ASCII letters, as `bytes` does.
        spellings = [n.encode().lower().decode() for n in (name, name.title(), name.lower())]
        named = select(Account.key).where(
            Account.bot == bot,
            or_(
                func.lower(Account.name).in_(spellings),
                Account.key == name,
                col(Account.key).endswith(f":{name}", autoescape=True),
            ),
        )
        where.append(col(Entry.account).in_(named))
        where.append(or_(Entry.author != "self", Entry.kind == "passage"))
    return Filter(*where)
