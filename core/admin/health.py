"""Say whether a bot is answering, and if it is not, why, and who waits."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from sqlmodel import Session, col, func, select

from denizen.core.admin import brakes
from denizen.core.base.errors import OperatorError
from denizen.core.base.secrets import redact
from denizen.core.bot import Bot
from denizen.core.store.queue import BACKGROUND
from denizen.core.store.tables import Account, Conversation, Job, now
from denizen.core.work import budget

_SLOW = timedelta(minutes=2)
_MOST_CAUSES, _MOST_NAMED = 3, 8
_AWAITED = ("reply", "control", "post")


@dataclass(frozen=True)
class Cause:
    text: str
    stops_replies: bool = True


@dataclass(frozen=True)
class Waiter:
    account: str
    name: str
    since: datetime


@dataclass(frozen=True)
class Health:
    state: Literal["running", "degraded", "failing", "paused"]
    causes: list[Cause]
    waiting: int
    """How many accounts wait for an answer. A reply that is held for approval does not count."""
    longest_waiting: list[Waiter]


def of(session: Session, bot: Bot) -> Health:
    """Return a bot's health. It is `failing` while something keeps replies from going out."""
    waiting, longest = _who_waits(session, bot)
    causes = [*_outside_causes(session, bot), *_failures(session, bot)]
    causes = list({cause.text: cause for cause in causes}.values())
    if brakes.is_paused(session, bot.name):
        return Health("paused", causes, waiting, longest)
    if any(cause.stops_replies for cause in causes):
        return Health("failing", causes, waiting, longest)
    causes += _delays(session, bot)
    return Health("degraded" if causes else "running", causes, waiting, longest)


def _waiting(bot: Bot) -> list[Any]:
    # The "+" keeps SQLite on the index of states, and off the finished jobs.
    return [Job.state == "waiting", col(Job.bot) + "" == bot.name]


def _outside_causes(session: Session, bot: Bot) -> list[Cause]:
    """Return the troubles that are known before any message runs into them."""
    causes = [
        Cause(f"{via.source} is not connected: {redact(surface.problem or 'it is logging in')}")
        for via, surface in bot.platforms.items()
        if not surface.adapter
    ]
    if reason := budget.used_up(session, bot):
        causes.append(Cause(reason))
    try:
        bot.db.require_space()
    except OperatorError as error:
        causes.append(Cause(str(error)))
    if bot.index.is_chroma_down:
        causes.append(Cause("Chroma is down, so recall finds less", stops_replies=False))
    return causes


def _failures(session: Session, bot: Bot) -> list[Cause]:
    """Return the commonest reasons for which work waits to be tried again."""
    failed = select(Job.reason).where(*_waiting(bot), Job.attempts > 0)
    failed = failed.group_by(col(Job.reason)).order_by(func.count().desc(), col(Job.reason))
    in_background = col(Job.kind).in_(BACKGROUND)
    if reasons := session.exec(failed.where(~in_background).limit(_MOST_CAUSES)).all():
        return [Cause(str(reason)) for reason in reasons]
    reasons = session.exec(failed.where(in_background).limit(_MOST_CAUSES)).all()
    return [Cause(f"Learning waits: {reason}", stops_replies=False) for reason in reasons]


def _delays(session: Session, bot: Bot) -> list[Cause]:
    """Explain why people wait although nothing has failed."""
    oldest = select(Conversation.paused, func.min(Job.created)).join(Job)
    oldest = oldest.where(*_waiting(bot), col(Job.kind).in_(_AWAITED))
    since = dict(session.exec(oldest.group_by(col(Conversation.paused))).all())
    causes = []
    if True in since:
        causes.append(Cause("A conversation is paused; see `denizen resume`", stops_replies=False))
    if now() - since.get(False, now()) > _SLOW:
        causes.append(Cause("Replies take over two minutes", stops_replies=False))
    return causes


def _who_waits(session: Session, bot: Bot) -> tuple[int, list[Waiter]]:
    theirs = [*_waiting(bot), col(Job.kind).in_(_AWAITED), col(Job.account).is_not(None)]
    count = session.exec(select(func.count(col(Job.account).distinct())).where(*theirs)).one()
    since = func.min(Job.created)
    first = select(Job.account, since).where(*theirs).group_by(col(Job.account)).order_by(since)
    waiters = []
    for key, time in session.exec(first.limit(_MOST_NAMED)).all() if count else ():
        account = session.get(Account, (bot.name, key))
        waiters.append(Waiter(str(key), account.name if account else "", time))
    return count, waiters
