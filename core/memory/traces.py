"""The exact requests of each turn, and the rows whose text they hold."""

import json
import zlib
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import insert
from sqlmodel import Session, col, delete, select

from denizen.core.memory import pieces
from denizen.core.models.client import Answer
from denizen.core.secrets import redact
from denizen.core.store.database import batches
from denizen.core.store.log_tables import Holder, Moment
from denizen.core.store.tables import Entry, Line, Trace, Turn
from denizen.core.store.tool_tables import ToolCall

_PIECES = ("body", "sent", "answer")
_TOKENS = ("prompt_tokens", "completion_tokens", "cached_tokens")
_PLACES_IN_A_BUCKET, _LINES_IN_A_BUCKET = 64, 256


def record(
    session: Session, turn: Turn, answers: Sequence[Answer], entries: list[int], lines: list[int]
) -> None:
    # An earlier attempt's calls are shown to this one, and may quote what that attempt read.
    calls = session.exec(select(ToolCall).where(ToolCall.job_id == turn.job_id)).all()
    entries = sorted({*entries, *(key for call in calls for key in call.entries)})
    lines = sorted({*lines, *(key for call in calls for key in call.lines)})
    requests = [_stored(session, answer) for answer in answers]
    session.add(Trace(turn_id=turn.id, requests=requests, entries=entries, lines=lines))
    session.flush()
    if rows := [{"bucket": key, "turn_id": turn.id} for key in _buckets(session, entries, lines)]:
        session.connection().execute(insert(Holder), rows)


def put_json(session: Session, value: object) -> int:
    written = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return pieces.put(session, redact(written).encode())


def requests_of(session: Session, turn_id: int) -> list[dict[str, Any]] | None:
    """`body` is the HTTP body, or None for a model in this process. `messages` are in our form."""
    trace = session.get(Trace, turn_id)
    if trace is None:
        return None
    moment = session.get(Moment, turn_id)
    version = moment.version if moment else None
    return [_rebuilt(session, request) | {"bot_version": version} for request in trace.requests]


def as_request(answer: Answer) -> dict[str, Any]:
    """What `requests_of` would give for an answer, without storing it."""
    request = {
        "model": answer.model,
        **answer.sent,
        "answer": _said(answer),
        "body": answer.body,
        **{name: getattr(answer, name) for name in (*_TOKENS, "usd", "seconds")},
    }
    return dict(json.loads(redact(json.dumps(request, ensure_ascii=False))))


def erase(session: Session, turns: set[int], entries: set[int], lines: set[int]) -> None:
    """Drop these turns' traces, and every other that holds one of these entries or lines."""
    holders = _column(session, Holder.turn_id, Holder.bucket, _buckets(session, entries, lines))
    doomed = set(turns)
    for batch in batches(holders - turns, 500):
        held = select(Trace.turn_id, Trace.entries, Trace.lines)
        doomed.update(
            turn_id
            for turn_id, its, its_lines in session.exec(held.where(col(Trace.turn_id).in_(batch)))
            if entries.intersection(its) or lines.intersection(its_lines)
        )
    _drop(session, doomed)


def expire(session: Session, before: datetime, most: int = 200) -> bool:
    """Drop the oldest traces. True if there may be more."""
    oldest = select(Trace.turn_id, Turn.time).join(Turn).order_by(col(Trace.turn_id)).limit(most)
    old = [key for key, time in session.exec(oldest) if time < before]
    _drop(session, old)
    return bool(old)


def _stored(session: Session, answer: Answer) -> dict[str, Any]:
    request: dict[str, Any] = {"model": answer.model}
    body = answer.body
    if body is not None:
        clean = redact(body)
        request["body"] = pieces.put(session, clean.encode())
        request |= {"redacted": True} if clean != body else {}
    # An OpenAI-style server is sent our own form, which then need not be kept twice.
    if body is None or _filled(_our_form(body)) != _filled(answer.sent):
        request["sent"] = put_json(session, answer.sent)
    return request | {
        "answer": put_json(session, _said(answer)),
        "tokens": [getattr(answer, name) for name in _TOKENS],
        "usd": None if answer.usd is None else round(answer.usd, 10),
        "seconds": round(answer.seconds, 3),
    }


def _said(answer: Answer) -> dict[str, Any]:
    return {key: item for key, item in answer.message.items() if not key.startswith("_")}


def _rebuilt(session: Session, request: dict[str, Any]) -> dict[str, Any]:
    read = {key: pieces.get(session, request[key]).decode() for key in _PIECES if key in request}
    return {
        "model": request["model"],
        **_our_form(read.get("sent") or read["body"]),
        "answer": json.loads(read["answer"]),
        "body": read.get("body"),
        "redacted": request.get("redacted", False),
        **dict(zip(_TOKENS, request["tokens"], strict=True)),
        "usd": request["usd"],
        "seconds": request["seconds"],
    }


def _our_form(body: str) -> dict[str, Any]:
    whole = json.loads(body)
    return {key: whole[key] for key in ("messages", "tools", "tool_choice") if key in whole}


def _filled(request: dict[str, Any]) -> dict[str, Any]:
    """litellm leaves a message's null fields out."""
    messages = request.get("messages", [])
    return request | {"messages": [{k: v for k, v in m.items() if v is not None} for m in messages]}


def _drop(session: Session, turns: Iterable[int]) -> None:
    for batch in batches(turns, 500):
        traced = session.exec(select(Trace.requests).where(col(Trace.turn_id).in_(batch)))
        held = [
            one[key] for requests in traced for one in requests for key in _PIECES if key in one
        ]
        held += session.exec(select(Moment.piece_id).where(col(Moment.turn_id).in_(batch)))
        session.exec(delete(Trace).where(col(Trace.turn_id).in_(batch)))
        pieces.release(session, filter(None, held))


def _buckets(session: Session, entries: Collection[int], lines: Collection[int]) -> set[int]:
    """Rows that are read together share a bucket, so that a trace needs only a few.

    Only columns that never change may name one.
    """
    names: set[str] = set()
    for batch in batches(entries):
        found = select(Entry.id, Entry.conversation_id, Entry.place).where(col(Entry.id).in_(batch))
        names.update(
            f"messages {conversation} {place // _PLACES_IN_A_BUCKET}" if place else f"entry {key}"
            for key, conversation, place in session.exec(found)
        )
    for batch in batches(lines):
        written = select(Line.id, Line.subject, Line.origin).where(col(Line.id).in_(batch))
        names.update(
            f"lines {subject} {origin} {key // _LINES_IN_A_BUCKET}"
            for key, subject, origin in session.exec(written)
        )
    return {zlib.crc32(name.encode()) >> 1 for name in names}


def _column(session: Session, column: Any, by: Any, values: Collection[int]) -> set[int]:
    found = (session.exec(select(column).where(by.in_(batch))) for batch in batches(values))
    return {key for keys in found for key in keys}
