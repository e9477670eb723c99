"""Decide whether one person has had their fair share of the day's budget.

A person may spend a part of what is left, and not of the whole. So shares shrink as the budget
does, no number of people use it all, and someone who has spent nothing is always within theirs.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlmodel import Session, col, func, select

from denizen.core.bot import Bot
from denizen.core.memory import people
from denizen.core.store.prepared import Prepared, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Spend

# Times what is left, by the number of people who use the bot: four or more, three, two, or one.
_LEAST = 1 / 4
_AMONG_FEW = {3: 1 / 3, 2: 1 / 2, 1: 4}
_LATELY = timedelta(days=30)
_TOKENS = col(Spend.prompt_tokens) + Spend.completion_tokens
_THEIRS = Prepared(
    select(func.sum(_TOKENS), func.sum(Spend.usd), func.max(_TOKENS), func.max(Spend.usd)).where(
        Spend.bot == given("bot"),
        one_of(Spend.account, given("accounts")),
        Spend.time >= given("midnight"),
    )
)


class Amount(NamedTuple):
    tokens: float = 0
    usd: float = 0


def may_be_over(theirs: Amount, left: Amount) -> bool:
    """Return whether this much is more than the smallest share that anyone has."""
    return any(amount > _LEAST * rest for amount, rest in zip(theirs, left, strict=True))


def spent_by(session: Session, bot: Bot, account: str, midnight: datetime) -> tuple[Amount, Amount]:
    """Return what a person's linked accounts have spent today, and their dearest call."""
    accounts = people.find(session, bot.name, account).accounts
    (row,) = _THEIRS.all(session, bot=bot.name, accounts=accounts, midnight=midnight)
    tokens, usd, most_tokens, most_usd = (float(value or 0) for value in row)
    return Amount(tokens, usd), Amount(most_tokens, most_usd)


def is_used_up(session: Session, bot: Bot, account: str, left: Amount, midnight: datetime) -> bool:
    """Return whether one more call like their dearest would take a person past their share."""
    if bot.is_owner(account) or account in bot.settings.limits.allow:  # named, so no stranger
        return False
    spent, call = spent_by(session, bot, account, midnight)
    if call.tokens > left.tokens or call.usd > left.usd:
        return False  # the day's budget is what stops them, so their message waits
    after = Amount(spent.tokens + call.tokens, spent.usd + call.usd)
    if not may_be_over(after, left):
        return False
    share = _share(session, bot, account, midnight)
    return share is not None and (
        after.tokens > share * left.tokens or after.usd > share * left.usd
    )


def _share(session: Session, bot: Bot, account: str, midnight: datetime) -> float | None:
    """Return how many times what is left a person may spend, or None for a bot's only user.

    On their first day, an only user cannot be told from the first stranger to find a new bot.
    """
    theirs = col(Spend.account).in_(people.find(session, bot.name, account).accounts)
    lately = select(Spend.account).where(
        Spend.bot == bot.name, col(Spend.account).is_not(None), Spend.time > midnight - _LATELY
    )
    others = session.exec(lately.where(~theirs).distinct().limit(len(_AMONG_FEW))).all()
    if not others and session.exec(lately.where(theirs, Spend.time < midnight).limit(1)).first():
        return None
    return _AMONG_FEW.get(1 + len(others), _LEAST)
