"""Learn from messages that were imported or backfilled, when the operator asks for it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from math import ceil

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, func, select

from denizen.config.timing import time_zone
from denizen.core.agent.learning.digest import FEWEST_MESSAGES
from denizen.core.bot import Bot
from denizen.core.memory import unlearned
from denizen.core.models import tokens, wire
from denizen.core.store import state
from denizen.core.store.tables import UNLEARNED, Conversation, Entry

_STORED = "unlearned-past"
"""The state that lists the ranges of entry ids that were stored as history, and never learned."""
_AT_ONCE = 2000
_LABEL_TOKENS = 8  # a message's number and speaker
_MESSAGES_SHARE = 0.4  # of the window, in one call
_LEARNING = (1300, 300)  # tokens of instructions and known notes, and of the answer
_DIGEST, _WEEK = (200, 200), (1500, 200)
_BUSY_WEEK = 4  # days with a digest, whose lines are then too many to show


@dataclass(frozen=True)
class Estimate:
    messages: int = 0
    calls: int = 0
    tokens: int = 0
    usd: float | None = 0
    """None if a model's price is not known."""


def note_stored(session: Session, bot: str, first: int, last: int) -> None:
    """Record that the entries in a range of ids were stored without being learned."""
    ranges = state.load(session, bot, _STORED) or []
    if ranges and ranges[-1][1] + 1 == first:
        first = ranges.pop()[0]
    state.save(session, bot, _STORED, [*ranges, [first, last]])


def estimate(session: Session, bot: Bot) -> Estimate:
    """Estimate the notes and digests of the whole unlearned past, from its size in each room."""
    rooms: dict[str, Conversation] = {}
    counts, sizes, days = Counter[str](), Counter[str](), Counter[tuple[str, date]]()
    zone = time_zone(bot.settings.timezone)
    for conversation, text, time in _past(session, bot.name):
        rooms.setdefault(room := unlearned.room_key(conversation), conversation)
        counts[room] += 1
        sizes[room] += tokens.count(text) + _LABEL_TOKENS
        days[room, time.astimezone(zone).date()] += 1
    busy, in_digests, weeks = Counter[str](), Counter[str](), Counter[tuple[str, object]]()
    for (room, day), count in days.items():
        if (
            bot.settings.sleep.digests
            and rooms[room].audience != "private"
            and count >= FEWEST_MESSAGES
        ):
            busy[room] += 1
            in_digests[room] += count
            weeks[room, day.isocalendar()[:2]] += 1
    busy_weeks = Counter(room for (room, _), count in weeks.items() if count >= _BUSY_WEEK)
    calls, used, costs = 0, 0, []
    for room, conversation in rooms.items():
        settings = bot.file.models_in(bot.room(conversation).own).sleep
        model = bot.model_with(settings)
        if model.is_small:  # people's own words are kept, with no call
            continue
        by_size = sizes[room] / (model.window * _MESSAGES_SHARE)
        passes = ceil(max(counts[room] / bot.settings.sleep.stretch, by_size))
        read = sizes[room] + sizes[room] * in_digests[room] // counts[room]
        prompt = (
            read + passes * _LEARNING[0] + busy[room] * _DIGEST[0] + busy_weeks[room] * _WEEK[0]
        )
        answer = passes * _LEARNING[1] + busy[room] * _DIGEST[1] + busy_weeks[room] * _WEEK[1]
        calls, used = calls + passes + busy[room] + busy_weeks[room], used + prompt + answer
        costs.append(wire.list_price(model.chain[0], prompt, answer))
    return Estimate(
        counts.total(), calls, used, None if None in costs else sum(filter(None, costs))
    )


def queue_some(session: Session, bot: Bot) -> bool:
    """Queue the oldest part of the past for learning. Returns whether more is left."""
    ranges = state.load(session, bot.name, _STORED) or []
    if not ranges:
        return False
    first, last = ranges.pop(0)
    if last - first >= _AT_ONCE:
        ranges.insert(0, [first + _AT_ONCE, last])
        last = first + _AT_ONCE - 1
    entries = session.exec(select(Entry).where(*_within(bot.name, first, last))).all()
    for entry in entries:
        entry.details = {**entry.details, unlearned.PAST: True}
    unlearned.add_now(session, entries)
    state.save(session, bot.name, _STORED, ranges or None)
    return bool(ranges)


def waiting(session: Session, bot: Bot) -> int:
    """Count the messages that wait for a learning pass."""
    return session.exec(select(func.count()).where(Entry.bot == bot.name, UNLEARNED)).one()


def _past(session: Session, bot: str) -> Iterator[tuple[Conversation, str, datetime]]:
    for first, last in state.load(session, bot, _STORED) or []:
        said = select(Conversation, Entry.text, Entry.time).join(Entry)
        for conversation, text, time in session.exec(said.where(*_within(bot, first, last))):
            yield conversation, text or "", time


def _within(bot: str, first: int, last: int) -> list[ColumnElement[bool]]:
    said = [col(Entry.bot) + "" == bot, col(Entry.kind) == "message", col(Entry.author) != "self"]
    return [col(Entry.id).between(first, last), col(Entry.text).is_not(None), *said]
