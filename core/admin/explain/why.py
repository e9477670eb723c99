"""Why a bot said something: the chain of causes, and the memories that were in the prompt."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlmodel import Session, col, select

from denizen.core.admin import NotFound
from denizen.core.admin.explain import silence, turns
from denizen.core.admin.explain.turns import Data
from denizen.core.memory import archive, history, rewriting, trace_chunks, traces
from denizen.core.store import log
from denizen.core.store.event_tables import Event
from denizen.core.store.log_tables import LogEntry, Moment
from denizen.core.store.queue import BACKGROUND
from denizen.core.store.tables import Entry, Job, Line, Outgoing, Summary, Trace, Turn
from denizen.core.work import outbox

_OCCASIONS = ("event", "schedule", "reminder", "question", "answer")
_MOST_CAUSES = 200  # a reminder that each turn sets again has no end


def why(session: Session, bot: str, reference: str) -> Data:
    """Explain a post or a silence. `memories` is None with no trace, and so is erased text."""
    nothing: Data = {"bot": bot, "turn": None, "silence": None, "effects": [], "memories": []}
    post = turns.find_post(session, bot, reference)
    if post is not None and post.turn_id is None:  # the answer to a command, or a notice
        causes = _causes(session, log.of_job(session, post.job_id))[:-1]
        return nothing | {"post": _post(session, post), "causes": causes}
    try:
        turn = turns.find(session, bot, reference)
    except NotFound:
        job = turns.find_job(session, bot, reference)
        causes = _causes(session, log.of_job(session, job.id))
        return nothing | {"post": None, "causes": causes, "silence": silence.of_job(job)}
    if post is None or post.turn_id != turn.id:
        its = select(Outgoing).where(Outgoing.turn_id == turn.id)
        post = session.exec(its.order_by(col(Outgoing.job_id).desc(), col(Outgoing.id))).first()
    requests = traces.requests_of(session, turn.id)
    moment = session.get(Moment, turn.id)
    after = select(LogEntry).where(
        LogEntry.turn_id == turn.id, col(LogEntry.kind).not_in(["turn", "collected"])
    )
    effects = [_told(session, line) for line in session.exec(after.order_by(col(LogEntry.id)))]
    if requests is not None:
        called = (effect for effect in effects if effect["kind"] == "tool")
        for effect, call in zip(called, turns.tool_calls(requests), strict=False):
            effect |= call
    outcome = _outcome(session, turn, post, requests)
    return {
        "bot": bot,
        "post": post and _post(session, post),
        "silence": silence.of_turn(outcome),
        "turn": {
            "id": turn.id,
            "kind": turn.kind,
            "time": turn.time.isoformat(),
            "outcome": outcome,
            "erased": any(request["erased"] for request in requests or ()),
            "reply": turns.reply_of(session, turn.id),
            "bot_version": moment and moment.version,
            **(turns.totals(requests) if requests is not None else {}),
        },
        "causes": _causes(session, log.of_turn(session, turn.id)),
        "effects": effects,
        "memories": _memories(session, turn, moment),
    }


def _outcome(
    session: Session, turn: Turn, post: Outgoing | None, requests: Sequence[Data] | None
) -> str | None:
    """Return how a turn ended, or None for background work and when that is not on record."""
    if turn.kind == traces.FAILED:
        return "parked" if session.get_one(Job, turn.job_id).state == "parked" else "failed"
    if turn.kind in BACKGROUND:
        return None
    last = requests[-1]["outcome"] if requests else None
    if last != "silence" and (post or turns.reply_of(session, turn.id)):
        return "answer"
    return last if last in (None, "silence", "answer") else "unusable"


def _post(session: Session, post: Outgoing) -> Data:
    job = session.get_one(Job, post.job_id)
    sent = all(part.receipt_id for part in outbox.parts_of(session, job.id))
    ended = "retracted" if job.reason == outbox.RETRACTED else "sent" if sent else "dropped"
    state = ended if job.state == "done" else job.state
    return {"id": post.receipt_id, "platform": post.platform, "state": state}


def _causes(session: Session, last: int | None) -> list[Data]:
    """Return a log line and its causes, oldest first.

    A turn that took up several messages or events has each as a cause.
    """
    found: dict[int, Data] = {}
    wanted = [last] if last else []
    while wanted and len(found) < _MOST_CAUSES:
        key = wanted.pop(0)
        if key in found:
            continue
        line = session.get(LogEntry, key)
        found[key] = _told(session, line) if line else {"id": key, "kind": "gone", "causes": []}
        wanted += found[key]["causes"]
    return [found[key] for key in sorted(found)]


def _told(session: Session, line: LogEntry) -> Data:
    """Describe a line of the log, with whatever text the rows that it names still have."""
    causes = [line.cause]
    if line.kind == "turn":
        collected = [LogEntry.turn_id == line.turn_id, LogEntry.kind == "collected"]
        causes += session.exec(select(LogEntry.cause).where(*collected).order_by(col(LogEntry.id)))
    return {
        "id": line.id,
        "kind": line.kind,
        "name": line.name,
        "bot": line.bot,
        "time": line.time.isoformat(),
        "causes": list(dict.fromkeys(filter(None, causes))),
        "turn": line.turn_id,
        **_details(session, line),
    }


def _details(session: Session, line: LogEntry) -> Data:
    if line.kind == "line" and (written := session.get(Line, line.row_id)):
        return {"block": written.label, "text": written.text, "audience": written.scope}
    if line.kind == "passage" and (passage := session.get(Entry, line.row_id)):
        return {"text": passage.text, "audience": passage.scope}
    if line.kind in _OCCASIONS and line.row_id and (event := session.get(Event, line.row_id)):
        told = session.get(Entry, event.entry_id) if event.entry_id else None
        return {"job": line.job_id, "sender": event.sender, "text": told and told.text}
    job = session.get(Job, line.job_id) if line.job_id and line.kind != "turn" else None
    if job is None:
        return {}
    if line.kind != "message":
        return {"job": job.id}
    platform, ref = turns.message_key(job)
    entry = history.find(session, job.bot, platform, ref)
    said = {"message": ref, "account": job.account, "text": entry and entry.text}
    return {"job": job.id, **said, "person": entry.name if entry else ""}


def _memories(session: Session, turn: Turn, moment: Moment | None) -> list[Data] | None:
    trace = session.get(Trace, turn.id)
    if trace is None:
        return None
    start = (
        json.loads(trace_chunks.get(session, moment.piece_id)) if moment and moment.piece_id else {}
    )
    lines = _rows(session, Line, trace.lines)
    spans = _rows(session, Summary, start.get("summaries", []))
    summarized = max((span.last for span in spans), default=0)
    return [
        *(_line(session, line) for line in sorted(lines, key=_block_order) if not line.heading),
        *(_summary(session, span) for span in spans),
        *_entries(session, turn, _rows(session, Entry, trace.entries), summarized),
    ]


def _block_order(line: Line) -> tuple[str, str, float]:
    return line.label, line.subject, line.position


def _line(session: Session, line: Line) -> Data:
    return {
        "kind": "line",
        "id": f"L{line.id}",
        "block": line.label,
        "about": line.subject if line.subject and line.text is not None else None,
        "text": line.text,
        "audience": line.scope,
        "origin": line.origin,
        "turn": line.turn_id,
        "from": _said_by(_rows(session, Entry, rewriting.sources_of(session, [line.id]))),
    }


def _summary(session: Session, span: Summary) -> Data:
    under = select(Entry).where(
        Entry.conversation_id == span.conversation_id,
        col(Entry.place).between(span.first, span.last),
        Entry.author != "self",
    )
    last_words = {entry.account: entry for entry in session.exec(under.order_by(col(Entry.place)))}
    tellers = _said_by(last_words.values())
    return {"kind": "summary", "text": span.text, "origin": "learned", "from": tellers}


def _entries(
    session: Session, turn: Turn, entries: Sequence[Entry], summarized: int
) -> Iterator[Data]:
    for entry in entries:
        said = entry.kind == "message"
        recent = entry.conversation_id == turn.conversation_id and (entry.place or 0) > summarized
        sources = [] if said else _rows(session, Entry, archive.sources_of(session, [entry.id]))
        origins = {"self": "self" if said else "learned", "operator": "operator"}
        yield {
            "kind": "history" if said and recent else entry.kind,
            "id": entry.ref,
            **({"path": entry.name} if entry.kind == "file" else {}),
            "text": entry.text,
            "audience": entry.scope,
            "origin": origins.get(entry.author, "said"),
            "turn": entry.turn_id,
            "from": _said_by([entry] if said and entry.author != "self" else sources),
        }


def _said_by(messages: Iterable[Entry]) -> list[Data]:
    return [
        {
            "account": one.account,
            "person": one.name,
            "message": one.ref,
            "time": one.time.isoformat(),
        }
        for one in messages
        if one.text is not None
    ]


def _rows(session: Session, table: Any, ids: Sequence[int]) -> list[Any]:
    return list(session.exec(select(table).where(table.id.in_(ids)).order_by(table.id)))
