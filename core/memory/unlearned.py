"""Keep track of the messages that wait to be learned, and of when each room's pass is due."""

import hashlib
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlmodel import Session, col, select

from denizen.config.bot import SleepSettings
from denizen.core.audience import WAS_SAID, Reader
from denizen.core.base.via import ANY_SURFACE, Via
from denizen.core.memory import lineage, pacing, sources
from denizen.core.store import queue
from denizen.core.store.tables import UNLEARNED, Conversation, Entry, Job, now

AGAIN = "relearn"
"""The detail of a message whose note was erased for another message's sake."""
NEVER_AGAIN = "settled"
"""The detail of a message whose note someone erased or narrowed on purpose."""
PAST = "past"
"""The detail of an imported message that the operator asked to have learned, at nobody's cost."""
# Overheard talk is learned by the stretch, or a slow channel would cost a call for each line.
_LONGEST_WAIT = timedelta(hours=6)


def room_key(conversation: Conversation) -> str:
    """Return the key that all conversations of one room share, while its readers stay the same."""
    place = repr((conversation.platform, conversation.room, conversation.scope))
    return hashlib.sha256(place.encode()).hexdigest()[:20]


def in_room(conversation: Conversation) -> list[Any]:
    """Return the conditions that select the conversations with this one's `room_key`."""
    return [
        Conversation.bot == conversation.bot,
        Conversation.platform == conversation.platform,
        Conversation.room == conversation.room,
        Conversation.scope == conversation.scope,
    ]


def add(
    session: Session,
    settings: SleepSettings,
    conversation: Conversation,
    entries: Sequence[Entry],
    via: Via,
) -> None:
    """Have these new messages learned, when enough have gathered or their room has gone quiet."""
    if not (settings.enabled and entries):
        return
    for entry in entries:
        entry.unlearned = True
    job = _job(conversation, via)
    found = queue.find(session, job.bot, job.key)
    waiting = found if found and found.state == "waiting" else None
    job.payload = _tally(entries, waiting.payload if waiting else {})
    job.due += wait_for(job.payload, settings)
    if waiting and (waiting.payload.get("urgent") or not any(map(_is_prompt, entries))):
        job.due = min(job.due, waiting.due)
    queue.ensure(session, job)


def add_now(session: Session, entries: Sequence[Entry]) -> None:
    """Have these stored messages learned at once."""
    for entry in entries:
        entry.unlearned = True
    for job in _jobs_for(session, entries):
        job.payload = {"urgent": True}
        queue.ensure(session, job)


def add_again(session: Session, entries: Sequence[Entry]) -> None:
    """Have these messages learned again, because a note of theirs went for another's sake."""
    entries = [entry for entry in entries if NEVER_AGAIN not in entry.details]
    for entry in entries:
        entry.unlearned, entry.details = True, {**entry.details, AGAIN: True}
    for job in _jobs_for(session, entries):
        _queue_paced(session, job)


def pace(session: Session, changed: Sequence[Entry]) -> None:
    """Hold back a pass that may be reading these messages, as each change makes it start over."""
    for job in _jobs_for(session, [entry for entry in changed if entry.unlearned]):
        found = queue.find(session, job.bot, job.key)
        if found and found.state == "waiting" and found.due <= now():
            _queue_paced(session, job)


def never_again(session: Session, notes: Sequence[lineage.Note]) -> None:
    """Keep the messages that these learned notes cite from being learned a second time."""
    for note in filter(lineage.is_learned, notes):
        cited = sources.cited_by(session, type(note), [note.id])
        for entry in lineage.rows(session, Entry, Entry.id, cited):
            if entry.kind == "message" and entry.text is not None:
                entry.unlearned = entry.unlearned and AGAIN not in entry.details
                entry.details = {**entry.details, NEVER_AGAIN: True}


def oldest(session: Session, conversation: Conversation, reader: Reader, most: int) -> list[Entry]:
    """Return the first messages that wait in a conversation's room."""
    query = select(Entry).join(Conversation).where(Entry.bot == conversation.bot, UNLEARNED)
    query = query.where(*in_room(conversation), reader.entries(), col(Entry.text).is_not(None))
    query = query.where(WAS_SAID)
    return list(session.exec(query.order_by(col(Entry.id) + 0).limit(most)))


def any_before(session: Session, conversation: Conversation, time: datetime) -> bool:
    """Tell whether anything that people said in a room before a time has yet to be learned."""
    query = select(Entry.time).join(Conversation).where(Entry.bot == conversation.bot, UNLEARNED)
    query = query.where(*in_room(conversation), Entry.author != "self")
    # Compared here, or the database would go through the room's whole past by its index of times.
    return any(said < time for said in session.exec(query))


def reschedule(session: Session, settings: SleepSettings, job_id: int, left: list[Entry]) -> None:
    """End a pass's job, or set it for the messages that are `left`."""
    job = session.get_one(Job, job_id)
    if not left:
        return queue.finish(session, job_id)
    queue.release(job)
    job.payload = _tally(left, {"urgent": job.payload.get("urgent")})
    job.due += wait_for(job.payload, settings)


def wait_for(tally: dict[str, Any], settings: SleepSettings) -> timedelta:
    """Return how long a room's pass can wait, given how much has gathered there."""
    if tally["urgent"] or tally["turns"] >= settings.every or tally["lines"] >= settings.stretch:
        return timedelta(0)
    quiet = timedelta(minutes=settings.quiet_minutes)
    return quiet if tally["prompt"] else max(quiet, _LONGEST_WAIT)


def _tally(entries: Sequence[Entry], before: dict[str, Any]) -> dict[str, Any]:
    said = [entry for entry in entries if entry.author != "self"]
    return {
        "turns": before.get("turns", 0) + len({entry.turn_id for entry in said if entry.turn_id}),
        "lines": before.get("lines", 0) + len(said),
        "prompt": bool(before.get("prompt")) or any(map(_is_prompt, said)),
        "urgent": bool(before.get("urgent")),
    }


def _is_prompt(entry: Entry) -> bool:
    """Tell whether a message was said to the bot or by staff, and so is learned soon."""
    return entry.turn_id is not None or bool(entry.details.get("staff"))


def _jobs_for(session: Session, entries: Sequence[Entry]) -> list[Job]:
    """Return a new job for each room that these messages are in."""
    keys = sorted({entry.conversation_id for entry in entries if entry.conversation_id})
    jobs = (_job(session.get_one(Conversation, key), ANY_SURFACE) for key in keys)
    return list({(job.bot, job.key): job for job in jobs}.values())


def _queue_paced(session: Session, job: Job) -> None:
    job.due = pacing.next_start(session, job)
    job.payload = {"urgent": job.due <= now(), "prompt": True}
    queue.ensure(session, job)


def _job(conversation: Conversation, via: Via) -> Job:
    job = queue.recurring("sleep", conversation.bot, conversation.id, via, room_key(conversation))
    job.due = now()
    return job
