"""When background work falls due, and how it is shown a stretch of conversation."""

from collections.abc import Sequence
from datetime import UTC, timedelta, tzinfo

from sqlmodel import Session

from denizen.core.agent.markup import element, escape, speaker
from denizen.core.agent.state import TurnState
from denizen.core.bot import Bot
from denizen.core.models import tokens
from denizen.core.store import queue
from denizen.core.store.tables import Conversation, Entry


def schedule(
    session: Session, turn: TurnState, conversation: Conversation, summarize_through: int | None
) -> None:
    """Runs in the reply's own transaction, so that a crash cannot lose the work."""
    bot, sleep = turn.bot, turn.bot.settings.sleep
    if summarize_through is not None:
        job = queue.recurring("fold", bot.name, conversation.id, turn.job.via)
        job.payload = {"through": summarize_through}
        queue.ensure(session, job)
    if not sleep.enabled:
        conversation.learned_through = conversation.length
        return
    if turn.message.trigger:  # nobody spoke, so there is nobody to learn about
        return
    conversation.unlearned_turns += 1
    job = queue.recurring("sleep", bot.name, conversation.id, turn.job.via)
    job.payload = turn.message.model_dump(
        mode="json", include={"id", "platform", "community", "room", "thread", "audience"}
    )
    if conversation.unlearned_turns < sleep.every:
        job.due += quiet_time(bot)
    queue.ensure(session, job)


def quiet_time(bot: Bot) -> timedelta:
    return timedelta(minutes=bot.settings.sleep.quiet_minutes)


def transcript_line(entry: Entry, budget: int, zone: tzinfo = UTC) -> str:
    text = tokens.clip(escape(entry.text or ""), budget)
    time = f"{entry.time.astimezone(zone):%a %Y-%m-%d %H:%M}"
    return element("message", text, from_=speaker(entry), time=time)


def spans(entries: Sequence[Entry], budget: int) -> list[list[Entry]]:
    """Cut a stretch of messages into pieces whose transcripts each fit."""
    pieces: list[list[Entry]] = []
    room = 0
    for entry in entries:
        size = tokens.count(transcript_line(entry, budget // 2)) + 1
        if size > room:
            pieces.append([])
            room = budget
        pieces[-1].append(entry)
        room -= size
    return pieces
