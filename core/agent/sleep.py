"""The sleep-time agent: between replies, it reads what is new and updates memory.

It makes one pass for each speaker, shown only that person's exchanges, so each fact is credited
to whoever said it and is erased with them.
"""

from collections.abc import Sequence
from dataclasses import replace

from sqlmodel import Session, col, select

from denizen.core.agent import background, context
from denizen.core.agent.commit import author_of, may_commit, record_turn
from denizen.core.agent.extraction import extract_facts
from denizen.core.agent.loop import converse
from denizen.core.agent.markup import element, prompt_text
from denizen.core.agent.memory_tools import memory_tools
from denizen.core.agent.prompt import Prompt
from denizen.core.agent.relative_dates import with_real_dates
from denizen.core.agent.state import TurnState, load_turn
from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.memory import archive, rewriting
from denizen.core.memory.archive import Passage
from denizen.core.memory.blocks import load_blocks
from denizen.core.memory.rewriting import Author
from denizen.core.models import tokens
from denizen.core.search.words import share_found
from denizen.core.store import queue
from denizen.core.store.tables import Conversation, Entry, Job, Turn

TRANSCRIPT, BLOCKS = 0.45, 0.3
_FIXED_TOKENS = 1400
_MOST_MESSAGES = 200


async def sleep(bot: Bot, job: Job) -> None:
    model = bot.sleep_model
    await model.ready()
    room = max(600, model.window - _FIXED_TOKENS)
    turns, span = await bot.db.read(_load, bot, job, int(room * TRANSCRIPT))
    mode = bot.settings.sleep.mode or ("tools" if model.calls_tools else "structured")
    for turn in turns:
        context.fit_blocks(turn, int(room * BLOCKS))
        if mode == "tools":
            await converse(turn, model, _prompt(turn, int(room * TRANSCRIPT)), memory_tools("all"))
        else:
            await extract_facts(turn, model)
        _fix_dates(turn)
    await bot.db.write(_commit, job, turns, span)


def _unlearned(session: Session, conversation: Conversation) -> list[Entry]:
    """Only exchanges: people in an import, or in the thread above, never spoke to the bot."""
    typed = select(Turn.id).where(Turn.id == Entry.turn_id, Turn.kind == "reply")
    query = select(Entry).where(
        Entry.conversation_id == conversation.id,
        col(Entry.place) > conversation.learned_through,
        typed.exists(),
        col(Entry.text).is_not(None),
    )
    return list(session.exec(query.order_by(col(Entry.place)).limit(_MOST_MESSAGES)))


def _load(session: Session, bot: Bot, job: Job, budget: int) -> tuple[list[TurnState], list[Entry]]:
    conversation = session.get_one(Conversation, job.conversation_id)
    span = next(iter(background.spans(_unlearned(session, conversation), budget)), [])
    speakers = {entry.account: entry for entry in span if entry.author != "self"}
    turns = []
    for account, last in speakers.items() if bot.settings.sleep.enabled else ():
        platform, user = last.platform, (account or "").removeprefix(f"{last.platform}:")
        # One thread mixes every room, so its lessons get the narrowest audience.
        room = {"id": last.ref} if conversation.key == "single" else job.payload
        said = {
            "platform": platform,
            "user": user,
            "name": last.name,
            "time": last.time,
            "text": "",
        }
        turn = load_turn(session, bot, job, Message.model_validate(room | said), sleeping=True)
        turn = replace(turn, recent=[entry for entry in span if entry.account == account])
        turn.mark_read(turn.recent)
        if turn.person.remember:
            turns.append(turn)
    return turns, span


def _prompt(turn: TurnState, budget: int) -> Prompt:
    moods = ", ".join(turn.bot.settings.emotion.moods)
    steady, changing = context.render_blocks(turn, editable=True)
    instructions = prompt_text("sleep").format(name=turn.bot.name, moods=moods)
    lines = [background.transcript_line(entry, budget // 2, turn.zone) for entry in turn.recent]
    new = element("new_messages", "\n".join(lines), time_zone=turn.zone)
    character = tokens.clip("\n".join(steady), turn.bot.sleep_model.window // 6)
    return Prompt(
        f"{instructions}\n\n{character}", f"{element('memory', chr(10).join(changing))}\n{new}"
    )


def _fix_dates(turn: TurnState) -> None:
    """Whatever the model did, "tomorrow" is not stored."""
    said = [entry for entry in turn.recent if entry.author != "self"]

    def dated(text: str) -> str:
        source = max(reversed(said), key=lambda entry: share_found(text, entry.text or ""))
        return with_real_dates(text, source.time.astimezone(turn.zone).date())

    draft = turn.draft
    for label, lines in draft.edits.items():
        seen = draft.blocks[label].texts
        lines[:] = [line if line in seen else dated(line) for line in lines]
    draft.passages = [replace(passage, text=dated(passage.text)) for passage in draft.passages]


def _commit(session: Session, job: Job, turns: Sequence[TurnState], span: Sequence[Entry]) -> None:
    conversation = session.get_one(Conversation, job.conversation_id)
    if span and conversation.learned_through >= (span[0].place or 0):
        return
    if not all(may_commit(session, turn) for turn in turns):
        return
    for turn in turns:
        said = [entry for entry in turn.recent if entry.author != "self"]
        author = author_of(session, turn, record_turn(session, turn), said)
        turn.draft.save(session, author, turn.time)
        _archive_overflow(session, turn, author)
    if span:
        conversation.learned_through = span[-1].place or 0
    left = _unlearned(session, conversation)
    conversation.unlearned_turns = sum(entry.author != "self" for entry in left)
    current = session.get_one(Job, job.id)
    if not left:
        queue.finish(session, job.id)
    elif turns and conversation.unlearned_turns < turns[0].bot.settings.sleep.every:
        queue.release(current)
        current.due += background.quiet_time(turns[0].bot)


def _archive_overflow(session: Session, turn: TurnState, author: Author) -> None:
    """A line keeps its own audience and sources when it moves."""
    bot, account = turn.bot, turn.message.account
    blocks = load_blocks(session, bot.specs, turn.reader, account, turn.person.accounts)
    for label, block in blocks.items():
        for line in block.overflow:
            if line.scope != author.scope or label == "emotion" or not turn.draft.may_write(block):
                continue
            sources = rewriting.sources_of(session, [line.id])
            its = replace(
                author,
                account=line.subject or None,
                conversation_id=line.conversation_id,
                sources=lambda _, ids=sources: ids,  # type: ignore[misc]
            )
            about = f"{turn.message.name}: " if line.subject and turn.message.name else ""
            passage = Passage(f"{about}{line.text}", frozenset([label]), line.created)
            archive.insert(session, bot.name, passage, its)
            rewriting.retire(session, block, [line], its)
