"""The record of calls with outside effects: what a retry must know, and forgetting must reach."""

from collections.abc import Sequence
from typing import Any

from sqlmodel import Session, col, select

from denizen.core.store import queue
from denizen.core.store.database import batches
from denizen.core.store.tables import Entry, Job, Line, Trace, Turn
from denizen.core.store.tool_tables import ToolCall

CLIENT = "client tools"
"""The `tool` of a record of a pause for the caller's tools, and their key in a message's route."""


def of_job(session: Session, job_id: int) -> list[ToolCall]:
    query = select(ToolCall).where(ToolCall.job_id == job_id)
    return list(session.exec(query.order_by(col(ToolCall.id))))


def pauses_of(session: Session, job_id: int) -> list[ToolCall]:
    return [call for call in of_job(session, job_id) if call.tool == CLIENT]


def start(session: Session, call: ToolCall, others: Sequence[int]) -> list[int]:
    """Record a call before it runs, and return the ids of its records.

    Each other job of the turn gets a copy, since it may be retried alone.
    """
    fields = call.model_dump(exclude={"id", "job_id"})
    stored = [session.merge(call), *(ToolCall(job_id=job_id, **fields) for job_id in others)]
    session.add_all(stored)
    session.flush()
    call.id = stored[0].id
    return [record.id for record in stored]


def finish(session: Session, call: ToolCall, ids: Sequence[int]) -> None:
    """Store a call's result in those of its records that were not erased while it ran."""
    running = select(ToolCall).where(col(ToolCall.id).in_(ids), ToolCall.state == "started")
    for stored in session.exec(running):
        stored.state, stored.result, stored.files = call.state, call.result, call.files


def decide(session: Session, job: Job, approved: bool) -> bool:
    """Let a turn that is held for a call go on, with it or without. False if none is waiting."""
    asked = [call for call in of_job(session, job.id) if call.state == "asked"]
    if asked:
        asked[-1].state = "approved" if approved else "rejected"
        queue.release(job)
    return bool(asked)


def hand_to_trace(session: Session, turn: Turn) -> None:
    """Tie a turn's calls to its trace, so that they are erased and expire with it."""
    calls = of_job(session, turn.job_id)
    trace = session.get(Trace, turn.id) if calls else None
    for call in calls:
        if trace is None:
            session.delete(call)
            continue
        call.trace_id, call.files = trace.turn_id, []  # the outbox has them now
        trace.entries = sorted({*trace.entries, *call.entries})
        trace.lines = sorted({*trace.lines, *call.lines})


def doomed(session: Session) -> list[tuple[ToolCall, Job]]:
    """Return the calls whose turns will never commit, or whose prompts held erased text."""
    loose = select(ToolCall, Job).join(Job).where(col(ToolCall.trace_id).is_(None))
    return [
        (call, job)
        for call, job in session.exec(loose).all()
        if job.state == "done"
        or _any_erased(session, Entry, call.entries)
        or _any_erased(session, Line, call.lines)
    ]


def purge(session: Session) -> None:
    for call, job in doomed(session):
        if call.state in ("asked", "sent") and job.state == "held":
            queue.release(job)  # its reason quotes the arguments; the turn will ask again
        if job.state == "done" or call.state in ("asked", "approved"):
            session.delete(call)
        else:  # that it was made is kept, so that it is not made again
            call.state, call.arguments, call.digest, call.result = "erased", {}, "", ""
            call.entries, call.lines, call.files = [], [], []


def _any_erased(session: Session, table: Any, ids: list[int]) -> bool:
    erased = select(table.id).where(col(table.text).is_(None))
    return any(session.exec(erased.where(col(table.id).in_(part))).first() for part in batches(ids))
