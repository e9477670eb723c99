"""Count how a bot's answers were received, for its overview."""

from collections import Counter
from datetime import timedelta

from pydantic import BaseModel
from sqlmodel import Session, col, func, select

from denizen.core.admin.review import listing
from denizen.core.admin.review.exchanges import NO_ANSWER
from denizen.core.audience import EVERYTHING
from denizen.core.bot import Bot
from denizen.core.store import signals
from denizen.core.store.signals import Signal
from denizen.core.store.tables import Entry, now

_COUNTED = {kind: kind for kind in (signals.LIKED, signals.DISLIKED, signals.CORRECTED)}
_COUNTED |= dict.fromkeys(NO_ANSWER, "unanswered")
_DAY = timedelta(days=1)


class Counts(BaseModel):
    """Counts of replies and questions, however many people reacted to each."""

    replies: int = 0
    liked: int = 0
    disliked: int = 0
    corrected: int = 0
    unanswered: int = 0


class Day(Counts):
    day: str


class Reception(Counts):
    open: int
    """How many items wait for review, up to `listing.MOST`."""
    days: list[Day]


def figures(session: Session, bot: Bot, days: int = 14) -> Reception:
    """Return the counts for each of the last UTC days, by when the message came, and their sums."""
    first = now().replace(hour=0, minute=0, second=0, microsecond=0) - (days - 1) * _DAY
    query = select(Signal.kind, Entry.id, Entry.time).join(
        Entry, col(Entry.id) == Signal.message_id
    )
    query = query.where(
        Signal.bot == bot.name, col(Signal.kind).in_(_COUNTED), Signal.time >= first
    )
    marks = {(_COUNTED[kind], key, time.date()) for kind, key, time in session.exec(query)}
    tally = Counter((name, day) for name, _, day in marks)
    replies = select(func.count()).where(
        Entry.bot == bot.name, Entry.author == "self", Entry.kind == "message"
    )
    found = [
        Day(
            day=f"{start:%Y-%m-%d}",
            replies=session.exec(
                replies.where(Entry.time >= start, Entry.time < start + _DAY)
            ).one(),
            **{name: tally[name, start.date()] for name in _COUNTED.values()},
        )
        for start in (first + number * _DAY for number in range(days))
    ]
    sums = {name: sum(getattr(day, name) for day in found) for name in Counts.model_fields}
    return Reception(**sums, open=len(listing.items(session, bot, EVERYTHING)), days=found)
