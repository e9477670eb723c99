"""The daily budget, checked before each model call."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import BigInteger, String, cast
from sqlmodel import Session, col, func, select

from denizen.config.models import SingleModel
from denizen.core.base.errors import TryLater
from denizen.core.bot import Bot
from denizen.core.models import wire
from denizen.core.models.client import Answer, Model, Request
from denizen.core.store import prepared
from denizen.core.store.prepared import Prepared, given
from denizen.core.store.tables import Job, Spend, now

DEFAULT_TOKENS = 20_000_000
DAY = cast(func.date(Spend.time), String)
_RECHECK_SECONDS = 60


class OverBudget(TryLater):
    """The work waits for the next UTC day, or for the operator to raise the limit."""


@dataclass(eq=False)
class _Call:
    """What a call is expected to cost, until its real cost is on record."""

    tokens: int
    usd: float
    ended: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(frozen=True)
class _Tally:
    midnight: datetime | None = None
    tokens: int = 0
    usd: float = 0.0
    last: int = 0


_tallies: WeakKeyDictionary[Bot, _Tally] = WeakKeyDictionary()
_in_flight: WeakKeyDictionary[Bot, list[_Call]] = WeakKeyDictionary()


def total(whole_numbers: Any) -> Any:
    """Postgres would give a `Decimal`."""
    return cast(func.sum(whole_numbers), BigInteger)


_SUMS = select(
    total(col(Spend.prompt_tokens) + Spend.completion_tokens),
    func.sum(Spend.usd),
    func.max(Spend.id),
).where(Spend.time >= given("midnight"))
_ALL_DAY = Prepared(_SUMS.where(Spend.bot == given("bot")))
_SINCE = Prepared(_SUMS.where(col(Spend.bot) + "" == given("bot"), Spend.id > given("after")))


def spent_today(session: Session, bot: str) -> tuple[int, float]:
    tally = _counted(session, bot, _Tally())
    return tally.tokens, tally.usd


def _counted(session: Session, bot: str, before: _Tally) -> _Tally:
    """Only the calls since the last count are added, since a day may hold very many."""
    midnight = now().replace(hour=0, minute=0, second=0, microsecond=0)
    before = before if before.midnight == midnight else _Tally(midnight)
    query = _SINCE if before.last else _ALL_DAY
    ((tokens, usd, last),) = query.all(session, bot=bot, midnight=midnight, after=before.last)
    return _Tally(
        midnight, before.tokens + (tokens or 0), before.usd + (usd or 0), last or before.last
    )


@asynccontextmanager
async def spending(
    bot: Bot, job: Job, model: Model, request: Request
) -> AsyncIterator[Callable[[Answer], Awaitable[None]]]:
    """Calls in flight count too, so that a crowd cannot all slip under the limit."""
    call, calls = _estimate(model, request.size), _in_flight.setdefault(bot, [])
    ahead = list(calls)
    calls.append(call)
    try:
        await _wait_for_room(bot, call, ahead)
        yield lambda answer: bot.db.write_inline(record, job.bot, job.id, answer)
    finally:
        calls.remove(call)
        call.ended.set()


async def _wait_for_room(bot: Bot, call: _Call, ahead: Sequence[_Call]) -> None:
    """Only what is really spent refuses a call: those ahead may fail, or cost less."""
    while True:
        ahead = [other for other in ahead if not other.ended.is_set()]
        tally = _tallies[bot] = await bot.db.read_inline(
            _counted, bot.name, _tallies.get(bot, _Tally())
        )
        spent = _Call(tally.tokens, tally.usd)
        if reason := _excess(bot, [spent, call]):
            _tallies.pop(bot, None)  # the next try counts afresh
            raise OverBudget(reason, _RECHECK_SECONDS)
        if not ahead or not _excess(bot, [spent, *ahead, call]):
            return
        await ahead[0].ended.wait()


def _estimate(model: Model, prompt: int) -> _Call:
    """By the dearest of the chain, since any of them may be the one that answers."""
    answers = [(one, _longest_answer(one)) for one in model.chain]
    return _Call(
        prompt + max(answer for _, answer in answers),
        max(wire.list_price(one, prompt, answer) or 0.0 for one, answer in answers),
    )


def _longest_answer(model: SingleModel) -> int:
    most = model.params.get("max_completion_tokens") or model.params.get("max_tokens")
    return most if isinstance(most, int) else 0


def _excess(bot: Bot, calls: Sequence[_Call]) -> str | None:
    limits = bot.settings.limits
    most_tokens = limits.daily_tokens
    if most_tokens is None and any(surface.mode == "live" for surface in bot.surfaces.values()):
        most_tokens = DEFAULT_TOKENS
    if most_tokens is not None and sum(call.tokens for call in calls) > most_tokens:
        amount, key = f"{most_tokens:,} tokens", "daily_tokens"
    elif sum(call.usd for call in calls) > limits.daily_usd:
        amount, key = f"${limits.daily_usd:g}", "daily_usd"
    else:
        return None
    return f"today's budget of {amount} is used up; wait for 00:00 UTC, or raise limits.{key}"


def record(session: Session, bot: str, job_id: int | None, answer: Answer) -> None:
    prepared.add(
        session,
        Spend(
            bot=bot,
            job_id=job_id,
            model=answer.model,
            prompt_tokens=answer.prompt_tokens,
            completion_tokens=answer.completion_tokens,
            cached_tokens=answer.cached_tokens,
            usd=answer.usd,
            seconds=answer.seconds,
        ),
    )
