"""Search by words and by meaning, under the audience rule."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, exists, func, or_, select

from denizen.core.audience import Reader
from denizen.core.errors import TryLater
from denizen.core.memory.archive import tags_of
from denizen.core.search import fulltext, ranking
from denizen.core.search.index import VectorIndex
from denizen.core.store.tables import Account, Entry, Tag, now

CANDIDATES = 100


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
    count = max(CANDIDATES, query.limit)
    by_meaning: dict[int, float] = {}
    with suppress(TryLater):  # the embedder has said why; words still work
        await index.embed_newest(bot)
        by_meaning = await index.similar(bot, await index.embedder.query(query.text), where, count)

    def rank(session: Session) -> list[Hit]:
        by_words = fulltext.match(session, bot, query.text, where, count)
        asked = ranking.Question(query.text, query.asker, query.asked)
        ranked = ranking.rank(session, asked, by_words, by_meaning, where)
        best = [pair for pair in ranked if pair[0] not in query.skip][: query.limit]
        return _hits(session, [(session.get_one(Entry, key), score) for key, score in best])

    return await index.db.read(rank)


def _newest(
    session: Session, bot: str, query: Query, where: list[ColumnElement[bool]]
) -> list[Hit]:
    found = select(Entry).where(Entry.bot == bot, *where).order_by(col(Entry.time).desc())
    return _hits(session, [(entry, 0.0) for entry in session.exec(found.limit(query.limit))])


def _hits(session: Session, scored: list[tuple[Entry, float]]) -> list[Hit]:
    tags = tags_of(session, [entry.id for entry, _ in scored if entry.kind == "passage"])
    return [Hit(entry, score, tags[entry.id]) for entry, score in scored]


def _filters(bot: str, query: Query) -> list[ColumnElement[bool]]:
    where = []
    if query.kind:
        where.append(col(Entry.kind) == query.kind)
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
                func.lower(Account.name) == func.lower(name),
                Account.key == name,
                col(Account.key).endswith(f":{name}", autoescape=True),
            ),
        )
        where.append(col(Entry.account).in_(named))
        where.append(or_(Entry.author != "self", Entry.kind == "passage"))
    return where
