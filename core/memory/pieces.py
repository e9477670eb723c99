"""Byte strings that mostly repeat each other, stored as trees of content-addressed pieces.

A piece counts its holders and goes with the last of them, so removal never scans the store.
"""

import hashlib
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, insert, select, update
from sqlmodel import Session, col

from denizen.core.store.database import batches
from denizen.core.store.log_tables import Piece

# Any cuts would be correct. These set apart what recurs in JSON prompts: a line, a message's words
# in whatever frame, an image, the tools.
_CUT = re.compile(
    rb'\\n|\\">|"(?:content|text|arguments)": ?"|;base64,'
    rb'|(?=</message>|</about>|</block>|"\}[,\]}]|", ?"(?:role|name)"|"tools":)'
)
_PLAIN, _DEFLATED, _LIST = b"p", b"z", b"l"
_WORTH_DEFLATING = 150
_USUAL_LIST, _LONGEST_LIST = 8, 32


class _Node(NamedTuple):
    digest: bytes
    run: bytes = b""
    children: Sequence["_Node"] = ()


def put(session: Session, data: bytes) -> int:
    """Each call is matched by one `release` of the id that it returns."""
    return _store(session, _tree(data))


def get(session: Session, piece_id: int) -> bytes:
    stored: dict[int, bytes] = {}
    wanted = {piece_id}
    while wanted:
        rows = _rows(session, [Piece.id, Piece.data], Piece.id, wanted)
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
        _count(session, {key: -times for key, times in released.items()})
        unused = _rows(session, [Piece.id, Piece.data], Piece.id, released, Piece.uses == 0)
        for batch in batches(key for key, _ in unused):
            session.connection().execute(delete(Piece).where(col(Piece.id).in_(batch)))
        released = Counter(child for _, data in unused for child in _children(data))


def _tree(data: bytes) -> _Node:
    cuts = sorted({0, *(match.end() for match in _CUT.finditer(data)), len(data)})
    runs = [data[start:end] for start, end in pairwise(cuts)] or [b""]
    level = [_Node(_digest(_PLAIN + run), run) for run in runs]
    while len(level) > _LONGEST_LIST:
        level = [_list_of(group) for group in _groups(level)]
    return _list_of(level)


def _groups(nodes: Sequence[_Node]) -> list[list[_Node]]:
    """Content decides where a group ends, so an insertion changes only the group it falls in."""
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


def _store(session: Session, root: _Node) -> int:
    ids: dict[bytes, int] = {}
    new: dict[bytes, _Node] = {}
    level = [root]
    while level:  # only a list that is new is looked into
        unseen = {n.digest: n for n in level if n.digest not in ids and n.digest not in new}
        ids.update(_rows(session, [Piece.digest, Piece.id], Piece.digest, unseen))
        missing = [node for node in unseen.values() if node.digest not in ids]
        new.update((node.digest, node) for node in missing)
        level = [child for node in missing for child in node.children]
    uses = Counter([root.digest, *(c.digest for node in new.values() for c in node.children)])
    _count(session, {key: uses[digest] for digest, key in ids.items()})
    while new:  # a list names its children by id, so they go first
        ready = [n for n in new.values() if all(child.digest in ids for child in n.children)]
        rows = [{"digest": n.digest, "uses": uses[n.digest], "data": _data(n, ids)} for n in ready]
        adding = insert(Piece).returning(col(Piece.digest), col(Piece.id))
        ids.update((digest, key) for digest, key in session.connection().execute(adding, rows))
        new = {digest: node for digest, node in new.items() if digest not in ids}
    return ids[root.digest]


def _count(session: Session, changes: dict[int, int]) -> None:
    if changes:
        change = update(Piece).where(col(Piece.id) == bindparam("key"))
        session.connection().execute(
            change.values(uses=col(Piece.uses) + bindparam("by")),
            [{"key": key, "by": by} for key, by in changes.items()],
        )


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


def _rows(
    session: Session, columns: list[Any], by: Any, values: Collection[Any], *where: Any
) -> list[Any]:
    queries = (select(*columns).where(by.in_(batch), *where) for batch in batches(values))
    return [tuple(row) for query in queries for row in session.connection().execute(query)]
