"""Which of the messages that wait in a conversation are taken up together."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import Session, col

from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.store.prepared import Rows, given
from denizen.core.store.tables import Job
from denizen.core.store.tool_calls import CLIENT

MOST_TOGETHER = 20
_BEHIND = Rows(
    Job,
    Job.state == "waiting",
    Job.lane == given("lane"),
    Job.via == given("via"),
    Job.id > given("id"),
    col(Job.kind).in_(["reply", "listen", "context"]),
    order=Job.id,
    most=200,
)


@dataclass(frozen=True)
class Waiting:
    job: Job
    message: Message

    @classmethod
    def of(cls, job: Job) -> "Waiting":
        return cls(job, Message.model_validate(job.payload))


def behind(session: Session, job: Job) -> list[Waiting]:
    """Return the waiting messages that came into this job's conversation after it."""
    return list(map(Waiting.of, _BEHIND.all(session, lane=job.lane, via=job.via, id=job.id)))


def batch(session: Session, bot: Bot, job: Job) -> list[Waiting]:
    """Return the messages that share this job's turn: its own, and its author's later ones.

    In `simulate`, each line gets its own reply.
    """
    taken, surface = [Waiting.of(job)], bot.surfaces.get(job.via)
    if not bot.settings.batching or surface is None or surface.mode != "live":
        return taken
    first, unbroken = taken[0].message, True
    room = bot.settings.limits.message_characters - len(first.text)
    for later in behind(session, job):
        if later.job.kind == "context" and not later.message.overheard:
            break  # what follows it may need it in the history
        # After someone else has spoken, what is not said to the bot may be said to them.
        if _seat(later.message) != _seat(first) or not (unbroken or later.message.addressed):
            unbroken = False
            continue
        room -= len(later.message.text)
        if room < 0 or len(taken) == MOST_TOGETHER:
            break
        taken.append(later)
    return taken


def as_one(messages: Sequence[Waiting]) -> Message:
    """Join the messages' words into the last one that was said to the bot, which is answered."""
    said = [waiting.message for waiting in messages]
    last = next((message for message in reversed(said) if message.addressed), said[-1])
    whole = {
        "text": "\n".join(message.full_text for message in said),
        "attachments": (),
        "refers_to": tuple(dict.fromkeys(ref for message in said for ref in message.refers_to)),
    }
    return last.model_copy(update=whole)


def _seat(message: Message) -> tuple[str | None, ...]:
    """Return what messages must share to get one answer. `thread: single` mixes many rooms."""
    alone = message.id if CLIENT in message.route else None  # its turn may pause for its caller
    return message.account, message.room, message.thread, message.audience, alone
