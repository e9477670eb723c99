"""What a bot has been doing: its figures by day, its turns, and what became of each reply."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from sqlmodel import Session, col, func, select

from denizen.core.admin import blocks, reading
from denizen.core.admin.explain import turns as traced_turns
from denizen.core.audience import ASIDE, Reader
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot
from denizen.core.memory.traces import FAILED
from denizen.core.store.tables import (
    Account,
    Conversation,
    Entry,
    Job,
    Mood,
    Outgoing,
    Spend,
    Trace,
    Turn,
    now,
)
from denizen.core.work import budget, outbox

_DAYS, _MOODS, _MANY_TURNS = 14, 40, 5000


def figures(session: Session, bot: Bot) -> dict[str, Any]:
    """Return the spend of each recent day, the latest moods, and how many accounts it has met."""
    start = now().replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=_DAYS - 1)
    columns: list[Any] = [
        budget.DAY.label("day"),
        budget.CALLS.label("calls"),
        budget.total(col(Spend.prompt_tokens) + col(Spend.completion_tokens)).label("tokens"),
        func.coalesce(func.sum(Spend.usd), 0).label("usd"),
        budget.CALLS.filter(col(Spend.usd).is_(None)).label("unpriced"),
        func.avg(Spend.seconds).label("seconds"),
    ]
    query = select(*columns).where(Spend.bot == bot.name, Spend.time >= start).group_by("day")
    spent = {row["day"]: dict(row) for row in session.connection().execute(query).mappings()}
    idle = {"calls": 0, "tokens": 0, "usd": 0, "unpriced": 0, "seconds": None}
    days = [f"{start + timedelta(days=n):%Y-%m-%d}" for n in range(_DAYS)]
    moods = select(Mood).where(Mood.bot == bot.name).order_by(col(Mood.id).desc()).limit(_MOODS)
    return {
        "days": [spent.get(day, {"day": day, **idle}) for day in days],
        "moods": [mood.model_dump(mode="json") for mood in session.exec(moods)][::-1],
        "mood": blocks.mood(session, bot).mood,
        "accounts": session.exec(select(func.count()).where(Account.bot == bot.name)).one(),
    }


def turns(
    session: Session, bot: Bot, reader: Reader, before: int, limit: int
) -> list[dict[str, Any]]:
    """Return the turns before one, newest first, each with the start of its message and reply."""
    # A quiet bot's turns are sorted. For a busy one, the "+" has SQLite walk back from the newest.
    busy = session.exec(
        select(Turn.id).where(Turn.bot == bot.name).offset(_MANY_TURNS).limit(1)
    ).first()
    its = col(Turn.bot) + "" == bot.name if busy else col(Turn.bot) == bot.name
    query = select(Turn).where(its, (col(Turn.id) if busy else col(Turn.id) + 0) < before)
    rows = session.exec(query.order_by(col(Turn.id).desc()).limit(limit)).all()
    ids = [turn.id for turn in rows]
    traced = set(session.exec(select(Trace.turn_id).where(col(Trace.turn_id).in_(ids))))
    theirs = select(Entry.id).where(col(Entry.turn_id).in_(ids))
    messages = reading.entries_among(bot, reader, theirs).where(Entry.kind == "message")
    messages = messages.order_by(col(Entry.id))  # of a batch, the last is shown
    words = {(e.turn_id, e.author == "self"): e for e in session.exec(messages)}
    states = reply_states(session, rows)

    def show(turn: Turn) -> dict[str, Any]:
        asked, reply = words.get((turn.id, False)), words.get((turn.id, True))
        return turn.model_dump(include={"id", "kind", "account", "time"}) | {
            "name": asked and asked.name,
            "scope": asked and asked.scope,
            "message": (asked.text or "")[:300] if asked else "",
            "reply": (reply.text or "")[:300] if reply else "",
            "state": states.get(turn.id),
            "traced": turn.id in traced,
        }

    return [show(turn) for turn in rows]


def reply_states(session: Session, turns: Sequence[Turn]) -> dict[int, str]:
    """Return what became of each turn's reply. Background work has none.

    It is `sent`, `waiting`, `held`, `parked`, `rejected`, `retracted`, `dropped` or `erased`; or
    there was none, and the turn was `silent` or `failed`.
    """
    without = {"reply": "silent", FAILED: "failed"}
    states = {turn.id: without[turn.kind] for turn in turns if turn.kind in without}
    replies = select(Entry.turn_id).where(col(Entry.turn_id).in_(states), Entry.author == "self")
    # A program that posts for itself, as the Python API's callers do, leaves no row in the outbox.
    states |= {key or 0: "sent" for key in session.exec(replies.where(Entry.kind == "message"))}
    posts = select(Outgoing, Job).join(Job).where(col(Outgoing.turn_id).in_([t.id for t in turns]))
    # The last row counts: a turn stages its reply last, and the first part goes out first.
    for part, job in session.exec(posts.order_by(col(Job.id), col(Outgoing.id).desc())):
        if not job.key.endswith(ASIDE):
            states[part.turn_id or 0] = _state_of(part, job)
    return states


def reply_state(session: Session, turn_id: int) -> str | None:
    """Return what became of one turn's reply."""
    return reply_states(session, [session.get_one(Turn, turn_id)]).get(turn_id)


def _state_of(part: Outgoing, job: Job) -> str:
    if job.state != "done":
        return job.state
    if job.reason == outbox.RETRACTED:
        return "retracted" if part.receipt_id else "rejected"
    if part.receipt_id:
        return "sent"
    return "erased" if job.reason == "erased" else "dropped"


def window_of(session: Session, bot: Bot, turn_id: int) -> int:
    """Return the window of the model that does a turn's kind of work in its room today."""
    turn = session.get_one(Turn, turn_id)
    room = bot.room(session.get(Conversation, turn.conversation_id or 0))
    return room.model_for(session.get_one(Job, turn.job_id)).window


def reference_for(session: Session, bot: str, typed: str) -> str:
    """Return the reference that is meant. `9`, `#9` and `Turn 9` mean `turn:9`, if there is one."""
    if number := re.fullmatch(r"(?i)(?:turn|#)?[\s:#]*(\d{1,15})", typed.strip()):
        with suppress(OperatorError):
            return f"turn:{traced_turns.find(session, bot, f'turn:{number[1]}').id}"
    return typed.strip()
