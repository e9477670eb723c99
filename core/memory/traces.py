"""The exact requests of each turn, and the rows whose text they hold."""

import json
import zlib
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, delete, select

from denizen.core.base.secrets import redact
from denizen.core.memory import trace_chunks
from denizen.core.models.client import Answer
from denizen.core.store import prepared
from denizen.core.store.database import batches
from denizen.core.store.log_tables import Holder, Moment
from denizen.core.store.prepared import Prepared, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Entry, Line, Trace, Turn
from denizen.core.store.tool_tables import ToolCall

_PIECES = ("body", "sent", "answer")
_TOKENS = ("prompt_tokens", "completion_tokens", "cached_tokens")
_PLACES_IN_A_BUCKET, _LINES_IN_A_BUCKET = 64, 256
_CALLS = Prepared(select(ToolCall.entries, ToolCall.lines).where(ToolCall.job_id == given("job")))
_PLACES = Prepared(
    select(Entry.id, Entry.conversation_id, Entry.place).where(one_of(Entry.id, given("ids")))
)
_WRITERS = Prepared(select(Line.id, Line.subject, Line.origin).where(one_of(Line.id, given("ids"))))


def record(
    session: Session,
    turn: Turn,
    answers: Sequence[Answer],
    entries: list[int],
    lines: list[int],
    version: str,
    start: object,
) -> None:
    """`start` is what a replay needs, if the turn can have one."""
    # An earlier attempt's calls are shown to this one, and may quote what that attempt read.
    calls = _CALLS.all(session, job=turn.job_id)
    entries = sorted({*entries, *(key for its, _ in calls for key in its)})
    lines = sorted({*lines, *(key for _, its in calls for key in its)})
    requests = list(map(_to_store, answers))
    moment: dict[str, Any] = {"piece_id": _as_json(start) if start else None}
    slots = [(one, k) for one in (*requests, moment) for k in one if isinstance(one[k], bytes)]
    stored = trace_chunks.put(session, *(one[key] for one, key in slots))
    for (one, key), piece_id in zip(slots, stored, strict=True):
        one[key] = piece_id
    ours = {"turn_id": turn.id}
    trace = ours | {"requests": requests, "entries": entries, "lines": lines}
    prepared.add_plain(session, Trace, [trace])
    prepared.add_plain(session, Moment, [ours | moment | {"version": version}])
    buckets = _buckets(session, entries, lines)
    prepared.add_plain(session, Holder, (ours | {"bucket": bucket} for bucket in buckets))


def _as_json(value: object) -> bytes:
    return redact(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).encode()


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
    holders = set(
        session.exec(
            select(Holder.turn_id).where(one_of(Holder.bucket, _buckets(session, entries, lines)))
        )
    )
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


def _to_store(answer: Answer) -> dict[str, Any]:
    """Its bytes are yet to be put in pieces."""
    request: dict[str, Any] = {"model": answer.model}
    body = answer.body
    if body is not None:
        clean = redact(body)
        request["body"] = clean.encode()
        request |= {"redacted": True} if clean != body else {}
    # An OpenAI-style server is sent our own form, which then need not be kept twice.
    if body is None or _filled(_our_form(body)) != _filled(answer.sent):
        request["sent"] = _as_json(answer.sent)
    return request | {
        "answer": _as_json(_said(answer)),
        "tokens": [getattr(answer, name) for name in _TOKENS],
        "usd": None if answer.usd is None else round(answer.usd, 10),
        "seconds": round(answer.seconds, 3),
    }


def _said(answer: Answer) -> dict[str, Any]:
    return {key: item for key, item in answer.message.items() if not key.startswith("_")}


def _rebuilt(session: Session, request: dict[str, Any]) -> dict[str, Any]:
    read = {
        key: trace_chunks.get(session, request[key]).decode() for key in _PIECES if key in request
    }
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
        trace_chunks.release(session, filter(None, held))


def _buckets(session: Session, entries: Collection[int], lines: Collection[int]) -> set[int]:
    """Rows that are read together share a bucket, so that a trace needs only a few.

    Only columns that never change may name one.
    """
    names = {
        f"messages {conversation} {place // _PLACES_IN_A_BUCKET}" if place else f"entry {key}"
        for key, conversation, place in _PLACES.all(session, ids=entries)
    } | {
        f"lines {subject} {origin} {key // _LINES_IN_A_BUCKET}"
        for key, subject, origin in _WRITERS.all(session, ids=lines)
    }
    return {zlib.crc32(name.encode()) >> 1 for name in names}
