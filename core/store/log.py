"""The append-only log, in which everything that happens points to its cause.

What comes in is appended by whoever takes it in. What comes of it (posts, actions, memory edits,
calls with outside effects) is noticed as it is stored, so that no path can leave it out:
`Database` calls `notice_new_rows` at each flush of a write, and `append_noticed` before its commit.
"""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, delete, func, select

from denizen.core.store import prepared
from denizen.core.store.log_tables import LogEntry
from denizen.core.store.prepared import Prepared, given
from denizen.core.store.queue import BACKGROUND, OUTGOING
from denizen.core.store.tables import Entry, Job, Line, Mood, Turn, now
from denizen.core.store.tool_tables import ToolCall

_TURN, _FINISHED, _NOTICED = "log-turn", "log-finished", "log-noticed"
_OF_JOB = Prepared(select(func.min(LogEntry.id)).where(LogEntry.job_id == given("id")))
_OF_TURN = Prepared(select(func.min(LogEntry.id)).where(LogEntry.turn_id == given("id")))


def append(
    session: Session,
    bot: str,
    kind: str,
    *,
    job_id: int | None = None,
    row_id: int | None = None,
    name: str = "",
    cause: int | None = None,
) -> int:
    """Returns the new line's id. Inside a turn's commit, the cause is by default that turn."""
    line = _line(session.info.get(_TURN), bot, kind, job_id=job_id, row_id=row_id, name=name)
    return _insert(session, line | ({"cause": cause} if cause else {}))


def begin_turn(session: Session, turn: Turn) -> None:
    """Log a turn, and make it the cause of all that the transaction stores from here on."""
    if session.new:
        session.flush()
    if turn.kind in BACKGROUND:  # it reads the conversation up to the latest exchange
        replies = select(Turn.id).where(
            Turn.conversation_id == turn.conversation_id, col(Turn.kind).not_in(BACKGROUND)
        )
        replies = replies.where(Turn.account == turn.account) if turn.account else replies
        cause = of_turn(session, session.exec(replies.order_by(col(Turn.id).desc())).first())
    else:
        cause = of_job(session, turn.job_id)
        cause = cause or append(session, turn.bot, "message", job_id=turn.job_id)
    line = _line(None, turn.bot, "turn", job_id=turn.job_id, turn_id=turn.id, name=turn.kind)
    session.info[_TURN] = line | {"id": _insert(session, line | {"cause": cause})}


def of_job(session: Session, job_id: int | None) -> int | None:
    """Return the id of the log line that tells how a job began."""
    return _OF_JOB.value(session, id=job_id) if job_id else None


def of_turn(session: Session, turn_id: int | None) -> int | None:
    return _OF_TURN.value(session, id=turn_id) if turn_id else None


def forget(session: Session, bot: str, accounts: Collection[str]) -> None:
    jobs = select(Job.id).where(Job.bot == bot, col(Job.account).in_(accounts))
    turns = select(Turn.id).where(Turn.bot == bot, col(Turn.account).in_(accounts))
    session.exec(delete(LogEntry).where(col(LogEntry.job_id).in_(jobs)))
    session.exec(delete(LogEntry).where(col(LogEntry.turn_id).in_(turns)))


def expire(session: Session, before: datetime, most: int = 5000) -> bool:
    """Remove the oldest lines. True if there may be more."""
    oldest = select(LogEntry.id, LogEntry.time).order_by(col(LogEntry.id)).limit(most)
    old = [key for key, time in session.exec(oldest) if time < before]
    session.exec(delete(LogEntry).where(col(LogEntry.id).in_(old)))
    return bool(old)


def _line(turn: dict[str, Any] | None, bot: str, kind: str, **fields: Any) -> dict[str, Any]:
    within = {"cause": turn["id"], "turn_id": turn["turn_id"]} if turn else {}
    return {"bot": bot, "kind": kind, "time": now(), **within, **fields}


def _insert(session: Session, line: dict[str, Any]) -> int:
    return prepared.add(session, LogEntry(**line)).id


def _describe(session: Session, row: object, turn: dict[str, Any] | None) -> dict[str, Any] | None:
    match row:
        case Job() if row.kind in OUTGOING:
            return _line(turn, row.bot, row.kind, job_id=row.id)
        case Line():
            return _line(turn, row.home, "line", row_id=row.id, name=row.origin)
        case Entry(kind="passage"):
            return _line(turn, row.bot, "passage", row_id=row.id)
        case Mood():
            return _line(turn, row.bot, "mood", row_id=row.id, name=row.mood)
        case ToolCall():  # stored before it is made, and so before there is a turn
            job = session.get_one(Job, row.job_id)
            about = {"job_id": job.id, "row_id": row.id, "cause": of_job(session, job.id)}
            return _line(None, job.bot, "outside-call", name=row.tool, **about)
    return None


def notice_new_rows(session: Session, _: object) -> None:
    """Remember the rows that a flush stored, each with the turn that caused it."""
    new = [row for row in session.new if isinstance(row, Job | Line | Entry | Mood | ToolCall)]
    if new:
        turn = session.info.get(_TURN)
        session.info.setdefault(_NOTICED, []).extend((row, turn) for row in new)
    # With no turn, the cause is the message that the transaction deals with: a command, or one
    # that is declined. A command may finish others' jobs besides.
    for job in (row for row in [*new, *session.dirty] if isinstance(row, Job)):
        dealt_with = job.state == "done" and job.kind not in OUTGOING
        if dealt_with and (job.kind == "control" or _FINISHED not in session.info):
            session.info[_FINISHED] = job.id


def append_noticed(session: Session) -> None:
    """Append a line for each row that the transaction stored, once its cause is known."""
    session.flush()
    for row, turn in session.info.pop(_NOTICED, []):
        if line := _describe(session, row, turn):
            if "cause" not in line:
                line["cause"] = of_job(session, session.info.get(_FINISHED))
            _insert(session, line)
