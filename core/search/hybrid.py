"""Search by words and by meaning, under the audience rule."""

import asyncio
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from sqlmodel import Session, col, exists, func, or_, select

from denizen.core.audience import Reader
from denizen.core.base.errors import TryLater
from denizen.core.search import fulltext, meaning, ranking, speakers
from denizen.core.search.dates import named_span
from denizen.core.search.index import VectorIndex
from denizen.core.search.pool import Pool
from denizen.core.search.relevance import STRICT, Bar
from denizen.core.search.rooms import room_names
from denizen.core.search.speakers import Speakers
from denizen.core.search.tags import tags_of
from denizen.core.search.vectors import Vectors
from denizen.core.store.prepared import Filter, Prepared, Rows, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Account, Conversation, Digest, Entry, Tag, now

CANDIDATES, MOST_COUNTED = 100, 2000
DIGEST = frozenset({"digest"})
_QUICK_CANDIDATES, _QUICK_WORDS, _QUICK_VECTORS = 50, 1500, 3000
_CLOSE_CANDIDATES = 24
_BY_ID = Rows(Entry, one_of(Entry.id, given("ids")))
_NOT_SKIPPED = ~one_of(Entry.id, given("skip"))
_NOT_THESE = ~one_of(Entry.ref, given("without"))
_LAST_IN_SPAN = (
    select(Entry.id)
    .where(Entry.bot == given("bot"), col(Entry.time).between(given("first"), given("last")))
    .order_by(col(Entry.time).desc())
    .limit(1000)  # or a reader who may see few of them would go through a whole year
)
_IN_SPAN = Prepared(
    select(Entry.id)
    .where(col(Entry.id).in_(_LAST_IN_SPAN.correlate(None)))
    .order_by(col(Entry.id).desc())
    .limit(given("most"))
)
_DIGESTS_IN_SPAN = Prepared(
    select(Entry.id)
    .join(Digest, col(Digest.entry_id) == Entry.id)
    .where(Digest.bot == given("bot"), col(Digest.done).is_(True))
    .where(col(Digest.ends) > given("first"), col(Digest.starts) < given("last"))
    .order_by(col(Digest.ends).desc())
    .limit(given("most"))
)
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
    rooms: frozenset[str] = frozenset()
    """The platform's ids of the rooms to search in."""
    asker: tuple[str, ...] = ()
    """The accounts that "I" and "my" mean."""
    present: tuple[str, ...] = ()
    """The accounts in the conversation, whom a name means before their namesakes."""
    asked: datetime = field(default_factory=now)
    """Its time zone is that of the days which the text names."""
    skip: frozenset[int] = frozenset()
    """Entries that the caller has already."""
    without: frozenset[str] = frozenset()
    """The platform's ids of messages to treat as unsaid, such as the one being answered."""
    bar: Bar | None = None
    """What a result must have in common with the text. With none, the nearest are returned."""
    quick: bool = False
    """Nobody asked for this search, so its work is bounded, however large the memory."""


@dataclass(frozen=True)
class Hit:
    entry: Entry
    score: float
    tags: list[str]
    room: str | None = None
    """What people call the room that it comes from."""
    question: int | None = None
    """The id of the question that it answers, if it says little without that."""
    is_personal: bool = False
    """Whether it is by or about someone whom the query is about."""


async def search(index: VectorIndex, bot: str, reader: Reader, query: Query) -> list[Hit]:
    where = reader.on_entries & filters(bot, query)
    if not query.text.strip():
        return await index.db.read(_newest, bot, query, where)
    count = _candidates_for(query)
    where &= Filter(bot=bot, space=index.embedder.space)
    read = index.db.read_inline if query.quick else index.db.read
    about = await read(
        speakers.find, bot, reader.on_entries, query.text, query.asker, query.present
    )
    words = fulltext.Words(bot, about.direct, effort=_QUICK_WORDS if query.quick else None)
    vector, unrelated = await _vectors(index, bot, query, about, where)
    by_meaning, by_words = await asyncio.gather(  # Chroma's thread starts first
        meaning.nearest(index, bot, vector, where, count, _QUICK_VECTORS if query.quick else None),
        read(fulltext.match, words, where, count, about.weights),
    )

    def rank(session: Session) -> list[Hit]:
        def of_people(accounts: Collection[str]) -> list[int]:
            """Find more of what these people said, since a crowd may have filled every place."""
            if vector is None or len(by_meaning) < count * 3 // 4:
                return []
            return meaning.of_people(session, where, vector, accounts, count)

        pool, theirs = Pool(session, where), of_people(about.weights)
        pool.add([*by_words, *by_meaning, *theirs, *_of_named_days(session, query, where, count)])
        asked = ranking.Question(query.asked, about, vector, query.bar, unrelated, query.skip)
        best = ranking.rank(pool, asked, by_words, by_meaning, count, of_people)[: query.limit]
        entries = {e.id: e for e in _BY_ID.all(session, ids=[one.id for one in best])}
        hits = as_hits(session, [(entries[one.id], one.score) for one in best])
        return [
            replace(hit, question=one.question, is_personal=one.is_personal)
            for hit, one in zip(hits, best, strict=True)
        ]

    return await read(rank)


def _candidates_for(query: Query) -> int:
    """Return how many candidates to seek each way. Only close matches can reach a strict bar."""
    if query.bar is STRICT:
        return _CLOSE_CANDIDATES
    return max(_QUICK_CANDIDATES if query.quick else CANDIDATES, query.limit)


async def _vectors(
    index: VectorIndex, bot: str, query: Query, about: Speakers, where: Filter
) -> tuple[Vectors | None, Vectors | None]:
    """Return the query's vector, and those of unrelated texts if there is a bar to measure."""
    with suppress(TryLater):  # the embedder has said why; words still work
        vector, _ = await asyncio.gather(
            index.vector_of(query.text, about.direct),
            index.embed_newest(bot, where & Filter(_NOT_SKIPPED, skip=query.skip)),
        )
        return vector, await index.embedder.unrelated(len(vector)) if query.bar else None
    return None, None


def _of_named_days(session: Session, query: Query, where: Filter, count: int) -> list[int]:
    """Return the digests and last entries of the days that a query names, whatever their words."""
    if (span := named_span(query.text, query.asked)) is None:
        return []
    days = {"first": span[0].astimezone(UTC), "last": span[1].astimezone(UTC), "most": count // 2}
    return [
        *_DIGESTS_IN_SPAN.column(session, where, **days),
        *_IN_SPAN.column(session, where, **days),
    ]


def _newest(session: Session, bot: str, query: Query, where: Filter) -> list[Hit]:
    where &= Filter(_NOT_SKIPPED, skip=query.skip)
    found = select(Entry).where(Entry.bot == bot, where.clause)
    found = found.order_by(col(Entry.time).desc(), col(Entry.id).desc())
    return as_hits(session, [(entry, 0.0) for entry in session.exec(found.limit(query.limit))])


def as_hits(session: Session, scored: list[tuple[Entry, float]]) -> list[Hit]:
    tags = tags_of(session, [entry.id for entry, _ in scored if entry.kind == "passage"])
    rooms = room_names(session, [entry for entry, _ in scored])
    return [Hit(entry, score, tags[entry.id], rooms.get(entry.id)) for entry, score in scored]


def rooms_of(hits: Iterable[Hit]) -> dict[int, str]:
    """Return the names of the hits' rooms, by conversation id."""
    return {hit.entry.conversation_id or 0: hit.room for hit in hits if hit.room}


def times_of_matches(session: Session, bot: str, reader: Reader, query: Query) -> list[datetime]:
    """Return the time of each entry that passes a query's filters and has one of its words."""
    where = reader.on_entries & filters(bot, query) & Filter(_NOT_SKIPPED, skip=query.skip)
    times = select(Entry.time).where(Entry.bot == bot, where.clause).limit(MOST_COUNTED)
    if query.text.strip():
        ids = fulltext.match(session, fulltext.Words(bot, query.text), where, MOST_COUNTED)
        times = times.where(one_of(Entry.id, list(ids)))
    return list(session.exec(times))


def filters(bot: str, query: Query) -> Filter:
    where = [_HAS_TEXT, col(Entry.kind) == query.kind if query.kind else _USUAL_KINDS]
    if query.without:
        where.append(_NOT_THESE)
    if query.rooms:
        there = select(Conversation.id).where(one_of(Conversation.room, query.rooms))
        where.append(col(Entry.conversation_id).in_(there.where(Conversation.bot == bot)))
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
    return Filter(*where, without=query.without)
