"""The learning pass: one model call turns a stretch of a room's talk into notes."""

from collections.abc import Sequence
from dataclasses import replace

from sqlmodel import Session

from denizen.core.agent.commit import may_commit, record_turn
from denizen.core.agent.learning import checking, stretch
from denizen.core.agent.learning.asking import ask_for
from denizen.core.agent.learning.checking import Learned, Proposal
from denizen.core.agent.learning.stretch import Stretch
from denizen.core.agent.sources import lenders
from denizen.core.audience import is_wider
from denizen.core.bot import Bot
from denizen.core.memory import archive, digests, notes, people, rewriting, sources, unlearned
from denizen.core.memory.archive import Passage
from denizen.core.memory.blocks import Block, load_blocks
from denizen.core.memory.sources import Author
from denizen.core.memory.wording import content_words
from denizen.core.search.speakers import says_i
from denizen.core.store import queue
from denizen.core.store.tables import Conversation, Entry, Job, Line, Turn, now


async def learn(bot: Bot, job: Job) -> None:
    """Learn from one stretch. The job stays in the queue until none is left."""
    model = await bot.ready_model(job)
    talk = await bot.db.read(stretch.load, bot, job, model.window)
    if talk is None:
        return await bot.db.write(_reschedule, bot, job)
    said = [e for e in talk.messages if e.author != "self" and content_words(e.text or "")]
    learned: list[Learned] = []
    if model.is_small:  # it cannot follow several messages, and a quotation invents nothing
        learned += checking.quotes(talk, [entry for entry in said if says_i(entry.text or "")])
    elif said and bot.settings.sleep.enabled:
        prompt, fields = stretch.prompt_for(talk), stretch.note_schema(talk)
        learned += checking.check(talk, await ask_for(talk.turn, prompt, "notes", Proposal, fields))
    await bot.db.write(_commit, talk, learned)


def _commit(session: Session, talk: Stretch, learned: list[Learned]) -> None:
    turn, bot = talk.turn, talk.turn.bot
    read = [session.get_one(Entry, entry.id) for entry in talk.read]
    remembered = [account for account, who in talk.people.items() if who.person.remember]
    opted_out = people.opted_out(session, bot.name, remembered)
    if opted_out or not all(entry.unlearned for entry in read) or not may_commit(session, turn):
        return
    row = record_turn(session, turn)
    for note in [*learned, *checking.quotes(talk, _left_without_a_note(session, talk, learned))]:
        _store(session, talk, row, note)
    for entry in read:
        entry.unlearned = False
        if unlearned.AGAIN in entry.details:
            entry.details = {k: v for k, v in entry.details.items() if k != unlearned.AGAIN}
    shared = [entry for entry in talk.messages if entry.scope == turn.conversation.scope]
    if bot.settings.sleep.digests and turn.conversation.audience != "private":
        digests.note_days(session, turn.conversation, shared, turn.room_zone)
    _reschedule(session, bot, turn.job)


def _reschedule(session: Session, bot: Bot, job: Job) -> None:
    left = stretch.waiting_in(session, bot, job)
    if queue.is_unchanged(session, job):
        unlearned.reschedule(session, bot.settings.sleep, job.id, left)
    if not left:
        digests.queue_due(session, bot.name, now(), job.via)


def _left_without_a_note(
    session: Session, talk: Stretch, learned: Sequence[Learned]
) -> list[Entry]:
    """Return the messages whose note was erased for another's sake, and was not written again."""
    cited = {entry.id for note in learned for entry in note.cited}
    again = [e for e in talk.messages if e.details.get(unlearned.AGAIN) and e.id not in cited]
    return [entry for entry in again if not sources.has_note(session, entry.id)]


def _store(session: Session, talk: Stretch, row: Turn, note: Learned) -> None:
    """File a person's word on themselves in their block, and all else in the archive."""
    if note.repeats:
        sources.link(session, note.repeats, {entry.id: True for entry in note.cited})
        return
    subject = talk.people.get(note.subject or "")
    if subject and not subject.person.remember:
        return
    author, label = _author_of(session, talk, row, note), _label_for(note)
    if label is None or not talk.may_write(talk.turn.spec_of(label), note.teller):
        archive.insert(session, talk.turn.bot.name, _as_passage(note), author)
        return
    block = _block_of(session, talk, note.teller, label)
    if isinstance(note.replaces, Line):
        rewriting.update_line(session, block, note.replaces, note.text, author)
    else:
        rewriting.rewrite(session, block, [*block.texts, note.text], author)
    _archive_overflow(session, talk, _block_of(session, talk, note.teller, label), author)


def _label_for(note: Learned) -> str | None:
    """Return the block in which a note belongs, or None for the archive."""
    if isinstance(note.replaces, Line):
        return note.replaces.label
    if note.replaces or note.due:
        return None
    return note.block or ("human" if note.subject == note.teller.account else None)


def _as_passage(note: Learned) -> Passage:
    details: dict[str, object] = {notes.DUE: note.due.isoformat()} if note.due else {}
    if note.teller.details.get("staff"):
        details["staff"] = True
    return Passage(
        note.text,
        tags=frozenset([notes.PROMISE if note.due else "note"]),
        time=note.teller.time,
        details=details,
        subject=note.subject,
        replaces=note.replaces.id if isinstance(note.replaces, Entry) else None,
    )


def _author_of(session: Session, talk: Stretch, row: Turn, note: Learned) -> Author:
    """Return a note's stamp: its audience, its teller and its sources."""
    teller = note.teller
    conversation = session.get_one(Conversation, teller.conversation_id)
    # Once outsiders have joined a room, what the bot writes there has fewer readers than the talk.
    narrowed = conversation.narrowed and not is_wider(conversation.scope, teller.scope)
    return Author(
        scope=conversation.scope if narrowed else teller.scope,
        origin="learned",
        account=teller.account,
        conversation_id=teller.conversation_id,
        turn_id=row.id,
        sources=lambda _: [entry.id for entry in note.cited],
        shown=lambda text: {
            *(entry.id for entry in note.borrowed),
            *lenders(session, talk.turn, text, note.cited),
        },
        name=talk.people[teller.account or ""].name,
        role="staff" if talk.is_staff(teller) else "person",
        said=teller.time,
    )


def _block_of(session: Session, talk: Stretch, teller: Entry, label: str) -> Block:
    account = teller.account or ""
    linked = talk.people[account].person.accounts
    blocks = load_blocks(session, [talk.turn.spec_of(label)], talk.turn.reader, account, linked)
    return blocks[label]


def _archive_overflow(session: Session, talk: Stretch, block: Block, author: Author) -> None:
    """Move the lines that no longer fit to the archive, with their tellers and their sources."""
    for line in (line for line in block.overflow if line.scope == author.scope):
        its = replace(
            author,
            account=line.account,
            name=line.name,
            conversation_id=line.conversation_id,
            sources=lambda _: (),
            shown=lambda _: (),
        )
        tags, told = frozenset([line.label]), line.said or line.created
        passage = Passage(line.text or "", tags, told, subject=line.subject or None)
        entry = archive.insert(session, talk.turn.bot.name, passage, its)
        sources.link(session, entry, sources.of(session, Line, [line.id]))
        rewriting.retire(session, block, [line], its)
