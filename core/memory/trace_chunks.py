"""Byte strings that mostly repeat each other, stored as trees of content-addressed pieces.

A piece counts its holders and goes with the last of them, so removal never scans the store.
"""

import hashlib
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, cycle, pairwise
from typing import NamedTuple

from sqlalchemy import delete, insert, update
from sqlmodel import Session, col, func, select

from denizen.core.store.database import batches
from denizen.core.store.log_tables import Piece
from denizen.core.store.prepared import Prepared, given
from denizen.core.store.sql import one_of

# Any cuts would be correct. A run may end with a line of a prompt or an item of a list. With a
# group, it must: a tag, a person's message, the tools or an image recurs whatever comes before it.
_CUT = re.compile(
    rb'\\n(<)?|"(<|tools":)|\}, ?\{"(?:key|(role": ?"user))|;base64,(?P<image>[\w+/=]*)'
)
# A piece costs about 50 bytes and a write to a random page, which is too much for each line.
_USUAL_RUN = 200
_PLAIN, _DEFLATED, _LIST = b"p", b"z", b"l"
_WORTH_DEFLATING = 100
_USUAL_LIST, _LONGEST_LIST = 8, 32
_LOOKED_UP = 32
_SLOTS = [f"digest{number}" for number in range(_LOOKED_UP)]

_KNOWN = Prepared(select(Piece.digest, Piece.id).where(col(Piece.digest).in_(map(given, _SLOTS))))
_LISTED = one_of(Piece.id, given("ids"))
_DATA = Prepared(select(Piece.id, Piece.data).where(_LISTED))
_LAST = Prepared(select(func.max(Piece.id)))
_ADD = Prepared(insert(Piece).inline())
_COUNT = Prepared(update(Piece).where(_LISTED).values(uses=col(Piece.uses) + given("by")))
_DROP_UNUSED = Prepared(
    delete(Piece).where(_LISTED, col(Piece.uses) == 0).returning(col(Piece.data))
)


class _Node(NamedTuple):
    digest: bytes
    run: bytes = b""
    children: Sequence["_Node"] = ()


def put(session: Session, *strings: bytes) -> list[int]:
    """Store the strings and return their ids, each of which needs one `release`."""
    return _store(session, list(map(_tree, strings)))


def get(session: Session, piece_id: int) -> bytes:
    stored: dict[int, bytes] = {}
    wanted = {piece_id}
    while wanted:
        rows = _DATA.all(session, ids=wanted)
        stored.update(rows)
        wanted = {child for _, data in rows for child in _children(data)} - stored.keys()

    def whole(key: int) -> bytes:
        data = stored[key]
        if data[:1] == _LIST:
            return b"".join(map(whole, _children(data)))
        return _inflate(data)

    return whole(piece_id)


def release(session: Session, piece_ids: Iterable[int]) -> None:
    released = Counter(piece_ids)
    while released:
        _add_uses(session, {key: -times for key, times in released.items()})
        unused = _DROP_UNUSED.column(session, ids=released)
        released = Counter(child for data in unused for child in _children(data))


def _add_uses(session: Session, changes: dict[int, int]) -> None:
    for by in set(changes.values()):
        _COUNT.all(session, by=by, ids=[key for key, its in changes.items() if its == by])


def _tree(data: bytes) -> _Node:
    cuts = sorted({0, *_cuts(data), len(data)})
    runs = [data[start:end] for start, end in pairwise(cuts)] or [b""]
    level = [_Node(_digest(_PLAIN + run), run) for run in runs]
    while len(level) > _LONGEST_LIST:
        level = [_list_of(group) for group in _groups(level)]
    return _list_of(level)


def _cuts(data: bytes) -> Iterator[int]:
    """Yield the places where runs end. Content decides, so the same lines make the same runs."""
    previous = 0
    for match in _CUT.finditer(data):
        if match["image"]:
            yield match.start("image")
        end = match.end()
        if match.lastindex or zlib.crc32(data[previous:end]) % _USUAL_RUN < end - previous:
            yield end
        previous = end


def _groups(nodes: Sequence[_Node]) -> list[list[_Node]]:
    """Split nodes into groups.

    Content decides where a group ends, so an insertion changes only the group it falls in.
    """
    groups = [[nodes[0]]]
    for node in nodes[1:]:
        last = groups[-1]
        ends = len(last) > 1 and (last[-1].digest[0] + last[-2].digest[1]) % _USUAL_LIST == 0
        if ends or len(last) == _LONGEST_LIST:
            groups.append([])
        groups[-1].append(node)
    return groups


def _list_of(nodes: Sequence[_Node]) -> _Node:
    if len(nodes) == 1:
        return nodes[0]
    return _Node(_digest(_LIST + b"".join(node.digest for node in nodes)), children=nodes)


def _store(session: Session, roots: list[_Node]) -> list[int]:
    ids: dict[bytes, int] = {}
    new: dict[bytes, _Node] = {}
    level = roots
    while level:  # only a list that is new is looked into
        unseen = {n.digest: n for n in level if n.digest not in ids and n.digest not in new}
        for batch in batches(unseen, _LOOKED_UP):
            ids.update(_KNOWN.all(session, **dict(zip(_SLOTS, cycle(batch)))))
        missing = [node for node in unseen.values() if node.digest not in ids]
        new.update((node.digest, node) for node in missing)
        level = [child for node in missing for child in node.children]
    uses = Counter(n.digest for n in chain(roots, *(node.children for node in new.values())))
    _add_uses(session, {key: uses[digest] for digest, key in ids.items()})
    # There is one writer at a time, so ids can be given here, and all be added at once.
    ids.update(zip(new, count((_LAST.value(session) or 0) + 1)))
    _ADD.for_each(
        session,
        (
            {"id": ids[d], "digest": d, "uses": uses[d], "data": _data(n, ids)}
            for d, n in new.items()
        ),
    )
    return [ids[root.digest] for root in roots]


def _data(node: _Node, ids: dict[bytes, int]) -> bytes:
    if node.children:
        listed = " ".join(f"{ids[child.digest]:x}" for child in node.children)
        return _LIST + listed.encode()
    if len(node.run) >= _WORTH_DEFLATING:
        return _DEFLATED + zlib.compress(node.run, wbits=-15)
    return _PLAIN + node.run


def _children(data: bytes) -> list[int]:
    return [int(key, 16) for key in data[1:].split()] if data[:1] == _LIST else []


def _inflate(data: bytes) -> bytes:
    return zlib.decompress(data[1:], wbits=-15) if data[:1] == _DEFLATED else data[1:]


def _digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=12).digest()
