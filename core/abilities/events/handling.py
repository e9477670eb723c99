"""Run an event's turn: find its place, make it a message, and answer that like any other."""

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
from denizen.core.audience import audience_of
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
class _Run:
    """An event, with all that its turn needs."""

    event: Event
    source: Message
    to: Destination | Literal["source", "back"] | None = None
    prompt: str = ""
    entry: Entry | None = None
    schedule: Schedule | None = None
    collected: list[tuple[Event, Entry]] = field(default_factory=list)
    more: bool = False
    """Events are waiting that did not fit."""

    @property
    def entries(self) -> list[Entry]:
        return [self.entry] if self.entry else [entry for _, entry in self.collected]


async def handle(bot: Bot, job: Job) -> None:
    run = await bot.db.read(_prepare, bot, job)
    if isinstance(run, str):
        return await bot.db.write(queue.finish, job.id, run)
    where = await destinations.arrange(bot, job.via, run.source, run.to)
    if not await bot.db.write(_join_conversation, bot, job, run, where):
        return
    await bot.ready_model(job)
    turn = await bot.db.read(_load, bot, job, run, where)
    if turn is None:
        return await bot.db.write(queue.finish, job.id, "nothing was waiting")
    text = await replying.compose(turn)
    if run.event.kind == "reminder" and not text:  # they asked for it, whatever the model thinks
        text = f"Reminder: {inert(run.entries[0].text or '', 500)}"
    turn.progress.on_commit.append(partial(_conclude, turn, run, where, text))
    await bot.db.write(replying.commit, turn, text)


def _prepare(session: Session, bot: Bot, job: Job) -> _Run | str:
    """Gather what an event's turn needs, or return the reason why there is nothing to do."""
    event = session.exec(select(Event).where(Event.job_id == job.id)).one()
    if event.kind == "schedule":
        schedule = next((one for one in bot.settings.schedules if one.name == event.name), None)
        if schedule is None or (schedule.each_person and not job.account):
            return "its schedule is gone"
        source = pending.new_envelope(
            audience="public", room=schedule.name, timezone=schedule.timezone
        )
        if schedule.each_person and job.account:
            source = pending.envelope_for(job.account, timezone=schedule.timezone)
        return _Run(event, source, schedule.to, schedule.prompt, schedule=schedule)
    stored = session.get_one(Entry, event.entry_id)
    if stored.text is None:
        return "erased"
    run = _Run(event, pending.envelope_of(stored), entry=stored)
    if run.source.person and not guards.is_heard(bot, run.source):
        return "its person is not heard"
    if event.kind == "event":
        accepted = next((one for one in bot.settings.accepts if one.event == event.name), None)
        if accepted is None:
            raise Refused(f"{bot.name} no longer accepts '{event.name}'")
        try:
            schemas.checked(schemas.parse(stored.text), [accepted.json_schema])
        except schemas.Invalid:
            raise Refused(f"this '{event.name}' does not fit the schema that is now set") from None
        return replace(run, to=accepted.to, prompt=accepted.prompt)
    posts = event.kind == "reminder" or (event.kind == "answer" and stored.details["posts"])
    return replace(run, to="back" if posts else None)


def _join_conversation(session: Session, bot: Bot, job: Job, run: _Run, where: Placement) -> bool:
    """Put the job in its conversation's lane. Return False if it must now wait there."""
    envelope, current = where.envelope, session.get_one(Job, job.id)
    if envelope.person:
        people.meet(session, bot.name, pending.envelope_for(envelope.person))
    if run.entry:
        reader = bot.reader(envelope, people.find(session, bot.name, envelope.account))
        readable = history.readable(session, reader, [run.entry.id])
        if not readable and session.get_one(Entry, run.entry.id).text is not None:
            raise Refused("this came from a narrower audience than the place that it would go to")
    conversation = conversation_for(
        session, bot.name, envelope, single=bot.settings.thread == "single", aside=not where.surface
    )
    current.conversation_id = job.conversation_id = conversation.id
    if job.kind != queue.ASK:  # its asker may be holding that very lane
        current.lane = f"turn:{conversation.id}"
    return current.lane == job.lane


def _load(session: Session, bot: Bot, job: Job, run: _Run, where: Placement) -> TurnState | None:
    event, envelope, schedule = run.event, where.envelope, run.schedule
    if schedule and schedule.collects:
        window = bot.room(envelope).model_for(job).window
        _collect(session, bot, run, schedule, envelope, window)
        if not run.collected and schedule.when_empty == "skip":
            return None
    told = run.entries[-1].details[pending.ENVELOPE_KEY] if schedule and run.collected else {}
    if not envelope.name and told and pending.new_envelope(**told).account == envelope.account:
        envelope = envelope.model_copy(update={"name": told["name"]})
    trigger = Trigger(
        kind=event.kind,
        name=event.name,
        sender=event.sender,
        depth=event.depth,
        origin=event.origin or job.id,
        posts=where.surface is not None,
        entries=tuple(entry.id for entry in run.entries),
    )
    fields = {"id": f"event-{event.id}", "text": _text(run), "trigger": trigger}
    time = run.entry.time if run.entry and event.kind != "reminder" else now()
    message = envelope.model_copy(update={**fields, "time": time})
    turn = replying.load(session, bot, [Waiting(job, message)], [])
    turn = replace(turn, surface=where.surface or turn.surface)
    turn.mark_read(run.entries)
    turn.progress.conditions.append(partial(_is_as_loaded, run))
    return turn


def _collect(
    session: Session, bot: Bot, run: _Run, schedule: Schedule, envelope: Message, window: int
) -> None:
    person = people.find(session, bot.name, envelope.account)
    if schedule.each_person:  # it takes only their own, and may know them by id alone
        known = [people.find(session, name, envelope.account) for name in list(bot.peers)]
        person = replace(person, communities=frozenset().union(*(x.communities for x in known)))
    reader = bot.reader(envelope, person)
    room = int(window * _COLLECTED_SHARE)
    for event, entry in schedules.waiting(session, bot, schedule, reader, envelope.person):
        room -= tokens.count(escape(_listed(event, entry))) + 1
        if run.collected and (room < 0 or len(run.collected) == schedules.MOST_AT_ONCE):
            run.more = True
            break
        run.collected.append((event, entry))


def _text(run: _Run) -> str:
    if run.entry:
        return "\n\n".join(filter(None, [run.prompt, run.entry.text]))
    if not (run.schedule and run.schedule.collects):
        return run.prompt
    listed = [_listed(event, entry) for event, entry in run.collected] or ["(none)"]
    rest = ["More are waiting, and get a turn of their own."] if run.more else []
    return "\n".join([run.prompt, "", "Events since the last run:", *listed, *rest])


def _listed(event: Event, entry: Entry) -> str:
    """Write an event on one line. JSON has no line breaks, so one cannot pass for two."""
    name = " ".join(entry.details[pending.ENVELOPE_KEY]["name"].split())[:60]
    return f"- {minute(entry.time)} UTC, {event.name}{f' of {name}' * bool(name)}: {entry.text}"


def _is_as_loaded(run: _Run, session: Session) -> bool:
    """Tell whether the events are still uncollected, and none of their rooms has narrowed."""
    events = (session.get_one(Event, event.id) for event, _ in run.collected)
    return all(event.collected_by is None for event in events) and all(
        session.get_one(Entry, entry.id).scope == entry.scope for entry in run.entries
    )


def _conclude(
    turn: TurnState, run: _Run, where: Placement, text: str, session: Session, row: Turn
) -> None:
    bot, message = turn.bot, turn.message
    if said := history.find(session, bot.name, message.platform, message.id):
        session.add_all(Source(message_id=e.id, passage_id=said.id) for e in run.entries)
    for event, _ in run.collected:
        session.get_one(Event, event.id).collected_by = row.id
        causes.append(session, bot.name, "collected", cause=event.line_id)
    if run.more:
        schedules.continue_run(session, run.event, turn.job.account)
    if text and run.event.kind == "question":
        _answer(session, turn, run, text, row)
    if text and where.surface:
        # What goes back to a shared room is for the person with whom it began.
        is_for_them = run.to in ("back", "source") and audience_of(message) != "private"
        outbox.stage_post(
            *(session, bot, turn.job, message.platform, message.route, text, row.id),
            mention=message.user if is_for_them and message.person else None,
            files=list(turn.progress.files.values()),
        )


def _answer(session: Session, turn: TurnState, run: _Run, text: str, row: Turn) -> None:
    """Give an answer to the turn that waits for it, or else start a turn with it."""
    question = session.get_one(Event, run.event.id)  # the asker may have given up meanwhile
    content = pending.from_turn(session, turn, text)
    replies = select(Entry.id).where(Entry.turn_id == row.id, Entry.author == "self")
    repeated = session.exec(select(Source.message_id).where(col(Source.passage_id).in_(replies)))
    content = replace(content, sources={*content.sources, *repeated})
    posts = run.entries[0].details["posts"]
    if stored := dispatch.store_for(session, question.sender, content, posts=posts):
        question.answer_id = stored.id
        if not question.awaited:
            dispatch.deliver_answer(session, question, stored)
