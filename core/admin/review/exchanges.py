"""Gather a message, its reply and its signals into one item for review."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from pydantic import BaseModel, Field
from sqlmodel import Session, col, select

from denizen.core.admin import NotFound, reading
from denizen.core.admin.explain import turns
from denizen.core.audience import Reader, scope_of
from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.memory import history, people
from denizen.core.store import queue, signals
from denizen.core.store.signals import Signal
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Conversation, Entry, Job, Turn

PARKED = "parked"
REASONS = {
    signals.CORRECTED: "Staff corrected the reply.",
    signals.DISLIKED: "Someone gave the reply a thumbs-down.",
    PARKED: "The model gave no answer, and the message is parked.",
    signals.UNANSWERED: "The bot said that it did not know.",
    signals.SILENT: "The bot was asked, and said nothing.",
    signals.PASSED_OVER: "The bot passed the question over, and nobody else took it up.",
    signals.OUTDATED: "The prompt held something that has since been corrected.",
}
"""Why an item needs the operator's eye, the weightiest first."""
NO_ANSWER = (PARKED, signals.UNANSWERED, signals.SILENT, signals.PASSED_OVER)


class Remark(BaseModel):
    name: str
    account: str | None
    text: str


class Item(BaseModel):
    id: str
    """`turn:NUMBER`, or the message's id if it got no turn."""
    reason: str | None
    reasons: list[str]
    question: str
    reply: str | None = None
    turn: int | None = None
    message: str
    time: datetime
    account: str | None
    name: str
    audience: str
    room: str | None
    link: str | None
    likes: int = 0
    dislikes: int = 0
    remarks: list[Remark] = []
    """What staff said in correcting it."""
    answer: str | None = None
    """The right answer, once the operator has given it."""
    handled: bool = False
    handled_at: datetime | None = Field(default=None, exclude=True)
    entry_id: int | None = Field(default=None, exclude=True)
    job_id: int | None = Field(default=None, exclude=True)
    """Only a message that still waits, or is parked, has this."""


def find(session: Session, bot: Bot, reader: Reader, reference: str) -> Item:
    """Find an item by a message's id, a post's id or link, or `turn:NUMBER`."""
    try:
        turn = turns.find(session, bot.name, reference)
        found, job = of_turns(session, bot, reader, [turn.id]), queue.get(session, turn.job_id)
    except NotFound:
        found, job = [], turns.find_job(session, bot.name, reference)
        platform, ref = turns.message_key(job)
        if entry := history.find(session, bot.name, platform, ref):
            found = of_messages(session, bot, reader, [entry.id])
    if job.state != "done" and job.kind == "reply":
        found = of_jobs(session, bot, reader, [job]) or found
    if not found:
        raise NotFound(f"'{reference}' has no message on record: it was erased, or was never kept")
    return found[0]


def of_turns(session: Session, bot: Bot, reader: Reader, turn_ids: Collection[int]) -> list[Item]:
    """Return an item for each of these turns whose message is on record."""
    asked = [one for one in _in_turns(session, bot, reader, turn_ids) if one.author != "self"]
    return of_messages(session, bot, reader, {one.turn_id: one.id for one in asked}.values())


def of_messages(session: Session, bot: Bot, reader: Reader, ids: Collection[int]) -> list[Item]:
    """Return an item for each of these entries that the reader may read."""
    asked = history.readable(session, reader, list(ids))
    turn_ids = {one.turn_id for one in asked if one.turn_id}
    said: dict[int | None, list[Entry]] = defaultdict(list)
    for entry in _in_turns(session, bot, reader, turn_ids):
        said[entry.turn_id].append(entry)
    given: dict[int | None, list[Signal]] = defaultdict(list)
    query = select(Signal).where(one_of(Signal.message_id, ids)).order_by(col(Signal.id))
    for signal in session.exec(query):
        given[signal.message_id].append(signal)
    cited = {one.source_id for some in given.values() for one in some if one.source_id}
    sources = {entry.id: entry for entry in history.readable(session, reader, cited)}
    return [
        _item(session, one, said[one.turn_id] or [one], given[one.id], sources) for one in asked
    ]


def of_jobs(session: Session, bot: Bot, reader: Reader, jobs: Iterable[Job]) -> list[Item]:
    """Return an item for each of these unanswered messages, unless its author opted out."""
    found = []
    for job in jobs:
        message = Message.model_validate(job.payload)
        remembered = people.find(session, bot.name, message.account).remember
        if remembered and reader.may_read(scope_of(message)):
            entry = history.as_entry(session.get_one(Conversation, job.conversation_id), message)
            query = select(Signal).where(Signal.job_id == job.id).order_by(col(Signal.id))
            given = session.exec(query).all()
            cited = history.readable(session, reader, [x.source_id for x in given if x.source_id])
            parked = [Signal(bot=bot.name, kind=PARKED)] * (job.state == "parked")
            item = _item(session, entry, [entry], [*parked, *given], {x.id: x for x in cited})
            found.append(item.model_copy(update={"job_id": job.id}))
    return found


def job_of(session: Session, bot: Bot, item: Item) -> Job:
    """Return the job by which an item's message came in."""
    if item.job_id:
        return queue.get(session, item.job_id)
    if item.turn:
        return queue.get(session, session.get_one(Turn, item.turn).job_id)
    return turns.find_job(session, bot.name, item.message)


def message_of(session: Session, bot: Bot, reader: Reader, item: Item) -> Message:
    """Return an item's question as a message that is addressed to the bot."""
    if item.job_id:
        message = Message.model_validate(queue.get(session, item.job_id).payload)
    else:
        (entry,) = history.readable(session, reader, [item.entry_id or 0])
        message = history.message_of(entry, session.get_one(Conversation, entry.conversation_id))
    return message.model_copy(update={"text": item.question, "addressed": True, "attachments": ()})


def _in_turns(session: Session, bot: Bot, reader: Reader, ids: Collection[int]) -> Sequence[Entry]:
    theirs = select(Entry.id).where(one_of(Entry.turn_id, ids))
    query = reading.entries_among(bot, reader, theirs).where(Entry.kind == "message")
    return session.exec(query.order_by(col(Entry.id))).all()


def _item(
    session: Session,
    asked: Entry,
    said: Sequence[Entry],
    given: Sequence[Signal],
    sources: dict[int, Entry],
) -> Item:
    def of_kind(kind: str) -> list[Signal]:
        return [signal for signal in given if signal.kind == kind]

    def cited(kind: str) -> list[Entry]:
        return [sources[one.source_id] for one in of_kind(kind) if one.source_id in sources]

    reply = next((entry.text for entry in said if entry.author == "self"), None)
    reasons = [kind for kind in REASONS if of_kind(kind)]
    if reply and signals.PASSED_OVER in reasons:  # an edit added a mention, and it was answered
        reasons.remove(signals.PASSED_OVER)
    settling = [signal for signal in given if signal.kind in (*REASONS, signals.HANDLED)]
    conversation = session.get_one(Conversation, asked.conversation_id)
    return Item(
        id=f"turn:{asked.turn_id}" if asked.turn_id else asked.ref,
        reason=next(iter(reasons), None),
        reasons=reasons,
        question="\n".join(entry.text or "" for entry in said if entry.author != "self"),
        reply=reply,
        turn=asked.turn_id,
        message=asked.ref,
        time=asked.time,
        account=asked.account,
        name=asked.name,
        audience=asked.scope,
        room=conversation.room_name or conversation.room,
        link=asked.details.get("link"),
        likes=len({signal.account for signal in of_kind(signals.LIKED)}),
        dislikes=len({signal.account for signal in of_kind(signals.DISLIKED)}),
        remarks=[
            Remark(name=one.name, account=one.account, text=one.text or "")
            for one in cited(signals.CORRECTED)
        ],
        answer=next((passage.text for passage in cited(signals.ANSWERED)), None),
        handled=bool(settling) and settling[-1].kind == signals.HANDLED,
        handled_at=max((signal.time for signal in of_kind(signals.HANDLED)), default=None),
        entry_id=asked.id,
    )
