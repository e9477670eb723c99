"""List the turns that need the operator's eye."""

from sqlalchemy.orm import aliased
from sqlmodel import Session, col, exists, select

from denizen.core.admin.review import exchanges, outdated
from denizen.core.admin.review.exchanges import REASONS, Item
from denizen.core.audience import Reader
from denizen.core.bot import Bot
from denizen.core.store import signals
from denizen.core.store.signals import Signal
from denizen.core.store.tables import Entry, Job

__all__ = ["REASONS", "Item", "find", "items"]

MOST = 200


def items(
    session: Session, bot: Bot, reader: Reader, handled: bool = False, limit: int = MOST
) -> list[Item]:
    """Return the open items, newest first; with `handled`, those that were dealt with instead."""
    later = aliased(Signal)
    is_settled = exists().where(
        col(later.message_id) == Signal.message_id,
        col(later.kind) + "" == signals.HANDLED,
        col(later.id) > Signal.id,
    )
    kinds = Signal.kind == signals.HANDLED if handled else col(Signal.kind).in_(REASONS)
    flagged = select(Signal.message_id).where(Signal.bot == bot.name, kinds, ~is_settled)
    newest = select(Entry.id).where(col(Entry.id).in_(flagged), reader.entries())
    newest = newest.order_by(col(Entry.time).desc(), col(Entry.id).desc()).limit(limit)
    parked = select(Job).where(Job.state == "parked", Job.bot == bot.name, Job.kind == "reply")
    found = [
        *exchanges.of_messages(session, bot, reader, session.exec(newest).all()),
        *exchanges.of_jobs(session, bot, reader, session.exec(parked.order_by(col(Job.id))).all()),
        *outdated.suspects(session, bot, reader),
    ]
    wanted = [
        item
        for item in {item.id: item for item in found}.values()
        if item.handled == handled and (handled or item.reasons)
    ]
    wanted.sort(key=lambda item: (item.time, item.entry_id or 0, item.job_id or 0), reverse=True)
    return wanted[:limit]


def find(session: Session, bot: Bot, reader: Reader, reference: str) -> Item:
    """Find any turn or message as an item, whether or not it needs the operator's eye."""
    item = exchanges.find(session, bot, reader, reference)
    return (
        next(iter(outdated.suspects(session, bot, reader, item.turn)), item) if item.turn else item
    )
