"""Store the exact requests of each turn, and take erased text out of them again."""

import json
import zlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, delete, select

from denizen.core.base.message import Message
from denizen.core.base.secrets import redact
from denizen.core.base.trace_gaps import Source, with_gaps
from denizen.core.memory import trace_chunks
from denizen.core.models.client import Answer, FailedRequest
from denizen.core.store import prepared
from denizen.core.store.database import batches
from denizen.core.store.log_tables import Holder, LogEntry, Moment
from denizen.core.store.prepared import Prepared, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Entry, Line, Summary, Trace, Turn
from denizen.core.store.tool_tables import ToolCall

FAILED = "failed"
"""The kind of a turn that brought no answer, and left only its trace."""
OUTCOME = "_outcome"
"""The key under which the loop notes, in a model's message, what it made of that message."""

_PIECES = ("body", "sent", "answer", "sources")
_OUR_KEYS = ("messages", "tools", "tool_choice")
_TOKENS = ("prompt_tokens", "completion_tokens", "cached_tokens")
_PLACES_IN_A_BUCKET, _LINES_IN_A_BUCKET = 64, 256
_CALLS = Prepared(select(ToolCall.entries, ToolCall.lines).where(ToolCall.job_id == given("job")))
_PLACES = Prepared(
    select(Entry.id, Entry.conversation_id, Entry.place).where(one_of(Entry.id, given("ids")))
)
_WRITERS = Prepared(select(Line.id, Line.subject, Line.origin).where(one_of(Line.id, given("ids"))))


class Failure(Answer):
    """A request that failed, in its place among a turn's answers. Its message holds the `error`."""

    @classmethod
    def of(cls, failed: FailedRequest) -> "Failure":
        message = {"role": "assistant", "content": None, "error": failed.error, OUTCOME: "failed"}
        return cls(failed.model, failed.sent, message, 0, 0, 0, 0.0, failed.seconds, failed.body)


@dataclass(frozen=True)
class Shown:
    """What a turn's prompts were made from."""

    entries: Sequence[Entry]
    lines: Sequence[Line]
    summaries: Sequence[Summary]
    messages: Sequence[Message]
    """Those that the turn answers."""

    def sources(self) -> list[Source]:
        """Return each wording as it is now, since the row's own may be edited or erased later."""
        names = {entry.account: entry.name for entry in self.entries if entry.author != "self"}

        def source(key: str, account: str | None, text: str | None, name: str = "") -> Source:
            name = name or names.get(account, "") if account else name
            return Source(key=key, account=account or "", name=name, text=text or "")

        return [
            *(source(f"summary {span.id}", None, span.text) for span in self.summaries),
            *(
                source(f"line {line.id}", line.subject, line.text, line.label * line.heading)
                for line in self.lines
            ),
            *(
                source(f"entry {entry.id}", entry.account, entry.text)
                for entry in sorted(self.entries, key=lambda entry: entry.id)
            ),
            *(source("", one.account, one.full_text, one.name) for one in self.messages),
        ]


def record(
    session: Session,
    turn: Turn,
    answers: Sequence[Answer],
    shown: Shown,
    version: str,
    start: object,
) -> None:
    """Store a turn's trace. `start` is what a replay needs, if the turn can have one."""
    # An earlier attempt's calls are shown to this one, and may quote what that attempt read.
    calls = _CALLS.all(session, job=turn.job_id)
    entries = sorted({*(e.id for e in shown.entries), *(key for its, _ in calls for key in its)})
    lines = sorted({*(line.id for line in shown.lines), *(key for _, its in calls for key in its)})
    requests = list(map(_to_store, answers))
    if requests:
        requests[0]["sources"] = _as_json(shown.sources())
    moment: dict[str, Any] = {"piece_id": _as_json(start) if start else None}
    _put_in_pieces(session, [*requests, moment])
    ours = {"turn_id": turn.id}
    trace = ours | {"requests": requests, "entries": entries, "lines": lines}
    prepared.add_plain(session, Trace, [trace])
    prepared.add_plain(session, Moment, [ours | moment | {"version": version}])
    buckets = _buckets(session, entries, lines)
    prepared.add_plain(session, Holder, (ours | {"bucket": bucket} for bucket in buckets))


def failed_turn(session: Session, job_id: int) -> Turn | None:
    """Return the turn that holds the trace of a job's latest failure."""
    logged = select(LogEntry.turn_id).where(LogEntry.job_id == job_id, LogEntry.name == FAILED)
    return session.exec(select(Turn).where(col(Turn.id).in_(logged), Turn.kind == FAILED)).first()


def tie_to_messages(session: Session, turn: Turn, messages: Iterable[Message]) -> None:
    """Let `erase_unanswered` find a failed turn by its messages, which have no entries."""
    for bucket in {_message_bucket(turn.bot, f"{one.platform}:{one.id}") for one in messages}:
        session.merge(Holder(bucket=bucket, turn_id=turn.id))


def _put_in_pieces(session: Session, records: Sequence[dict[str, Any]]) -> None:
    """Store each value that is bytes, and replace it with the id of its piece."""
    slots = [(one, key) for one in records for key in one if isinstance(one[key], bytes)]
    stored = trace_chunks.put(session, *(one[key] for one, key in slots))
    for (one, key), piece_id in zip(slots, stored, strict=True):
        one[key] = piece_id


def _as_json(value: object) -> bytes:
    return redact(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).encode()


def requests_of(session: Session, turn_id: int) -> list[dict[str, Any]] | None:
    """Rebuild a turn's requests from its trace, or return None if it has none.

    `body` is the HTTP body, or None for a model in this process. `messages` are in our form.
    """
    trace = session.get(Trace, turn_id)
    if trace is None:
        return None
    moment = session.get(Moment, turn_id)
    version = moment.version if moment else None
    return [_rebuilt(session, request) | {"bot_version": version} for request in trace.requests]


def as_request(answer: Answer) -> dict[str, Any]:
    """Return what `requests_of` would give for an answer, without storing it."""
    request = {
        "model": answer.model,
        **answer.sent,
        "answer": _said(answer),
        "outcome": answer.message.get(OUTCOME),
        "body": answer.body,
        **{name: getattr(answer, name) for name in (*_TOKENS, "usd", "seconds")},
    }
    return dict(json.loads(redact(json.dumps(request, ensure_ascii=False))))


def erase(
    session: Session,
    turns: Collection[int],
    entries: Collection[int],
    lines: Collection[int],
    summaries: Collection[int] = (),
) -> None:
    """Drop the traces of `turns`, and take these rows' text out of every other trace.

    A turn that answered one of the entries loses its whole trace too. One that wrote one of the
    rows loses what its model wrote.
    """
    buckets = _buckets(session, entries, lines)
    holders = set(session.exec(select(Holder.turn_id).where(one_of(Holder.bucket, buckets))))
    whole = set(turns)
    writers = set(session.exec(select(Line.turn_id).where(one_of(Line.id, lines))))
    for entry in session.exec(select(Entry).where(one_of(Entry.id, entries))).all():
        if entry.kind != "message" or entry.author == "self":
            writers.add(entry.turn_id)
        else:
            whole.update(filter(None, [entry.turn_id]))
            erase_unanswered(session, entry.bot, f"{entry.platform}:{entry.ref}")
    rooms = select(Summary.conversation_id).where(one_of(Summary.id, summaries))
    in_rooms = select(Turn.id).join(Trace).where(col(Turn.conversation_id).in_(rooms))
    summarized = set(session.exec(in_rooms)) if summaries else set()
    drop(session, whole)
    erased = {f"summary {key}" for key in summaries}
    for batch in batches({*holders, *summarized, *filter(None, writers)} - whole, 200):
        for trace in session.exec(select(Trace).where(col(Trace.turn_id).in_(batch))).all():
            held = {f"entry {key}" for key in trace.entries if key in entries}
            held |= {f"line {key}" for key in trace.lines if key in lines}
            if held or trace.turn_id in writers or trace.turn_id in summarized:
                _take_out(session, trace, held, erased, wrote=trace.turn_id in writers)


def erase_unanswered(session: Session, bot: str, message: str) -> None:
    """Drop the traces of the turns that failed to answer a message, given as `platform:id`."""
    held = select(Holder.turn_id).where(Holder.bucket == _message_bucket(bot, message))
    failed = select(Turn.id).where(col(Turn.id).in_(held), Turn.kind == FAILED)
    drop(session, session.exec(failed).all())


def _take_out(
    session: Session, trace: Trace, rows: set[str], summaries: set[str], *, wrote: bool
) -> None:
    """Store a trace again with gaps. If the wording of one of `rows` is not on record, drop it."""
    piece_id = trace.requests[0].get("sources") if trace.requests else None
    sources: list[Source] = json.loads(trace_chunks.get(session, piece_id)) if piece_id else []
    known = {source["key"] for source in sources}
    if not piece_id or rows - known:
        return drop(session, [trace.turn_id])
    erased = rows | (summaries & known)
    if not (erased or wrote):
        return None
    before = [_rebuilt(session, request) for request in trace.requests]
    after = with_gaps(before, sources, erased, _surviving_output(session, trace.turn_id))
    requests = list(map(_with_gaps_to_store, trace.requests, before, after))
    requests[0]["sources"] = _as_json(
        [
            Source(key=one["key"], account="", name="", text="") if one["key"] in erased else one
            for one in sources
        ]
    )
    _put_in_pieces(session, requests)
    trace_chunks.release(session, _pieces_of(trace.requests))
    trace.requests = requests
    session.exec(delete(ToolCall).where(col(ToolCall.trace_id) == trace.turn_id))
    return session.flush()


def _surviving_output(session: Session, turn_id: int) -> list[str]:
    """Return what a turn said and saved, as far as it is not erased."""
    said = session.exec(select(Entry.text).where(Entry.turn_id == turn_id))
    saved = session.exec(select(Line.text, Line.label).where(Line.turn_id == turn_id))
    return [*filter(None, said), *(part for row in saved for part in row if part)]


def _with_gaps_to_store(
    stored: dict[str, Any], before: dict[str, Any], after: dict[str, Any]
) -> dict[str, Any]:
    """Return the form in which a request is stored after erasing.

    A body in a provider's own form is dropped, since its gaps could not be checked.
    """
    request = {key: item for key, item in stored.items() if key not in _PIECES}
    if "sent" in stored:
        request["sent"] = _as_json(_ours_of(after))
    else:
        request["body"] = _as_json(json.loads(before["body"]) | {"messages": after["messages"]})
    return request | {"answer": _as_json(after["answer"]), "erased": True}


def expire(session: Session, before: datetime, most: int = 200) -> bool:
    """Drop the oldest traces. True if there may be more."""
    oldest = select(Trace.turn_id, Turn.time).join(Turn).order_by(col(Trace.turn_id)).limit(most)
    old = [key for key, time in session.exec(oldest) if time < before]
    drop(session, old)
    return bool(old)


def _to_store(answer: Answer) -> dict[str, Any]:
    """Return a request's stored form, whose bytes are yet to be put in pieces."""
    request: dict[str, Any] = {"model": answer.model}
    body = answer.body
    if body is not None:
        clean = redact(body)
        request["body"] = clean.encode()
        request |= {"redacted": True} if clean != body else {}
    # An OpenAI-style server is sent our own form, which then need not be kept twice.
    if body is None or _filled(_our_form(body)) != _filled(_ours_of(answer.sent)):
        request["sent"] = _as_json(answer.sent)
    return request | {
        "answer": _as_json(_said(answer)),
        "outcome": answer.message.get(OUTCOME),
        "tokens": [getattr(answer, name) for name in _TOKENS],
        "usd": None if answer.usd is None else round(answer.usd, 10),
        "seconds": round(answer.seconds, 3),
    }


def _said(answer: Answer) -> dict[str, Any]:
    return {key: item for key, item in answer.message.items() if not key.startswith("_")}


def _rebuilt(session: Session, request: dict[str, Any]) -> dict[str, Any]:
    read = {
        key: trace_chunks.get(session, request[key]).decode()
        for key in ("body", "sent", "answer")
        if key in request
    }
    return {
        "model": request["model"],
        **_our_form(read.get("sent") or read["body"]),
        "answer": json.loads(read["answer"]),
        "body": read.get("body"),
        "outcome": request.get("outcome"),
        "redacted": request.get("redacted", False),
        "erased": request.get("erased", False),
        **dict(zip(_TOKENS, request["tokens"], strict=True)),
        "usd": request["usd"],
        "seconds": request["seconds"],
    }


def _our_form(body: str) -> dict[str, Any]:
    return _ours_of(json.loads(body))


def _ours_of(whole: dict[str, Any]) -> dict[str, Any]:
    return {key: whole[key] for key in _OUR_KEYS if key in whole}


def _filled(request: dict[str, Any]) -> dict[str, Any]:
    """Return a request without its messages' null fields, as litellm sends it."""
    messages = request.get("messages", [])
    return request | {"messages": [{k: v for k, v in m.items() if v is not None} for m in messages]}


def drop(session: Session, turns: Iterable[int]) -> None:
    for batch in batches(turns, 500):
        traced = session.exec(select(Trace.requests).where(col(Trace.turn_id).in_(batch)))
        held: list[int | None] = [key for requests in traced for key in _pieces_of(requests)]
        held += session.exec(select(Moment.piece_id).where(col(Moment.turn_id).in_(batch)))
        session.exec(delete(Trace).where(col(Trace.turn_id).in_(batch)))
        trace_chunks.release(session, filter(None, held))


def _pieces_of(requests: Sequence[dict[str, Any]]) -> list[int]:
    return [request[key] for request in requests for key in _PIECES if key in request]


def _message_bucket(bot: str, message: str) -> int:
    return zlib.crc32(f"unanswered {bot} {message}".encode()) >> 1


def _buckets(session: Session, entries: Collection[int], lines: Collection[int]) -> set[int]:
    """Return the buckets of these entries and lines.

    Rows that are read together share a bucket, so that a trace needs only a few.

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
