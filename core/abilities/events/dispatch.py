"""Put events in the inbox, each once, and keep chains of them short."""

import hashlib
import logging
import uuid
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, col, func, select

from denizen.config.events import Readers
from denizen.config.loader import Config
from denizen.core.abilities.events import pending, schemas, wiring
from denizen.core.abilities.events.pending import Content
from denizen.core.agent.state import TurnState
from denizen.core.base.via import INTERNAL, Via
from denizen.core.bot import Bot, Surface
from denizen.core.memory import people
from denizen.core.platform.dry_run import DryRun
from denizen.core.platform.local import LocalPlatform
from denizen.core.store import log as causes
from denizen.core.store import queue
from denizen.core.store.event_tables import Event
from denizen.core.store.tables import Entry, Job
from denizen.core.work import notices

log = logging.getLogger(__name__)

_DRY = Via.of(INTERNAL, dry_run=True)


class Unwanted(schemas.Invalid):
    """An event whose type no bot accepts."""


class Reused(schemas.Invalid):
    """The key came before, with other data."""


def inside(dry_run: bool = False) -> Surface:
    """Return the surface by which `denizen run` takes a bot's events, whatever its platforms."""
    platform = LocalPlatform()
    return Surface(_DRY, DryRun(platform=platform)) if dry_run else Surface(INTERNAL, platform)


def via_after(bot: Bot, came_by: Via) -> Via:
    """Return the surface for a turn's events. A simulation's or a dry run's stay there."""
    surface = bot.surfaces.get(came_by)
    if surface and surface.mode != "live":
        return came_by
    return _DRY if surface and isinstance(surface.platform, DryRun) else INTERNAL


@dataclass(frozen=True)
class Chain:
    """A turn's place among all that came of one message, tick or outside event."""

    turn: TurnState

    @property
    def depth(self) -> int:
        return self.turn.message.trigger.depth if self.turn.message.trigger else 0

    @property
    def origin(self) -> int:
        trigger = self.turn.message.trigger
        return trigger.origin if trigger else self.turn.job.id

    @property
    def may_go_on(self) -> bool:
        """Tell whether the turn may send events: not too deep, and its person is remembered."""
        return self.depth < self.turn.bot.settings.chain_depth and self.turn.person.remember

    def events_left(self, session: Session) -> int:
        """Return how many more events the chain may have."""
        count = select(func.count(col(Event.id))).where(Event.origin == self.origin)
        return self.turn.bot.settings.chain_size - session.exec(count).one()

    def next(self) -> dict[str, Any]:
        """Return the fields of an event that this turn sends."""
        bot = self.turn.bot
        via = via_after(bot, self.turn.job.via)
        return {"sender": bot.name, "via": via, "depth": self.depth + 1, "origin": self.origin}

    def report_cut(self, session: Session) -> None:
        bot = self.turn.bot
        text = f"A chain of events reached {bot.name}'s chain_size, and was cut short."
        log.warning("%s", text)
        notices.alert(session, bot, "chain", text)


def find(session: Session, key: str) -> Event | None:
    return session.exec(select(Event).where(Event.key == key).limit(1)).first()


def enqueue(
    session: Session,
    event: Event,
    account: str | None,
    *,
    cause: int | None = None,
    lane: str | None = None,
) -> Event:
    """Store an event with a job that holds no text, and joins its conversation's lane later."""
    if not event.collector:
        platform = (account or "").partition(":")[0]  # one that is down holds up no other
        job = Job(
            bot=event.bot,
            kind=queue.ASK if event.awaited else queue.EVENT,
            key=event.key,
            lane=lane or f"{event.kind}:{event.bot}:{event.name}:{platform}",
            via=event.via,
            room=f"{event.kind}:{event.name}",
            account=account,
        )
        event.job_id = queue.add(session, job).id
    event.origin = event.origin or event.job_id
    session.add(event)
    session.flush()
    kind = event.kind if event.kind in ("schedule", "reminder") else "event"
    about: dict[str, Any] = {"job_id": event.job_id, "row_id": event.id, "cause": cause}
    event.line_id = causes.append(session, event.bot, kind, name=event.name or event.kind, **about)
    return event


def supersede(session: Session, *which: Any) -> None:
    """Drop the parked runs of something that recurs, or a retry would post them all."""
    runs = select(Job.id).join(Event, col(Event.job_id) == Job.id)
    for job_id in session.exec(runs.where(Job.state == "parked", *which)).all():
        queue.finish(session, job_id, "a later run took its place")


def store_for(session: Session, bot: str, content: Content, **details: Any) -> Entry | None:
    """Store an event's content for a bot, unless its person told that bot to keep nothing."""
    person = content.envelope.person
    # By id alone, so that this bot can be told to forget them, and has learned nothing else.
    if person and not people.meet(session, bot, pending.envelope_for(person)).remember:
        return None
    return pending.store(session, bot, content, **details)


def send(
    session: Session,
    takers: list[wiring.Taker],
    name: str,
    content: Content,
    key: str,
    known_links: bool,
    **fields: Any,
) -> list[str]:
    """Queue an event for each taker, and return the bots that took it."""
    took = []
    for taker in takers:
        if entry := store_for(session, taker.bot, content, known_links=known_links):
            took.append(taker.bot)
            about = {"bot": taker.bot, "key": key, "name": name, "entry_id": entry.id, **fields}
            for collector in taker.collectors or [""]:
                enqueue(session, Event(kind="event", collector=collector, **about), entry.account)
    return took


def from_outside(
    session: Session,
    config: Config,
    name: str,
    data: Any,
    readers: Readers,
    *,
    sender: str,
    key: str | None = None,
    via: Via = INTERNAL,
) -> list[str] | None:
    """Queue an operator's event. Return the bots that took it, or None for a repeated key."""
    digest = hashlib.sha256((key or uuid.uuid4().hex).encode()).hexdigest()
    key = f"event:{via}:{name}:{digest}"
    content = pending.from_operator(schemas.checked(data, []), readers.person, readers.community)
    if earlier := find(session, key):
        stored = session.get_one(Entry, earlier.entry_id)
        if stored.text is not None and (schemas.parse(stored.text), stored.scope) != (
            schemas.parse(content.text),
            content.scope,
        ):
            raise Reused("this key came before with another event; give each event its own")
        return None
    takers = wiring.takers(session, config, name)
    if not takers:
        raise Unwanted(f"no bot accepts '{name[:60]}'; `denizen check` shows who takes what")
    schemas.checked(data, [taker.json_schema for taker in takers])
    return send(session, takers, name, content, key, known_links=True, sender=sender, via=via)


def deliver_answer(session: Session, question: Event, answer: Entry) -> None:
    """Start a turn for an asker that no longer waits. Its question was counted already."""
    event = Event(
        bot=question.sender,
        key=f"answer:{question.id}",
        kind="answer",
        sender=question.bot,
        via=question.via,
        entry_id=answer.id,
        depth=question.depth + 1,
        origin=question.origin,
    )
    enqueue(session, event, answer.account)
