"""Turn the time into inbox events, and give a scheduled turn the events that waited for it."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy.orm import aliased
from sqlmodel import Session, col, or_, select

from denizen.config import timing
from denizen.config.events import Schedule
from denizen.core.abilities.events import dispatch
from denizen.core.audience import Reader
from denizen.core.base.via import INTERNAL
from denizen.core.bot import Bot
from denizen.core.memory import people
from denizen.core.store import state
from denizen.core.store.event_tables import Event
from denizen.core.store.tables import Entry, Job

_NEXT = "schedules"
MOST_AT_ONCE = 500
_WRONG_CLOCK = timedelta(days=2)


async def tick(bot: Bot, time: datetime) -> None:
    """Run each due schedule once, however often this is called and whatever was missed."""
    if INTERNAL in bot.surfaces and await bot.db.read(_has_news, bot, time):
        await bot.db.write(_advance, bot, time)
        bot.wake()


def following(schedule: Schedule, due: datetime, time: datetime) -> datetime:
    """Return a schedule's next time. An interval keeps to the beat that it began on."""
    if schedule.cron:
        return timing.next_cron(schedule.cron, timing.time_zone(schedule.timezone), time)
    step = timing.interval(schedule.every or "")
    return due + step * ((time - due) // step + 1)


def waiting(
    session: Session, bot: Bot, schedule: Schedule, reader: Reader, account: str | None
) -> list[tuple[Event, Entry]]:
    """Return the waiting events that this reader may see, oldest first."""
    query = _uncollected(bot, schedule, Event, Entry).where(reader.entries())
    if schedule.each_person:
        accounts = people.find(session, bot.name, account or "").accounts
        query = query.where(col(Entry.account).in_(accounts))
    rows = session.exec(query.order_by(col(Event.id)).limit(MOST_AT_ONCE + 1))
    return [(event, entry) for event, entry in rows]


def continue_run(session: Session, run: Event, account: str | None) -> None:
    """Queue another turn for the events that did not fit in this one's prompt."""
    key = f"schedule:{run.name}:after:{run.id}"
    dispatch.enqueue(session, _run(run.bot, run.name, key), account)


def _plans(session: Session, bot: Bot, time: datetime) -> dict[str, Any]:
    """Load the planned times, distrusting any made by a clock that ran far ahead."""
    plans = state.load(session, bot.name, _NEXT) or {}
    latest = time + _WRONG_CLOCK
    return {name: p for name, p in plans.items() if datetime.fromisoformat(p["made"]) < latest}


def _has_news(session: Session, bot: Bot, time: datetime) -> bool:
    plans = _plans(session, bot, time)
    timings = {name: plan["timing"] for name, plan in plans.items()}
    edited = timings != {one.name: _timing(one) for one in bot.settings.schedules}
    return edited or any(datetime.fromisoformat(plan["due"]) <= time for plan in plans.values())


def _advance(session: Session, bot: Bot, time: datetime) -> None:
    before, plans = _plans(session, bot, time), {}
    for schedule in bot.settings.schedules:
        plan = before.get(schedule.name, {})
        if plan.get("timing") != _timing(schedule):
            due = following(schedule, time, time)
        elif (due := datetime.fromisoformat(plan["due"])) <= time and _fire(
            session, bot, schedule, due
        ):
            due = following(schedule, due, time)
        times = {"made": time.isoformat(), "due": due.isoformat()}
        plans[schedule.name] = {"timing": _timing(schedule), **times}
    state.save(session, bot.name, _NEXT, plans or None)


def _fire(session: Session, bot: Bot, schedule: Schedule, due: datetime) -> bool:
    """Queue a run, or return False while the last still waits, so that nothing piles up."""
    runs = select(Job.account).join(Event, col(Event.job_id) == Job.id)
    its = [Job.bot == bot.name, Event.kind == "schedule", Event.name == schedule.name]
    busy = set(session.exec(runs.where(Job.state == "waiting", *its)))
    if busy and not schedule.each_person:
        return False
    named = getattr(schedule.to, "person", None)
    for account in _people(session, bot, schedule) if schedule.each_person else [named]:
        key = f"schedule:{schedule.name}:{due.isoformat()}:{bot.name}:{account or ''}"
        if account not in busy and not dispatch.find(session, key):
            dispatch.supersede(session, *its, Job.account == account)
            dispatch.enqueue(session, _run(bot.name, schedule.name, key), account)
    return True


def _run(bot: str, schedule: str, key: str) -> Event:
    return Event(bot=bot, key=key, kind="schedule", name=schedule, via=INTERNAL)


def _people(session: Session, bot: Bot, schedule: Schedule) -> list[str]:
    """List one account for each person, on a platform where the bot can post if possible."""
    query = _uncollected(bot, schedule, Entry.account).where(col(Entry.account).is_not(None))
    chosen: dict[tuple[str, ...], str] = {}
    for account in session.exec(query.distinct().order_by(col(Entry.account))).all():
        linked = people.find(session, bot.name, account).accounts
        near = [key for key in (account, *linked) if key.split(":")[0] in bot.settings.platforms]
        chosen.setdefault(linked, [*near, account][0])
    return list(chosen.values())


def _uncollected(bot: Bot, schedule: Schedule, *columns: Any) -> Any:
    """Select a schedule's events, with those that waited for one now gone or renamed."""
    twin = aliased(Event)
    has_twin = select(twin.id).where(twin.entry_id == Event.entry_id)
    has_twin = has_twin.where(twin.collector == schedule.name)
    others = ["", *(one.name for one in bot.settings.schedules)]
    orphan = col(Event.collector).not_in(others) & ~has_twin.exists()
    query = select(*columns).select_from(Event).join(Entry, col(Entry.id) == Event.entry_id)
    return query.where(
        Event.bot == bot.name,
        col(Event.collected_by).is_(None),
        col(Event.name).in_(schedule.collects),
        Event.via == INTERNAL,
        or_(Event.collector == schedule.name, orphan),
        col(Entry.text).is_not(None),
    )


def _timing(schedule: Schedule) -> str:
    return f"{schedule.cron} {schedule.timezone}" if schedule.cron else str(schedule.every)
