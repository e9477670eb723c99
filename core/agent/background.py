"""Schedule background work, and give it a room's messages in pieces that fit its model."""

from collections.abc import Sequence

from sqlmodel import Session

from denizen.core.agent.orders import gives_orders
from denizen.core.agent.state import TurnState, load_turn
from denizen.core.agent.transcript import Transcript
from denizen.core.bot import Bot
from denizen.core.memory import history, people, unlearned
from denizen.core.memory.wording import content_words
from denizen.core.models import tokens
from denizen.core.store import queue
from denizen.core.store.tables import Conversation, Entry, Job
from denizen.core.work import guards


def schedule(
    session: Session, turn: TurnState, conversation: Conversation, summarize_through: int | None
) -> None:
    """Queue the summary and the learning that a reply calls for, in the reply's own transaction."""
    bot = turn.bot
    if summarize_through is not None:
        job = queue.recurring("fold", bot.name, conversation.id, turn.job.via)
        job.payload = {"through": summarize_through}
        queue.ensure(session, job)
    if not turn.message.trigger:  # else nobody spoke, so there is nobody to learn about
        stored = turn.progress.stored
        unlearned.add(session, bot.settings.sleep, conversation, stored, turn.job.via)


def load(session: Session, bot: Bot, job: Job, entries: Sequence[Entry]) -> TurnState:
    """Load a background turn that reads these entries, with the audience of the last of them."""
    conversation = session.get_one(Conversation, job.conversation_id)
    last = next((entry for entry in reversed(entries) if entry.author != "self"), entries[-1])
    turn = load_turn(session, bot, job, history.message_of(last, conversation), sleeping=True)
    turn.mark_read(list(entries))
    charge_to_speakers(turn, entries)
    return turn


def charge_to_speakers(turn: TurnState, entries: Sequence[Entry]) -> None:
    """Count a turn's calls against the authors of these messages, by how much each wrote."""
    caused = turn.progress.caused_by
    for entry in entries:
        if entry.account and entry.author != "self" and unlearned.PAST not in entry.details:
            caused[entry.account] = caused.get(entry.account, 0) + len(entry.text or "")


def spans(entries: Sequence[Entry], budget: int) -> list[list[Entry]]:
    """Cut a stretch of messages into pieces whose transcripts each fit the budget."""
    pieces: list[list[Entry]] = []
    room = 0
    for entry in entries:
        size = _size(entry, budget // 2)
        if size > room:
            pieces.append([])
            room = budget
        pieces[-1].append(entry)
        room -= size
    return pieces


def retellable(session: Session, bot: Bot, messages: Sequence[Entry]) -> list[Entry]:
    """Return those of people's stored messages that the bot may retell.

    That leaves out whoever has since been blocked or opted out, words that were disputed, and
    orders to the bot.
    """
    said = [entry for entry in messages if entry.author not in ("self", "event")]
    said = [entry for entry in said if not gives_orders(entry, bot.name)]
    accounts = {entry.account or "" for entry in said}
    heard = {account for account in accounts if guards.hears(bot, account)}
    heard -= people.opted_out(session, bot.name, heard)
    return [
        e for e in said if (e.account or "") in heard and unlearned.NEVER_AGAIN not in e.details
    ]


def by_substance(entries: Sequence[Entry]) -> list[Entry]:
    """Return people's messages with staff's first, and then those with the most in them."""

    def weight(entry: Entry) -> tuple[bool, int]:
        return bool(entry.details.get("staff")), len(set(content_words(entry.text or "")))

    return sorted((entry for entry in entries if entry.author != "self"), key=weight, reverse=True)


def most_telling(entries: Sequence[Entry], most: int) -> list[Entry]:
    """Return what staff said, and the messages with the most in them, in their order."""
    chosen = {entry.id for entry in by_substance(entries)[:most]}
    return [entry for entry in entries if entry.id in chosen]


def _size(entry: Entry, most: int) -> int:
    return tokens.count(Transcript("", numbered=True).render([entry], most))
