"""An overheard message is remembered, and a cheap model decides whether it deserves a turn."""

import logging
import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlmodel import Session, col, select

from denizen.core.agent import output
from denizen.core.agent.markup import element, escape, one_line, prompt_text
from denizen.core.agent.prompt import chat
from denizen.core.agent.transcript import Transcript
from denizen.core.audience import may_leave_its_room
from denizen.core.base.errors import OperatorError, TryLater
from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.memory import history, people
from denizen.core.models import tokens
from denizen.core.models.client import Request
from denizen.core.store import queue, state
from denizen.core.store.tables import Conversation, Entry, Job, now
from denizen.core.work import budget, guards, retries, waiting
from denizen.core.work.guards import Objection
from denizen.core.work.waiting import Waiting

log = logging.getLogger(__name__)

GATE_DOWN_UNTIL = "gate-down-until"
_TOO_LATE = timedelta(minutes=10)
_REST = timedelta(minutes=1)
_EARLIER = 6
_GATE_FAILED = Objection("gate-failed")
_CHARACTERS = 4000


async def listen(bot: Bot, job: Job) -> None:
    """Ask the gate about a message. With a yes its job becomes a reply's, so it is asked once."""
    batch = await bot.db.read(waiting.batch, bot, job)
    why = None
    if not any(one.message.addressed for one in batch):
        shown = await bot.db.read(_to_judge, bot, batch)
        why = (
            shown
            if isinstance(shown, Objection)
            else await _gate(bot, job, batch[0].message, *shown)
        )
    await bot.db.write(_settle, bot, batch, why)


def stands_down(session: Session, bot: Bot, job: Job, message: Message) -> Objection | None:
    """Return why it is too late to speak unasked: time has passed, or staff have taken over."""
    if message.addressed or not message.overheard:
        return None
    if bot.surfaces[job.via].mode == "live" and now() - message.time > _TOO_LATE:
        return Objection("late")
    later = [one.message for one in waiting.behind(session, job)]
    if any(other.staff and not other.addressed for other in later):
        return Objection("staff")
    # In a channel staff come and go, so there the gate judges by the last few messages.
    by_staff = select(Entry.id).where(
        Entry.conversation_id == job.conversation_id,
        col(Entry.details)["staff"].as_boolean(),
        col(Entry.turn_id).is_(None),  # to call the bot in is not to take over
    )
    is_theirs = message.thread is not None and session.exec(by_staff.limit(1)).first()
    return guards.TAKEN_OVER if is_theirs else None


def _to_judge(
    session: Session, bot: Bot, batch: Sequence[Waiting]
) -> tuple[list[Entry], list[Entry]] | Objection:
    """Return the messages before and the new ones, or why the answer is no without asking."""
    job, message = batch[0].job, waiting.as_one(batch)
    person = people.find(session, bot.name, message.account)
    down_until = state.load(session, bot.name, GATE_DOWN_UNTIL)
    if not (person.remember and message.text.strip()):
        return Objection("not-judged")
    if down_until and now() < datetime.fromisoformat(down_until):
        return _GATE_FAILED
    if why := stands_down(session, bot, job, message):
        return why
    if why := guards.objection(session, bot, job, message):
        return Objection(why.topic)  # nobody is told, since nobody asked the bot
    conversation = session.get_one(Conversation, job.conversation_id)
    reader = bot.reader(message, person)
    earlier = history.between(session, conversation.id, reader, 0, newest=_EARLIER)
    return earlier, [history.as_entry(conversation, message)]


async def _gate(
    bot: Bot, job: Job, message: Message, earlier: list[Entry], new: list[Entry]
) -> Objection | None:
    """Ask the gate whether to speak, and return why not. Any failure is a no, as nobody waits."""
    try:
        model = await bot.ready_model(job)
        request = _request(bot, message, earlier, new, model.window)
        async with budget.spending(bot, job, model, request) as paid:
            answer = await model.ask(request)
            await paid(answer)
    except retries.EXPECTED as error:
        reason = retries.reason_for(error)
        log.warning("%s is not speaking unasked, as its gate failed: %s", bot.name, reason)
        if isinstance(error, TryLater | OperatorError):  # the next would fail too
            await bot.db.write(state.save, bot.name, GATE_DOWN_UNTIL, (now() + _REST).isoformat())
        return _GATE_FAILED
    said = output.without_reasoning(answer.message["content"] or "")
    return None if re.match(r"\W*yes\b", said, re.IGNORECASE) else Objection("gate")


def _request(
    bot: Bot, message: Message, earlier: list[Entry], new: list[Entry], window: int
) -> Request:
    transcript = Transcript(bot.name)
    settings, rule = bot.settings, bot.settings.listening.instructions
    if settings.alerts and may_leave_its_room(message):
        rule += f" It must also step in, to alert the team, in this case: {settings.alerts.when}"
    persona = tokens.clip(one_line(settings.persona), 150)
    system = prompt_text("gate").format(name=bot.name, persona=persona, instructions=rule)
    before = element("earlier", transcript.render(earlier, min(120, window // 20)))
    said = [
        element(
            "message",
            tokens.clip(escape((e.text or "")[:_CHARACTERS]), min(600, window // 5)),
            from_=transcript.speaker(e),
        )
        for e in new
    ]
    asked = "\n".join([before, *said, f"Should {bot.name} step in?"])
    return Request([chat("system", system), chat("user", asked)], quick=True)


def _settle(session: Session, bot: Bot, batch: Sequence[Waiting], why: Objection | None) -> None:
    first = batch[0]
    if not all(queue.is_unchanged(session, one.job) for one in batch):
        return  # one was edited or deleted, so the rest are judged again
    if why:
        for one in batch:
            guards.decline(session, bot, one.job, one.message, why)
        return
    job = session.get_one(Job, first.job.id)
    job.kind = "reply"
    if people.find(session, bot.name, first.message.account).remember:  # even if its turn is parked
        history.record(session, session.get_one(Conversation, job.conversation_id), first.message)
