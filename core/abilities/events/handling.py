"""An event's turn: seat it, make it a message, and answer that as any other is answered."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from sqlmodel import Session, col, select

from denizen.config.events import Schedule
from denizen.config.places import Destination
from denizen.core.abilities.events import destinations, dispatch, pending, schedules, schemas
from denizen.core.abilities.events.destinations import Placement
from denizen.core.agent import turn as replying
from denizen.core.agent.markup import escape, inert, minute
from denizen.core.agent.state import TurnState
from denizen.core.base.errors import Refused
from denizen.core.base.message import Message, Trigger
from denizen.core.bot import Bot
from denizen.core.memory import history, people
from denizen.core.memory.conversations import conversation_for
from denizen.core.models import tokens
from denizen.core.store import log as causes
from denizen.core.store import queue
from denizen.core.store.event_tables import Event
from denizen.core.store.tables import Entry, Job, Source, Turn, now
from denizen.core.work import guards, outbox
from denizen.core.work.waiting import Waiting

_COLLECTED_SHARE = 0.18  # of the window; with the prompt, within what context.py leaves whole


@dataclass
class _Errand:
    event: Event
    source: Message
    to: Destination | Literal["source", "back"] | None = None
    prompt: str = ""
    held: Entry | None = None
    schedule: Schedule | None = None
    collected: list[tuple[Event, Entry]] = field(default_factory=list)
    more: bool = False
    """Events are waiting that did not fit."""

    @property
    def entries(self) -> list[Entry]:
        return [self.held] if self.held else [entry for _, entry in self.collected]


async def handle(bot: Bot, job: Job) -> None:
    errand = await bot.db.read(_errand, bot, job)
    if isinstance(errand, str):
        return await bot.db.write(queue.finish, job.id, errand)
    where = await destinations.arrange(bot, job.via, errand.source, errand.to)
    if not await bot.db.write(_take_seat, bot, job, errand, where):
        return
    await bot.model.ready()
    turn = await bot.db.read(_load, bot, job, errand, where)
    if turn is None:
        return await bot.db.write(queue.finish, job.id, "nothing was waiting")
    text = await replying.compose(turn)
    if errand.event.kind == "reminder" and not text:  # they asked for it, whatever the model thinks
        text = f"Reminder: {inert(errand.entries[0].text or '', 500)}"
    turn.progress.on_commit.append(partial(_conclude, turn, errand, where, text))
    await bot.db.write(replying.commit, turn, text)


def _errand(session: Session, bot: Bot, job: Job) -> _Errand | str:
    """Or else the reason why there is nothing to do."""
    event = session.exec(select(Event).where(Event.job_id == job.id)).one()
    if event.kind == "schedule":
        schedule = next((one for one in bot.settings.schedules if one.name == event.name), None)
        if schedule is None or (schedule.each_person and not job.account):
            return "its schedule is gone"
        source = pending.seat(audience="public", room=schedule.name, timezone=schedule.timezone)
        if schedule.each_person and job.account:
            source = pending.seat_of_person(job.account, timezone=schedule.timezone)
        return _Errand(event, source, schedule.to, schedule.prompt, schedule=schedule)
    held = session.get_one(Entry, event.entry_id)
    if held.text is None:
        return "erased"
    errand = _Errand(event, pending.seat_in(held), held=held)
    if errand.source.person and not guards.is_heard(bot, errand.source):
        return "its person is not heard"
    if event.kind == "event":
        accepted = next((one for one in bot.settings.accepts if one.event == event.name), None)
        if accepted is None:
            raise Refused(f"{bot.name} no longer accepts '{event.name}'")
        try:
            schemas.checked(schemas.parse(held.text), [accepted.json_schema])
        except schemas.Invalid:
            raise Refused(f"this '{event.name}' does not fit the schema that is now set") from None
        return replace(errand, to=accepted.to, prompt=accepted.prompt)
    posts = event.kind == "reminder" or (event.kind == "answer" and held.details["posts"])
    return replace(errand, to="back" if posts else None)


def _take_seat(session: Session, bot: Bot, job: Job, errand: _Errand, where: Placement) -> bool:
    """False if the job has only now joined its conversation's lane, where it waits its turn."""
    seat, current = where.seat, session.get_one(Job, job.id)
    if seat.person:
        people.meet(session, bot.name, pending.seat_of_person(seat.person))
    if errand.held:
        reader = bot.reader(seat, people.find(session, bot.name, seat.account))
        readable = history.readable(session, reader, [errand.held.id])
        if not readable and session.get_one(Entry, errand.held.id).text is not None:
            raise Refused("this came from a narrower audience than the place that it would go to")
    conversation = conversation_for(
        session, bot.name, seat, single=bot.settings.thread == "single", aside=not where.surface
    )
    current.conversation_id = job.conversation_id = conversation.id
    if job.kind != queue.ASK:  # its asker may be holding that very lane
        current.lane = f"turn:{conversation.id}"
    return current.lane == job.lane


def _load(
    session: Session, bot: Bot, job: Job, errand: _Errand, where: Placement
) -> TurnState | None:
    event, seat, schedule = errand.event, where.seat, errand.schedule
    if schedule and schedule.collects:
        _collect(session, bot, errand, schedule, seat)
        if not errand.collected and schedule.when_empty == "skip":
            return None
    told = errand.entries[-1].details["seat"] if schedule and errand.collected else {}
    if not seat.name and told and pending.seat(**told).account == seat.account:
        seat = seat.model_copy(update={"name": told["name"]})
    trigger = Trigger(
        kind=event.kind,
        name=event.name,
        sender=event.sender,
        depth=event.depth,
        origin=event.origin or job.id,
        posts=where.surface is not None,
        entries=tuple(entry.id for entry in errand.entries),
    )
    fields = {"id": f"event-{event.id}", "text": _text(errand), "trigger": trigger}
    time = errand.held.time if errand.held and event.kind != "reminder" else now()
    message = seat.model_copy(update={**fields, "time": time})
    turn = replying.load(session, bot, [Waiting(job, message)], [])
    turn = replace(turn, surface=where.surface or turn.surface)
    turn.mark_read(errand.entries)
    turn.progress.conditions.append(partial(_is_as_loaded, errand))
    return turn


def _collect(
    session: Session, bot: Bot, errand: _Errand, schedule: Schedule, seat: Message
) -> None:
    person = people.find(session, bot.name, seat.account)
    if schedule.each_person:  # it takes only their own, and may know them by id alone
        known = [people.find(session, name, seat.account) for name in list(bot.peers)]
        person = replace(person, communities=frozenset().union(*(x.communities for x in known)))
    reader = bot.reader(seat, person)
    room = int(bot.model.window * _COLLECTED_SHARE)
    for event, entry in schedules.waiting(session, bot, schedule, reader, seat.person):
        room -= tokens.count(escape(_listed(event, entry))) + 1
        if errand.collected and (room < 0 or len(errand.collected) == schedules.MOST_AT_ONCE):
            errand.more = True
            break
        errand.collected.append((event, entry))


def _text(errand: _Errand) -> str:
    if errand.held:
        return "\n\n".join(filter(None, [errand.prompt, errand.held.text]))
    if not (errand.schedule and errand.schedule.collects):
        return errand.prompt
    listed = [_listed(event, entry) for event, entry in errand.collected] or ["(none)"]
    rest = ["More are waiting, and get a turn of their own."] if errand.more else []
    return "\n".join([errand.prompt, "", "Events since the last run:", *listed, *rest])


def _listed(event: Event, entry: Entry) -> str:
    """JSON has no line breaks, so one event cannot pass for two."""
    name = " ".join(entry.details["seat"]["name"].split())[:60]
    return f"- {minute(entry.time)} UTC, {event.name}{f' of {name}' * bool(name)}: {entry.text}"


def _is_as_loaded(errand: _Errand, session: Session) -> bool:
    """No other turn has collected these events, and none of their rooms has narrowed."""
    events = (session.get_one(Event, event.id) for event, _ in errand.collected)
    return all(event.collected_by is None for event in events) and all(
        session.get_one(Entry, entry.id).scope == entry.scope for entry in errand.entries
    )


def _conclude(
    turn: TurnState, errand: _Errand, where: Placement, text: str, session: Session, row: Turn
) -> None:
    bot, message = turn.bot, turn.message
    if said := history.find(session, bot.name, message.platform, message.id):
        session.add_all(Source(message_id=e.id, passage_id=said.id) for e in errand.entries)
    for event, _ in errand.collected:
        session.get_one(Event, event.id).collected_by = row.id
        causes.append(session, bot.name, "collected", cause=event.line_id)
    if errand.more:
        schedules.continue_run(session, errand.event, turn.job.account)
    if text and errand.event.kind == "question":
        _answer(session, turn, errand, text, row)
    if text and where.surface:
        outbox.stage_post(session, bot, turn.job, message.platform, message.route, text, row.id)


def _answer(session: Session, turn: TurnState, errand: _Errand, text: str, row: Turn) -> None:
    """It goes to the turn that waits for it, or else starts one."""
    question = session.get_one(Event, errand.event.id)  # the asker may have given up meanwhile
    words = pending.from_turn(session, turn, text)
    replies = select(Entry.id).where(Entry.turn_id == row.id, Entry.author == "self")
    repeated = session.exec(select(Source.message_id).where(col(Source.passage_id).in_(replies)))
    words = replace(words, sources={*words.sources, *repeated})
    posts = errand.entries[0].details["posts"]
    if held := dispatch.hold_for(session, question.sender, words, posts=posts):
        question.answer_id = held.id
        if not question.awaited:
            dispatch.deliver_answer(session, question, held)
