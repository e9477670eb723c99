"""What every kind of turn does in the transaction that makes it take effect."""

from collections.abc import Sequence

from sqlmodel import Session

from denizen.core.agent import recording, sources
from denizen.core.agent.state import TurnState
from denizen.core.audience import write_scope
from denizen.core.memory import archive, history, people
from denizen.core.memory.sources import Author
from denizen.core.store import prepared, queue
from denizen.core.store.tables import Conversation, Entry, Source, Turn

_LIGHT_CHARACTERS = 20_000


def is_light(turn: TurnState, reply: str) -> bool:
    """Tell whether a turn's commit is sure to be short enough for the event loop."""
    does_more = turn.summaries or turn.draft.edits or turn.draft.passages or turn.progress.on_commit
    texts = [turn.message.text, reply, *(entry.text or "" for entry in turn.progress.read.values())]
    return not does_more and sum(map(len, texts)) < _LIGHT_CHARACTERS


def may_commit(session: Session, turn: TurnState) -> bool:
    """Tell whether a turn may take effect: it is not done already, and need not run again."""
    person = people.find(session, turn.bot.name, turn.message.account)
    same_person = (person.remember, person.accounts) == (
        turn.person.remember,
        turn.person.accounts,
    )
    jobs = [waiting.job for waiting in turn.batch] or [turn.job]
    return (
        same_person
        and all(queue.is_unchanged(session, job) for job in jobs)
        and all(holds(session) for holds in turn.progress.conditions)
        and not turn.is_stale(session)
    )


def record_said(session: Session, turn: TurnState, row: Turn) -> list[Entry]:
    """Store each message that a turn answers as its own entry, to be edited or erased alone."""
    conversation, said = prepared.get(session, Conversation, turn.conversation.id), []
    for message in [waiting.message for waiting in turn.batch] or [turn.message]:
        entry = history.record(session, conversation, message, row.id)
        if message.attachments and entry.text not in (None, message.full_text):
            archive.set_text(session, entry, message.full_text)  # it was stored before it was read
            entry.details = {**entry.details, **history.details_of(message)}
        said.append(entry)
    turn.progress.stored += said
    return said


def record_turn(session: Session, turn: TurnState) -> Turn:
    bot, job = turn.bot, turn.job
    row = Turn(
        bot=bot.name,
        kind=job.kind,
        job_id=job.id,
        conversation_id=job.conversation_id,
        account=None if job.kind in queue.BACKGROUND else turn.message.account,
        from_bot=turn.message.author == "bot",
    )
    recording.record(session, turn, prepared.add(session, row))
    return row


def author_of(session: Session, turn: TurnState, row: Turn, said: Sequence[Entry]) -> Author:
    """Return the stamp for what a turn writes: its audience, its teller and its sources."""
    message, roles = turn.message, turn.draft.roles
    conversation = prepared.get(session, Conversation, turn.conversation.id)
    role = "operator" if "owners" in roles else "staff" if "staff" in roles else "person"
    return Author(
        scope=write_scope(conversation, message),
        origin="learned",
        account=message.account,
        conversation_id=conversation.id,
        turn_id=row.id,
        sources=lambda _: [entry.id for entry in said],
        shown=lambda text: sources.shown_to(session, turn, text, said),
        quoted=lambda text: sources.quoted_in(session, turn, text),
        name=message.name,
        role="bot" if message.trigger else role,
        said=turn.time,
    )


def record_reply(session: Session, turn: TurnState, row: Turn, text: str) -> None:
    """Store a reply. One that repeats a third person is linked to them, and so goes with them."""
    conversation = prepared.get(session, Conversation, turn.conversation.id)
    reply = history.record_reply(session, conversation, turn.message, text, row.id, turn.time)
    quoted = sources.quoted_in(session, turn, text)
    session.add_all(Source(message_id=key, passage_id=reply.id) for key in quoted)
    turn.progress.stored.append(reply)
