"""Set, list and cancel the speaker's reminders."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import partial
from itertools import accumulate, pairwise

from sqlmodel import Session, col, delete

from denizen.config import timing
from denizen.core.abilities.events import pending, reminders
from denizen.core.abilities.events.dispatch import Chain
from denizen.core.abilities.tools import links
from denizen.core.agent.ability import Ability, Offer
from denizen.core.agent.markup import element, escape, one_line, unescape
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import tool
from denizen.core.audience import EVERYTHING
from denizen.core.base.errors import ToolError
from denizen.core.store.event_tables import Reminder
from denizen.core.store.tables import Turn

_LONGEST = 500
_FURTHEST = timedelta(days=3660)
_LEAST_GAP = timedelta(hours=1)


class Reminders(Ability):
    async def offer(self, turn: TurnState) -> Offer:
        trigger = turn.message.trigger
        theirs = trigger is None or trigger.kind == "reminder"
        if not (self.bot.settings.reminders and theirs):
            return Offer()
        tools = _ReminderTools()
        setting = [tool(tools.set_reminder)] if Chain(turn).may_go_on else []
        return Offer([*setting, tool(tools.list_reminders), tool(tools.cancel_reminder)])


@dataclass(frozen=True)
class _Reminder:
    text: str
    due: datetime
    cron: str | None
    zone: str

    def shown(self, number: int | None = None) -> str:
        due = f"{self.due.astimezone(timing.time_zone(self.zone)):%A %Y-%m-%d %H:%M} {self.zone}"
        return element("reminder", escape(self.text), id=number, next=due, cron=self.cron)


class _ReminderTools:
    """One turn's use of the tools. Nothing changes until the turn commits."""

    def __init__(self) -> None:
        self.made: list[_Reminder] = []
        self.cancelled: set[int] = set()

    async def set_reminder(
        self,
        turn: TurnState,
        text: str,
        at: str | None = None,
        in_minutes: float | None = None,
        cron: str | None = None,
        timezone: str | None = None,
    ) -> str:
        """Remind the speaker, here. Give one of: at (their local time, as 2026-03-01T09:00),
        in_minutes, or cron (a crontab line, to repeat). timezone (IANA) is theirs by default."""
        text = one_line(unescape(text))
        if not 0 < len(text) <= _LONGEST:
            raise ToolError(f"text must have between 1 and {_LONGEST} characters.")
        if sum(map(bool, (at, in_minutes, cron))) != 1:
            raise ToolError("give exactly one of at, in_minutes and cron.")
        if turn.message.trigger and (cron or self.made):
            raise ToolError("a reminder may set only one more, and none that repeats.")
        try:
            zone = timing.time_zone(timezone) if timezone else turn.zone
            reminder = _Reminder(
                text, _first(turn.time, zone, at, in_minutes, cron), cron or None, str(zone)
            )
        except (ValueError, OverflowError) as error:
            raise ToolError(f"{escape(str(error))}.") from None
        if reminder not in self.made and reminder not in (await self._known(turn)).values():
            if not await turn.bot.db.read(partial(self._has_room, turn, 1)):
                most = turn.bot.settings.reminders_each
                raise ToolError(f"one person may have {most} reminders; cancel one first.")
            self.made.append(reminder)
            turn.progress.conditions.append(partial(self._has_room, turn, 0))
            turn.progress.on_commit.append(partial(_save, turn, reminder))
        guessed = turn.zone is UTC and not timezone and in_minutes is None
        return (
            f"Set: {reminder.shown()}"
            + " Say that you assumed UTC, not knowing their zone." * guessed
        )

    async def list_reminders(self, turn: TurnState) -> str:
        """List the speaker's reminders, as far as this room may hear."""
        listed = [reminder.shown(number) for number, reminder in (await self._known(turn)).items()]
        return (
            "\n".join([*listed, *(reminder.shown() for reminder in self.made)]) or "There are none."
        )

    async def cancel_reminder(self, turn: TurnState, id: int) -> str:
        """Cancel one of the speaker's reminders, by its id in list_reminders."""
        if id not in await self._known(turn):
            raise ToolError("the speaker has no such reminder here; see list_reminders.")
        self.cancelled.add(id)
        turn.progress.on_commit.append(partial(_cancel, id))
        return "Cancelled."

    async def _known(self, turn: TurnState) -> dict[int, _Reminder]:
        bot = turn.bot
        found = await bot.db.read(reminders.of_person, bot.name, turn.person.accounts, turn.reader)
        turn.mark_read([entry for _, entry in found])
        return {
            row.id: _Reminder(
                entry.text or "", row.due, entry.details["cron"], entry.details["zone"]
            )
            for row, entry in found
            if row.id not in self.cancelled
        }

    def _has_room(self, turn: TurnState, more: int, session: Session) -> bool:
        stored = reminders.of_person(session, turn.bot.name, turn.person.accounts, EVERYTHING)
        kept = {row.id for row, _ in stored} - self.cancelled
        return len(kept) + len(self.made) + more <= turn.bot.settings.reminders_each


def _first(
    time: datetime, zone: tzinfo, at: str | None, minutes: float | None, cron: str | None
) -> datetime:
    if cron:
        # In UTC, where no day is short.
        times = accumulate(range(3), lambda t, _: timing.next_cron(cron, UTC, t), initial=time)
        if any(later - earlier < _LEAST_GAP for earlier, later in pairwise(list(times)[1:])):
            raise ValueError("a reminder repeats at most once an hour")
        return timing.next_cron(cron, zone, time)
    if at:
        given = datetime.fromisoformat(at.strip())
        due = (given if given.tzinfo else given.replace(tzinfo=zone)).astimezone(UTC)
    else:
        due = time + timedelta(minutes=minutes or 0)
    if not time < due < time + _FURTHEST:
        local = f"{time.astimezone(zone):%Y-%m-%dT%H:%M}"
        raise ValueError(f"give a time in the next ten years; in {zone} it is now {local}")
    return due


def _save(turn: TurnState, reminder: _Reminder, session: Session, row: Turn) -> None:
    content = pending.from_turn(session, turn, reminder.text)
    known = links.are_known(turn, reminder.text)
    entry = pending.store(
        session, row.bot, content, cron=reminder.cron, zone=reminder.zone, known_links=known
    )
    via, depth = turn.job.via, Chain(turn).depth + 1
    session.add(
        Reminder(
            bot=row.bot, via=via, entry_id=entry.id, due=reminder.due, depth=depth, turn_id=row.id
        )
    )


def _cancel(number: int, session: Session, _: Turn) -> None:
    session.exec(delete(Reminder).where(col(Reminder.id) == number))
