"""What a bot has been doing: its figures by day, its latest turns, and a conversation so far."""

from datetime import timedelta
from typing import Any

from sqlmodel import Session, col, func, select

from denizen.core.admin import blocks, reading
from denizen.core.audience import Reader, scope_of
from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.memory import history
from denizen.core.store.tables import Account, Conversation, Entry, Mood, Spend, Trace, Turn, now
from denizen.core.work import budget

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
    messages = reading.entries(bot, reader, col(Entry.id).in_(theirs), Entry.kind == "message")
    messages = messages.order_by(col(Entry.id))  # of a batch, the last is shown
    words = {(e.turn_id, e.author == "self"): e for e in session.exec(messages)}

    def show(turn: Turn) -> dict[str, Any]:
        asked, reply = words.get((turn.id, False)), words.get((turn.id, True))
        return turn.model_dump(include={"id", "kind", "account", "time"}) | {
            "name": asked and asked.name,
            "scope": asked and asked.scope,
            "message": (asked.text or "")[:300] if asked else "",
            "reply": (reply.text or "")[:300] if reply else "",
            "traced": turn.id in traced,
        }

    return [show(turn) for turn in rows]


def conversation(
    session: Session, bot: Bot, reader: Reader, message: Message, limit: int
) -> list[Entry]:
    """Return the latest messages of the conversation that this one would join, oldest first."""
    here = select(Conversation.id).where(Conversation.bot == bot.name)
    if bot.settings.thread == "single":
        here = here.where(Conversation.key == "single")
    else:
        here = here.where(
            Conversation.platform == message.platform, Conversation.room == message.room
        )
        here = here.where(
            Conversation.thread == message.thread, Conversation.scope == scope_of(message)
        )
    return history.between(session, session.exec(here).first() or 0, reader, 0, newest=limit)
