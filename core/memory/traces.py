"""The exact requests of each turn. Parts are stored once, under the hash of their content."""

import hashlib
import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, delete, select

from denizen.core.models.client import Answer
from denizen.core.secrets import redact
from denizen.core.store.database import batches
from denizen.core.store.tables import Part, Trace, Turn


def record(
    session: Session, turn: Turn, answers: Sequence[Answer], entries: list[int], lines: list[int]
) -> None:
    bodies: dict[str, str] = {}

    def part(value: object) -> str:
        body = redact(json.dumps(value, ensure_ascii=False, separators=(",", ":")))
        digest = hashlib.blake2b(body.encode(), digest_size=10).hexdigest()
        bodies[digest] = body
        return digest

    requests = [
        {
            "model": answer.model,
            "messages": [part(message) for message in answer.sent["messages"]],
            "rest": part({key: item for key, item in answer.sent.items() if key != "messages"}),
            "answer": part({key: item for key, item in answer.message.items() if key[0] != "_"}),
        }
        for answer in answers
    ]
    stored = set(session.exec(select(Part.digest).where(col(Part.digest).in_(bodies))))
    session.add_all(
        Part(digest=key, body=body) for key, body in bodies.items() if key not in stored
    )
    session.add(Trace(turn_id=turn.id, requests=requests, entries=entries, lines=lines))


def requests_of(session: Session, turn_id: int) -> list[dict[str, Any]] | None:
    trace = session.get(Trace, turn_id)
    if trace is None:
        return None

    def read(digest: str) -> Any:
        return json.loads(session.get_one(Part, digest).body)

    return [
        {
            "model": request["model"],
            "messages": [read(digest) for digest in request["messages"]],
            **read(request["rest"]),
            "answer": read(request["answer"]),
        }
        for request in trace.requests
    ]


def erase(session: Session, turns: set[int], entries: set[int], lines: set[int]) -> None:
    """Drop these turns' traces, and every other that holds one of these entries or lines."""
    held = select(Trace.turn_id, Trace.entries, Trace.lines).execution_options(yield_per=500)
    doomed = [
        turn_id
        for turn_id, its_entries, its_lines in session.exec(held)
        if turn_id in turns or entries.intersection(its_entries) or lines.intersection(its_lines)
    ]
    for batch in batches(doomed):
        session.exec(delete(Trace).where(col(Trace.turn_id).in_(batch)))


def expire(session: Session, before: datetime) -> None:
    old = select(Turn.id).where(Turn.time < before)
    if session.exec(delete(Trace).where(col(Trace.turn_id).in_(old))).rowcount:
        drop_unused_parts(session)


def drop_unused_parts(session: Session) -> None:
    unused = set(session.exec(select(Part.digest)))
    for requests in session.exec(select(Trace.requests).execution_options(yield_per=500)):
        for request in requests:
            unused.difference_update([*request["messages"], request["rest"], request["answer"]])
    for batch in batches(unused):
        session.exec(delete(Part).where(col(Part.digest).in_(batch)))
