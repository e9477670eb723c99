"""The entries that one search ranks, and which of them were said next to each other."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import and_, case, func, select
from sqlalchemy.orm import aliased
from sqlmodel import Session, col

from denizen.core.store.prepared import Filter, Prepared, given
from denizen.core.store.sql import epoch, one_of
from denizen.core.store.tables import Conversation, Entry, Vector

Steps = dict[int, NDArray[np.intp]]
"""For each step along a conversation, the index of the candidate there, or -1."""

BESIDE = (-2, -1, 1, 2)
_LONGEST, _PLACE_BITS = 1000, 40
_SEED = aliased(Entry)
_COLUMNS: list[Any] = [
    *(
        Entry.id,
        Entry.author,
        Entry.account,
        func.substr(Entry.text, 1, _LONGEST),
        epoch(Entry.time),
    ),
    *(Entry.conversation_id, Entry.place, Conversation.audience, Entry.platform),
    *(Conversation.room, Conversation.thread, Vector.data),
    *(Entry.kind, col(Entry.details)["staff"].as_boolean(), Entry.name, Entry.subject),
]
# Only there does the room matter, and each lookup is a read from the disk.
_IF_PRIVATE = case((col(Entry.scope).startswith("private:"), Entry.conversation_id))
_CANDIDATES = Prepared(
    select(*_COLUMNS)
    .select_from(Entry)
    .outerjoin(Conversation, col(Conversation.id) == _IF_PRIVATE)
    .outerjoin(Vector, and_(col(Vector.entry_id) == Entry.id, col(Vector.space) == given("space")))
    .where(one_of(Entry.id, given("ids")), col(Entry.bot) + "" == given("bot"))
)
_BESIDE = Prepared(
    select(col(Entry.id))
    .join(_SEED, col(Entry.conversation_id) == _SEED.conversation_id)
    .where(col(Entry.place).between(col(_SEED.place) + BESIDE[0], col(_SEED.place) + BESIDE[-1]))
    .where(one_of(_SEED.id, given("seeds")))
)


class Candidate(NamedTuple):
    id: int
    author: str
    account: str | None
    text: str
    time: float
    """Seconds since 1970."""
    conversation: int | None
    place: int | None
    audience: str | None
    platform: str
    room: str | None
    thread: str | None
    vector: bytes | None
    kind: str
    staff: bool | None
    name: str
    subject: str | None


class Pool:
    """The candidates of one search.

    Every row comes through `where`, so a neighbour obeys the audience rule as a match does.
    """

    def __init__(self, session: Session, where: Filter) -> None:
        """Start an empty pool. `where` must also give the values `bot` and `space`."""
        self.entries: list[Candidate] = []
        self._session, self._where = session, where

    def add(self, ids: Iterable[int]) -> None:
        if wanted := set(ids) - {entry.id for entry in self.entries}:
            found = _CANDIDATES.all(self._session, self._where, ids=wanted)
            self.entries += map(Candidate._make, sorted(found, key=itemgetter(0)))

    def add_neighbours(self, seeds: Sequence[Candidate]) -> None:
        beside = _BESIDE.column(self._session, seeds=[entry.id for entry in seeds])
        mixed = self._mixed_rooms()
        by_id = [entry.id + step for entry in seeds if _room(entry) in mixed for step in BESIDE]
        self.add([*beside, *by_id])

    def positions(self) -> NDArray[np.int64]:
        """Number the entries along their conversations, with a huge gap between any two."""
        mixed = self._mixed_rooms()
        lines: dict[object, int] = {}
        spots = np.empty(len(self.entries), np.int64)
        for index, entry in enumerate(self.entries):
            line: object = entry.conversation
            place = entry.place
            if mixed and _room(entry) in mixed:
                line, place = _room(entry), entry.id
            elif place is None:
                line, place = -entry.id, 0  # a passage stands alone
            spots[index] = (lines.setdefault(line, len(lines)) << _PLACE_BITS) + place
        return spots

    def _mixed_rooms(self) -> set[object]:
        """Return the rooms whose candidates come from several conversations.

        A transcript that is imported as private is kept as one conversation for each speaker.

        For a reader who may see several of those, the order of storing puts them together again.
        """
        conversations: dict[object, set[int | None]] = defaultdict(set)
        for entry in self.entries:
            if room := _room(entry):
                conversations[room].add(entry.conversation)
        return {room for room, held in conversations.items() if len(held) > 1}


def conversations(positions: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return a small number for the conversation of each position."""
    return positions >> _PLACE_BITS


def neighbours(positions: NDArray[np.int64], reach: int) -> Steps:
    """Find the candidates that are up to `reach` messages before and after each one."""
    order, steps = np.argsort(positions), range(-reach, reach + 1)
    sought = positions + np.array(steps)[:, None]
    at = order[np.searchsorted(positions[order], sought).clip(max=len(positions) - 1)]
    return dict(zip(steps, np.where(positions[at] == sought, at, -1), strict=True))


def beside(signal: NDArray[np.float64], neighbour: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return each entry's neighbour's signal, or 0 where that is not among the candidates."""
    return np.where(neighbour >= 0, signal[..., neighbour], 0.0)


def _room(entry: Candidate) -> object:
    private = entry.audience == "private" and entry.place is not None
    return (entry.platform, entry.room, entry.thread) if private else None
