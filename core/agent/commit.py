"""What every kind of turn does in the transaction that makes it take effect."""

from collections.abc import Sequence

from sqlmodel import Session

from denizen.core.agent.scene import Scene
from denizen.core.memory import archive, people, rewriting, traces
from denizen.core.memory.conversations import write_scope
from denizen.core.memory.rewriting import CARRIED_OVER, Author
from denizen.core.search.words import terms, topic_terms
from denizen.core.store.tables import Conversation, Entry, Turn
from denizen.core.work import queue


def may_commit(session: Session, scene: Scene) -> bool:
    """False if the turn must have no effect: it is done already, or it has to run again."""
    person = people.find(session, scene.bot.name, scene.message.account)
    same_person = (person.remember, person.accounts) == (
        scene.person.remember,
        scene.person.accounts,
    )
    return queue.is_unchanged(session, scene.job) and same_person and not scene.is_stale(session)


def record_turn(session: Session, scene: Scene) -> Turn:
    bot, job = scene.bot, scene.job
    turn = Turn(
        bot=bot.name,
        kind=job.kind,
        job_id=job.id,
        conversation_id=job.conversation_id,
        account=None if job.kind == "fold" else scene.message.account,
        from_bot=scene.message.author == "bot",
    )
    session.add(turn)
    session.flush()
    if bot.config.settings.trace_days and (scene.person.remember or job.kind == "fold"):
        lines = [line.id for line in scene.lines]
        traces.record(session, turn, scene.answers, list(scene.read), lines)
    return turn


def author_of(session: Session, scene: Scene, turn: Turn, said: Sequence[Entry]) -> Author:
    """Stamps what a turn writes with its audience, and with the messages that it came from."""

    def sources(text: str) -> set[int]:
        wanted = set(topic_terms(text))
        telling = [entry for entry in said if wanted & set(terms(entry.text or ""))] or said
        found = {entry.id for entry in telling}
        # Words that the speaker did not use may be copied from elsewhere in the prompt.
        wanted -= {term for entry in said for term in terms(entry.name)}
        borrowed = wanted - {term for entry in telling for term in terms(entry.text or "")}

        def lent(other: str | None) -> bool:
            shared = borrowed & set(terms(other or ""))
            return bool(shared) and len(shared) >= CARRIED_OVER * len(wanted)

        entries = [entry for entry in scene.read.values() if lent(f"{entry.name} {entry.text}")]
        found |= {entry.id for entry in entries if entry.kind == "message"}
        found |= set(archive.sources_of(session, [entry.id for entry in entries]))
        lines = [line.id for line in scene.lines if lent(line.text)]
        return found | set(rewriting.sources_of(session, lines))

    conversation = session.get_one(Conversation, scene.conversation.id)
    return Author(
        scope=write_scope(conversation, scene.message),
        origin="learned",
        account=scene.message.account,
        conversation_id=conversation.id,
        turn_id=turn.id,
        sources=sources,
    )
