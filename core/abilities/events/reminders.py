"""Reminders in the store. Each is stored like an event, and becomes one whenever it falls due."""

from datetime import datetime

from sqlmodel import Session, col, or_, select

from denizen.config import timing
from denizen.core.abilities.events import dispatch
from denizen.core.audience import Reader
from denizen.core.base.via import Via
from denizen.core.bot import Bot
from denizen.core.store import log as causes
from denizen.core.store.event_tables import Event, Reminder
from denizen.core.store.tables import Entry, Job

Stored = tuple[Reminder, Entry]


def of_person(
    session: Session, bot: str, accounts: tuple[str, ...], reader: Reader
) -> list[Stored]:
    query = select(Reminder, Entry).join(Entry).where(Reminder.bot == bot, reader.entries())
    query = query.where(col(Entry.account).in_(accounts), col(Entry.text).is_not(None))
    return [(row, entry) for row, entry in session.exec(query.order_by(col(Reminder.due)))]


async def tick(bot: Bot, time: datetime) -> None:
    """Fire the due reminders that were set on this process's surfaces."""
    # A simulation's clock stands still, but a story moves its own.
    vias = [v for v, s in bot.surfaces.items() if s.mode != "simulated" or v.source == "story"]
    due = await bot.db.read(_due, bot, time, vias) if vias and bot.settings.reminders else []
    if due:
        await bot.db.write(_fire, bot, time, vias)
        bot.wake()


def _due(session: Session, bot: Bot, time: datetime, vias: list[Via]) -> list[Stored]:
    """Return the reminders that are due, and the erased ones, whose rows can go."""
    query = select(Reminder, Entry).join(Entry).where(Reminder.bot == bot.name)
    query = query.where(col(Reminder.via).in_(vias))
    query = query.where(or_(Reminder.due <= time, col(Entry.text).is_(None)))
    return [(row, entry) for row, entry in session.exec(query.order_by(col(Reminder.due)))]


def _fire(session: Session, bot: Bot, time: datetime, vias: list[Via]) -> None:
    for reminder, entry in _due(session, bot, time, vias):
        last = select(Job.id).join(Event, col(Event.job_id) == Job.id)
        last = last.where(Event.entry_id == entry.id, Job.state == "waiting")
        if entry.text is not None and not session.exec(last).first():
            dispatch.supersede(session, Event.entry_id == entry.id)
            event = Event(
                bot=bot.name,
                key=f"reminder:{reminder.id}:{reminder.due.isoformat()}",
                kind="reminder",
                via=reminder.via,
                entry_id=entry.id,
                depth=reminder.depth,
            )
            cause = causes.of_turn(session, reminder.turn_id)
            dispatch.enqueue(session, event, entry.account, cause=cause)
        if cron := entry.details.get("cron"):
            reminder.due = timing.next_cron(cron, timing.time_zone(entry.details["zone"]), time)
        else:
            session.delete(reminder)
