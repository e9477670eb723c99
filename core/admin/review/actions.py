"""What the operator does about an item: answer it, erase a memory, try it again, or close it."""

import re
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, delete, select

from denizen.core.admin import items, passages, reading
from denizen.core.admin.explain import past, replay
from denizen.core.admin.explain.turns import Data
from denizen.core.admin.review import exchanges, listing, outdated
from denizen.core.admin.review.exchanges import Item
from denizen.core.audience import EVERYTHING, PUBLIC, community_in, community_scope, is_wider
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import storable
from denizen.core.bot import Bot
from denizen.core.memory import erasure, history
from denizen.core.memory.archive import Passage
from denizen.core.memory.sources import Author
from denizen.core.memory.wording import Said
from denizen.core.search import asking
from denizen.core.store import signals
from denizen.core.store.signals import Signal
from denizen.core.store.tables import Line

TAG = "correction"
_LONGEST_QUESTION = 300


def audiences(item: Item) -> list[str]:
    """Return an item's own audience, and then each wider one."""
    platform = unquote(item.audience.partition(":")[2].split("/")[0])
    community = community_in(item.audience)
    wider = [community_scope(platform, community)] if community else []
    return list(dict.fromkeys([item.audience, *wider, PUBLIC]))


def answer(
    session: Session,
    bot: Bot,
    reference: str,
    text: str,
    audience: str | None = None,
    question: str = "",
) -> Item:
    """Store the right answer as the operator's passage, in place of any that was given before.

    `question` is the operator's own wording, which is stored with the answer. The person's words
    never join that passage, which may have more readers than they chose and must outlive them.
    """
    item = exchanges.find(session, bot, EVERYTHING, reference)
    text, question = storable(text).strip(), storable(question).strip()
    if not text:
        raise OperatorError("the answer is empty; write what the bot should have said")
    scope = audience or item.audience
    if scope not in audiences(item) and not re.fullmatch(reading.SCOPE, scope):
        raise OperatorError(
            f"'{scope}' is not an audience; choose from {', '.join(audiences(item))}"
        )
    question = "" if question == item.question.strip() else question
    earlier = select(Signal.source_id).where(_about(item), Signal.kind == signals.ANSWERED)
    before = history.readable(session, EVERYTHING, [x for x in session.exec(earlier) if x])
    wording = _with_question(question, text)
    if not before or (before[0].text, before[0].scope) != (wording, scope):
        erasure.erase(session, [passage.id for passage in before])
        session.flush()
        _add_passage(session, bot, item, wording, Author(scope))
        if not question:
            _add_for_recall(session, bot, item, text, scope)
    return mark(session, bot, item.id)


def _add_for_recall(session: Session, bot: Bot, item: Item, text: str, scope: str) -> None:
    """Store the answer again beside the person's question, if it could not be found without.

    That copy has no more readers than their message, and is erased with it.
    """
    said, asked = Said([text]), " ".join(item.question.split())[:_LONGEST_QUESTION]
    if item.entry_id and not all(term in said for term in asking.subject_terms(asked)):
        author = Author(scope if is_wider(item.audience, scope) else item.audience)
        author = replace(author, sources=lambda _: [item.entry_id or 0])
        _add_passage(session, bot, item, _with_question(asked, text), author)


def _with_question(question: str, text: str) -> str:
    return f"Question: {question}\nAnswer: {text}" if question else text


def _add_passage(session: Session, bot: Bot, item: Item, text: str, author: Author) -> None:
    entry = passages.add(session, bot, Passage(text, frozenset([TAG])), author).entry
    session.add(_signal(bot, item, signals.ANSWERED, entry.id))


def mark(session: Session, bot: Bot, reference: str, handled: bool = True) -> Item:
    """Mark an item as dealt with, or open it again. A later signal opens it by itself."""
    item = exchanges.find(session, bot, EVERYTHING, reference)
    session.exec(delete(Signal).where(_about(item), col(Signal.kind) == signals.HANDLED))
    if handled:
        session.add(_signal(bot, item, signals.HANDLED))
    session.flush()
    return listing.find(session, bot, EVERYTHING, item.id)


def erase_memory(session: Session, bot: Bot, key: str) -> list[Item]:
    """Erase a wrong line, passage or message, and return the recent replies that had it.

    Those that may rest on it are put up for review now, since its words will not be on record.
    """
    memory = items.find(session, bot, EVERYTHING, key)
    is_line = isinstance(memory, Line)
    if not isinstance(memory, Line) and memory.kind == "file":
        raise OperatorError(f"that is part of the file {memory.name}; correct it there")
    turn_ids = [prompt.turn for prompt in outdated.holders(session, bot)[is_line][memory.id]]
    replies = [one for one in exchanges.of_turns(session, bot, EVERYTHING, turn_ids) if one.reply]
    is_passage = not isinstance(memory, Line) and memory.kind == "passage"
    suspects = {x.id for x in replies if is_passage or outdated.repeats(x, memory.text or "")}
    items.erase(session, memory)
    session.flush()
    # Read them again, since erasing takes the replies that repeat the memory word for word.
    left = exchanges.of_turns(session, bot, EVERYTHING, [one.turn or 0 for one in replies])
    session.add_all(_signal(bot, one, signals.OUTDATED) for one in left if one.id in suspects)
    return left[::-1]


async def try_again(bot: Bot, reference: str) -> Data:
    """Ask an item's question again, on today's memory and files. Only the cost is kept."""

    def load(session: Session) -> past.Asked:
        item = exchanges.find(session, bot, EVERYTHING, reference)
        message = exchanges.message_of(session, bot, EVERYTHING, item)
        return past.Asked(exchanges.job_of(session, bot, item), message, item.turn)

    return await replay.ask_again(bot, await bot.db.read(load))


def _about(item: Item) -> ColumnElement[bool]:
    if item.job_id:
        return col(Signal.job_id) == item.job_id
    return col(Signal.message_id) == item.entry_id


def _signal(bot: Bot, item: Item, kind: str, source_id: int | None = None) -> Signal:
    ids: dict[str, Any] = {
        "message_id": item.entry_id,
        "job_id": item.job_id,
        "source_id": source_id,
    }
    return Signal(bot=bot.name, kind=kind, **ids)
