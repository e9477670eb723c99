"""Alert the team once for each incident, and tell a staff room what it may read.

An incident is a passage in the archive, so it has an audience, and is erased with its source.
"""

from collections.abc import Sequence
from functools import partial

from sqlmodel import Session, col, select

from denizen.config.rooms import AlertSettings
from denizen.core.abilities.events.dispatch import via_after
from denizen.core.agent.ability import Ability, Offer
from denizen.core.agent.commit import author_of
from denizen.core.agent.markup import element, escape, inert, minute, one_line, unescape
from denizen.core.agent.state import TurnState
from denizen.core.agent.tools import tool
from denizen.core.audience import ASIDE, EVERYTHING, Reader, may_leave_its_room, staff_reads
from denizen.core.base.errors import ToolError
from denizen.core.base.via import INTERNAL
from denizen.core.memory import archive
from denizen.core.memory.archive import Passage
from denizen.core.search.words import topic_terms
from denizen.core.store import state
from denizen.core.store.tables import Conversation, Entry, Tag, Turn
from denizen.core.work import outbox

TAG = "alert"
_LONGEST = 300
_MOST_SHOWN = 15
_IN_A_STAFF_ROOM = (
    "This is your team's room. Here conversation_search also finds what was said in the "
    "communities that you look after. To tell what happened on a day, give it start_date and an "
    "empty query, and read every page; pass on the links."
)


class Alerts(Ability):
    async def offer(self, turn: TurnState) -> Offer:
        settings, message = self.bot.settings.alerts, turn.message
        in_staff_room = bool(staff_reads(message, self.bot.settings.staff_rooms))
        offer = Offer(steady=_IN_A_STAFF_ROOM if in_staff_room else "")
        if settings is None:
            return offer
        there = settings.to.room == f"{message.platform}:{message.room}"
        may_alert = may_leave_its_room(message) and turn.person.remember
        may_alert = may_alert and not (there or in_staff_room or turn.conversation.narrowed)
        if not (may_alert or in_staff_room):
            return offer
        known = await self.bot.db.read(_open, turn, settings, turn.reader)
        turn.mark_read(known[:_MOST_SHOWN])
        offer += Offer(changing=_listed(known[:_MOST_SHOWN]))
        if may_alert and turn.model.calls_tools:
            rule = f"Call alert_team when this happens, and only then: {settings.when}"
            offer += Offer([tool(_Report(settings, known).alert_team)], rule)
        return offer


class _Report:
    """One turn's use of the tool."""

    def __init__(self, settings: AlertSettings, known: Sequence[Entry]) -> None:
        self.settings, self.known, self.made = settings, known, False

    async def alert_team(self, turn: TurnState, summary: str, incident: str | None = None) -> str:
        """Report a problem to the team, in one sentence. If it is one of <open_incidents>,
        however it is worded, give that id as incident: the team is not alerted twice."""
        summary = one_line(unescape(summary))[:_LONGEST]
        same = next((e for e in self.known if e.ref == incident), None) or _like(
            summary, self.known
        )
        if self.made:
            raise ToolError("you have reported this already.")
        if not (same or summary):
            raise ToolError("summary must say what the problem is.")
        if not same and await turn.bot.db.read(self._is_flood, turn):
            raise ToolError("the team was not alerted: it has had too many alerts this hour.")
        self.made = True
        if same:
            turn.progress.on_commit.append(
                lambda db, _: _note_report(db.get_one(Entry, same.id), turn)
            )
            return "The team knows of this already."
        turn.progress.conditions += [
            partial(_has_not_narrowed, turn),
            partial(self._is_new, turn, summary),
        ]
        turn.progress.on_commit.append(partial(self._alert, turn, summary))
        return "The team will be alerted, with a link to this message."

    def _is_flood(self, session: Session, turn: TurnState) -> bool:
        return len(_last_hour(session, turn)) >= self.settings.per_hour

    def _is_new(self, turn: TurnState, summary: str, session: Session) -> bool:
        """Tell whether no other turn opened an incident meanwhile. If one did, this runs again."""
        seen = {entry.id for entry in self.known}
        unseen = [e for e in _open(session, turn, self.settings, turn.reader) if e.id not in seen]
        return bool(_like(summary, unseen)) or not (unseen or self._is_flood(session, turn))

    def _alert(self, turn: TurnState, summary: str, session: Session, row: Turn) -> None:
        if same := _like(summary, _open(session, turn, self.settings, EVERYTHING)):
            return _note_report(same, turn)
        message, time = turn.message, turn.time.timestamp()
        said = session.exec(select(Entry).where(Entry.turn_id == row.id, Entry.author != "self"))
        state.save(session, row.bot, _times_key(turn), [*_last_hour(session, turn), time])
        details = {"reported": time, "link": message.link, "real": _is_real(turn)}
        passage = Passage(summary, frozenset([TAG]), turn.time, details)
        archive.insert(session, row.bot, passage, author_of(session, turn, row, said.all()))
        began = message.trigger and message.trigger.label
        who = inert(began or message.name or message.user, 60)
        text = f"Alert: {inert(summary, _LONGEST)}\nFrom {who} on {message.platform}"
        text += f": {message.link}" if message.link else "."
        post = outbox.stage_to(session, turn.bot, turn.job, self.settings.to, text, row.id)
        post.key += ASIDE


def _open(
    session: Session, turn: TurnState, settings: AlertSettings, reader: Reader
) -> list[Entry]:
    """Return the incidents that were reported lately, the latest first."""
    when = col(Entry.details)["reported"].as_float()
    tagged = select(Tag.entry_id).where(Tag.tag == TAG)
    query = select(Entry).where(
        col(Entry.id).in_(tagged),
        Entry.bot == turn.bot.name,
        when > turn.time.timestamp() - settings.incident_hours * 3600,
        reader.entries(),
    )
    found, real = session.exec(query.order_by(when.desc())), _is_real(turn)
    return [entry for entry in found if entry.details.get("real") or not real]


def _is_real(turn: TurnState) -> bool:
    """Tell whether an alert may reach the team, which a dry run's or a simulation's may not."""
    return via_after(turn.bot, turn.job.via) == INTERNAL


def _last_hour(session: Session, turn: TurnState) -> list[float]:
    """Read the last hour's alerts, kept apart so that deleting a message makes no room."""
    times = state.load(session, turn.bot.name, _times_key(turn)) or []
    return [time for time in times if abs(turn.time.timestamp() - time) < 3600]


def _times_key(turn: TurnState) -> str:
    return "alert-times" if _is_real(turn) else "rehearsed-alert-times"


def _has_not_narrowed(turn: TurnState, session: Session) -> bool:
    return not session.get_one(Conversation, turn.conversation.id).narrowed


def _note_report(incident: Entry, turn: TurnState) -> None:
    if incident.text is not None:
        latest = max(incident.details["reported"], turn.time.timestamp())
        reports = incident.details.get("reports", 1) + 1
        incident.details = {**incident.details, "reported": latest, "reports": reports}


def _like(summary: str, incidents: Sequence[Entry]) -> Entry | None:
    """Find an incident in the same words: a missed alert costs more than a second one."""
    words = set(topic_terms(summary))
    return next((e for e in incidents if words and words == set(topic_terms(e.text or ""))), None)


def _listed(incidents: Sequence[Entry]) -> str:
    items = [
        element(
            "incident",
            escape(entry.text or ""),
            id=entry.ref,
            since=minute(entry.time),
            reports=entry.details.get("reports", 1),
            link=entry.details.get("link"),
        )
        for entry in incidents
    ]
    return element("open_incidents", "\n".join(items)) if items else ""
