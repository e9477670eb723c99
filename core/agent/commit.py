"""What every kind of turn does in the transaction that makes it take effect."""

from collections.abc import Callable, Sequence

from sqlmodel import Session, col

from denizen.core.agent import recording
from denizen.core.agent.state import TurnState
from denizen.core.audience import EVERYTHING
from denizen.core.memory import archive, history, people, rewriting
from denizen.core.memory.conversations import write_scope
from denizen.core.memory.provenance import Wording, stems
from denizen.core.memory.rewriting import Author
from denizen.core.search import fulltext
from denizen.core.search.fulltext import Words
from denizen.core.store import prepared, queue
from denizen.core.store.prepared import Filter, given
from denizen.core.store.tables import Conversation, Entry, Source, Turn

_BEHIND_A_SUMMARY = 10
_LIGHT_CHARACTERS = 20_000
_SUMMARIZED = col(Entry.place) <= given("through")


def is_light(turn: TurnState, reply: str) -> bool:
    """Whether its commit is sure to be short. Finding whose words it repeats may not be."""
    does_more = turn.summaries or turn.draft.edits or turn.draft.passages or turn.progress.on_commit
    texts = [turn.message.text, reply, *(entry.text or "" for entry in turn.progress.read.values())]
    return not does_more and sum(map(len, texts)) < _LIGHT_CHARACTERS


def may_commit(session: Session, turn: TurnState) -> bool:
    """False if the turn must have no effect: it is done already, or it has to run again."""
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
    """Each message is an entry of its own, so that each can be traced, edited and erased."""
    conversation, said = prepared.get(session, Conversation, turn.conversation.id), []
    for message in [waiting.message for waiting in turn.batch] or [turn.message]:
        entry = history.record(session, conversation, message, row.id)
        if message.attachments and entry.text not in (None, message.full_text):
            archive.set_text(session, entry, message.full_text)  # it was stored before it was read
            entry.details = {**entry.details, **history.details_of(message)}
        said.append(entry)
    return said


def record_turn(session: Session, turn: TurnState) -> Turn:
    bot, job = turn.bot, turn.job
    row = Turn(
        bot=bot.name,
        kind=job.kind,
        job_id=job.id,
        conversation_id=job.conversation_id,
        account=None if job.kind == "fold" else turn.message.account,
        from_bot=turn.message.author == "bot",
    )
    recording.record(session, turn, prepared.add(session, row))
    return row


def author_of(session: Session, turn: TurnState, row: Turn, said: Sequence[Entry]) -> Author:
    """Stamps what a turn writes with its audience, and with the messages that it came from."""

    def sources(text: str) -> set[int]:
        wanted = set(stems(text))
        telling = [entry for entry in said if wanted & set(stems(entry.text or ""))] or said
        words = " ".join(entry.text or "" for entry in telling)
        copies = Wording(text, words, turn.message.name).copies
        return {entry.id for entry in telling} | _lenders(session, turn, text, copies)

    conversation = prepared.get(session, Conversation, turn.conversation.id)
    return Author(
        scope=write_scope(conversation, turn.message),
        origin="learned",
        account=turn.message.account,
        conversation_id=conversation.id,
        turn_id=row.id,
        sources=sources,
    )


def record_reply(session: Session, turn: TurnState, row: Turn, text: str) -> None:
    """A reply that repeats a third person is credited to them, and so is erased with them."""
    message, conversation = (
        turn.message,
        prepared.get(session, Conversation, turn.conversation.id),
    )
    reply = history.record_reply(session, conversation, message, text, row.id, turn.time)
    lenders = _lenders(session, turn, text, Wording(text, message.text, message.name).echoes)
    session.add_all(Source(message_id=key, passage_id=reply.id) for key in lenders)


def _lenders(
    session: Session, turn: TurnState, text: str, repeats: Callable[[str, str], bool]
) -> set[int]:
    """The messages behind whatever a text repeats from elsewhere in its prompt."""
    read = list(turn.progress.read.values())
    if turn.summaries:  # a summary names no sources, so the messages under it are searched
        summarized = Filter(_SUMMARIZED, through=max(summary.last for summary in turn.summaries))
        words = Words(turn.bot.name, text, conversation_id=turn.conversation.id)
        found = fulltext.match(session, words, summarized, _BEHIND_A_SUMMARY)
        read += history.readable(session, EVERYTHING, found)
    # The bot says the same things to everyone, so the messages behind its replies are judged.
    replies = [entry for entry in read if entry.kind == "message" and entry.author == "self"]
    told = [entry for entry in read if entry.kind != "message" or entry.author != "self"]
    told += history.behind(session, replies, known={entry.id for entry in told})
    entries = [entry for entry in told if repeats(entry.text or "", entry.name)]
    lines = [line.id for line in turn.lines if repeats(line.text or "", "")]
    return {
        *(entry.id for entry in entries if entry.kind == "message"),
        *archive.sources_of(session, [entry.id for entry in entries]),
        *rewriting.sources_of(session, lines),
    }
