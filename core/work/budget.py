"""The daily budget: check it before each model call, and record who spent what."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from itertools import accumulate, pairwise
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import BigInteger, String, case, cast
from sqlmodel import Session, col, func, select

from denizen.core.base.errors import TryLater
from denizen.core.bot import Bot
from denizen.core.models import catalog, wire
from denizen.core.models.client import Answer, Model, Request
from denizen.core.models.metering import Usage, metered_by
from denizen.core.store import prepared
from denizen.core.store.prepared import Prepared, given
from denizen.core.store.queue import BACKGROUND
from denizen.core.store.tables import Job, Spend, now
from denizen.core.work import shares
from denizen.core.work.shares import Amount

DEFAULT_TOKENS = 20_000_000
BACKGROUND_SHARE = 0.4
STEP = "step"
"""The `Spend.kind` of a reply's later calls, so that its kind `reply` counts runs of a turn."""
PART = "part"
"""The `Spend.kind` of a further person's part of a background call, which is no call itself."""
DAY = cast(func.date(Spend.time), String)
CALLS = func.count(case((col(Spend.kind) != PART, 1)))
_RECHECK_SECONDS = 60


class OverBudget(TryLater):
    """The work waits for the next UTC day, or for the operator to raise the limit."""


class _OverShare(Exception):
    """The person used up their share while this job ran. Its next run meets the guard."""


@dataclass(eq=False)
class _Call:
    """What a call is expected to cost, until its real cost is on record."""

    cost: Amount
    background: bool
    person: str | None
    """The account whose share it must fit in, if any."""
    ended: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(frozen=True)
class _Tally:
    midnight: datetime
    spent: Amount = field(default_factory=Amount)
    in_background: Amount = field(default_factory=Amount)
    last: int = 0


_tallies: WeakKeyDictionary[Bot, _Tally] = WeakKeyDictionary()
_in_flight: WeakKeyDictionary[Bot, list[_Call]] = WeakKeyDictionary()
_refused: WeakKeyDictionary[Bot, dict[int, tuple[object, _Call]]] = WeakKeyDictionary()
"""By job, the call that did not fit, with the settings under which its cost was estimated."""
_has_called: ContextVar[bool] = ContextVar("has_called", default=False)
"""Whether this run of a job has paid for a call."""


def total(whole_numbers: Any) -> Any:
    """Sum a column as an integer. Postgres would give a `Decimal`."""
    return cast(func.sum(whole_numbers), BigInteger)


_SUMS = (
    select(
        Spend.kind,
        total(col(Spend.prompt_tokens) + Spend.completion_tokens),
        func.sum(Spend.usd),
        func.max(Spend.id),
    )
    .where(Spend.time >= given("midnight"))
    .group_by(Spend.kind)
)
_ALL_DAY = Prepared(_SUMS.where(Spend.bot == given("bot")))
_SINCE = Prepared(_SUMS.where(col(Spend.bot) + "" == given("bot"), Spend.id > given("after")))


def spent_today(session: Session, bot: str) -> tuple[int, float]:
    spent = _counted(session, bot, None).spent
    return int(spent.tokens), float(spent.usd)


def used_up(session: Session, bot: Bot) -> str | None:
    """Return why not even the smallest call fits in today's budget, or None if it does."""
    smallest = _Call(Amount(1, 1e-9 if bot.settings.limits.daily_usd else 0), False, None)
    return _excess(bot, _counted(session, bot.name, _tallies.get(bot)), [smallest])


def has_had_share(session: Session, bot: Bot, account: str) -> bool:
    """Return whether a person has used up their share of today's budget."""
    tally = _counted(session, bot.name, _tallies.get(bot))
    left = _left(bot, [tally.spent])
    if not shares.may_be_over(_sum([tally.spent] * 2), left):  # nobody has, on most days
        return False
    return shares.is_used_up(session, bot, account, left, tally.midnight)


async def run_job(handler: Callable[[Bot, Job], Awaitable[None]], bot: Bot, job: Job) -> None:
    """Run a job's handler, and charge its embeddings and transcripts to the job's account."""
    settings, call = _refused.get(bot, {}).get(job.id, (None, None))
    if call and job.attempts and settings is bot.settings:
        # Or each message that waits for tomorrow would search and build a prompt every minute.
        await _require_room(bot, job, call)
    _refused.get(bot, {}).pop(job.id, None)
    token = _has_called.set(False)
    try:
        with metering(bot, job), suppress(_OverShare):
            await handler(bot, job)
    finally:
        _has_called.reset(token)


def metering(bot: Bot, job: Job | None = None) -> AbstractContextManager[None]:
    """Record the embeddings and transcripts that are made within the block."""

    async def meter(usage: Usage) -> None:
        job_id, accounts = (job.id, _default_accounts(job)) if job else (None, {})
        await bot.db.write(record, bot.name, job_id, usage, kind=usage.kind, accounts=accounts)

    return metered_by(meter)


@asynccontextmanager
async def spending(
    bot: Bot,
    job: Job,
    model: Model,
    request: Request,
    accounts: Mapping[str, float] | None = None,
) -> AsyncIterator[Callable[[Answer], Awaitable[None]]]:
    """Wait for room in the budget, and yield a function that records the answer's cost.

    `accounts` are those who caused the call, with weights: by default the job's account. Calls
    in flight count too, so that a crowd cannot all slip under the limit.
    """
    causes = _default_accounts(job) if accounts is None else accounts
    is_live = job.via in bot.surfaces and bot.surfaces[job.via].mode == "live"
    is_guarded = is_live and job.kind in ("reply", "listen") and job.account in causes

    async def paid(cost: Answer | Usage) -> None:
        kind = STEP if job.kind == "reply" and _has_called.get() else job.kind
        _has_called.set(True)
        await bot.db.write_inline(record, job.bot, job.id, cost, kind=kind, accounts=causes)

    person = job.account if is_guarded else None
    call = _Call(_estimate(model, request), job.kind in BACKGROUND, person)
    calls = _in_flight.setdefault(bot, [])
    ahead = list(calls)
    calls.append(call)
    try:
        await _wait_for_room(bot, job, call, ahead)
        with metered_by(paid):  # for answers that are billed, though they are of no use
            yield paid
    finally:
        calls.remove(call)
        call.ended.set()


def record(
    session: Session,
    bot: str,
    job_id: int | None,
    cost: Answer | Usage,
    *,
    kind: str = "",
    accounts: Mapping[str, float] | None = None,
) -> None:
    """Store a call's cost, in one row for each account, by their weights."""
    weights: dict[str | None, float] = {k: w for k, w in (accounts or {}).items() if w > 0}
    weights = weights or {None: 1}
    ends = [0, *accumulate(weights.values())]
    bounds = pairwise(end / ends[-1] for end in ends)
    for account, (start, end) in zip(weights, bounds, strict=True):
        whole = (cost.prompt_tokens, cost.completion_tokens, cost.cached_tokens)
        prompt, completion, cached = (round(n * end) - round(n * start) for n in whole)
        row = Spend(
            bot=bot,
            job_id=job_id,
            account=account,
            kind=PART if start else kind,
            model=cost.model,
            prompt_tokens=prompt,
            completion_tokens=completion,
            cached_tokens=cached,
            usd=None if cost.usd is None else cost.usd * (end - start),
            seconds=0 if start else cost.seconds,
        )
        prepared.add(session, row)


def _default_accounts(job: Job) -> dict[str, float]:
    return {job.account: 1} if job.account else {}


def _counted(session: Session, bot: str, before: _Tally | None) -> _Tally:
    """Add the calls since the last count to it, since a day may hold very many."""
    midnight = now().replace(hour=0, minute=0, second=0, microsecond=0)
    before = before if before and before.midnight == midnight else _Tally(midnight)
    query = _SINCE if before.last else _ALL_DAY
    rows = query.all(session, bot=bot, midnight=midnight, after=before.last)
    new = {kind: Amount(tokens, usd or 0) for kind, tokens, usd, _ in rows}
    in_background = [amount for kind, amount in new.items() if kind in (*BACKGROUND, PART)]
    return _Tally(
        midnight,
        _sum([before.spent, *new.values()]),
        _sum([before.in_background, *in_background]),
        max((last for *_, last in rows), default=before.last),
    )


async def _require_room(bot: Bot, job: Job, call: _Call) -> _Tally:
    """Return today's spending, or raise `OverBudget` if the call does not fit beside it."""
    tally = _tallies[bot] = await bot.db.read_inline(_counted, bot.name, _tallies.get(bot))
    if reason := _excess(bot, tally, [call]):
        _tallies.pop(bot, None)  # the next try counts afresh
        _refused.setdefault(bot, {})[job.id] = bot.settings, call
        raise OverBudget(reason, _RECHECK_SECONDS)
    return tally


async def _wait_for_room(bot: Bot, job: Job, call: _Call, ahead: Sequence[_Call]) -> None:
    """Return when the call fits. Only real spending refuses it: those ahead may cost less."""
    while True:
        ahead = [other for other in ahead if not other.ended.is_set()]
        tally = await _require_room(bot, job, call)
        if ahead and _excess(bot, tally, [*ahead, call]):
            await ahead[0].ended.wait()
        elif own := await _own_call_to_wait_for(bot, tally, call, ahead):
            await own.ended.wait()
        else:
            return


async def _own_call_to_wait_for(
    bot: Bot, tally: _Tally, call: _Call, ahead: Sequence[_Call]
) -> _Call | None:
    """Hold a person to their share, even when they write in many threads at once."""
    if call.person is None or bot.is_owner(call.person):
        return None
    own = [other for other in ahead if other.person == call.person]
    pending = [other.cost for other in [*own, call]]
    left = _left(bot, [tally.spent, *pending])
    if not shares.may_be_over(_sum([tally.spent, *pending]), left):
        return None
    if await bot.db.read_inline(has_had_share, bot, call.person):
        raise _OverShare
    spent, _ = await bot.db.read_inline(shares.spent_by, bot, call.person, tally.midnight)
    return own[0] if own and shares.may_be_over(_sum([spent, *pending]), left) else None


def _estimate(model: Model, request: Request) -> Amount:
    """Estimate by the dearest of the chain, since any of them may be the one that answers."""
    answers = [(one, catalog.longest_answer(one) or request.max_tokens or 0) for one in model.chain]
    return Amount(
        request.size + max(answer for _, answer in answers),
        max(wire.list_price(one, request.size, answer) or 0.0 for one, answer in answers),
    )


def _limit(bot: Bot) -> Amount:
    limits = bot.settings.limits
    is_live = any(surface.mode == "live" for surface in list(bot.surfaces.values()))
    usual = DEFAULT_TOKENS if is_live else math.inf
    return Amount(usual if limits.daily_tokens is None else limits.daily_tokens, limits.daily_usd)


def _left(bot: Bot, spent: Iterable[Amount]) -> Amount:
    limit, used = _limit(bot), _sum(spent)
    return Amount(limit.tokens - used.tokens, limit.usd - used.usd)


def _sum(amounts: Iterable[Amount]) -> Amount:
    return Amount(*map(sum, zip(*amounts, strict=True)))


def _excess(bot: Bot, tally: _Tally, calls: Sequence[_Call]) -> str | None:
    """Return why the last of these calls does not fit beside the others, or None if it does."""
    limit = _limit(bot)
    checks = [("today's budget", 1.0, [tally.spent, *(call.cost for call in calls)])]
    if calls[-1].background:
        costs = [tally.in_background, *(call.cost for call in calls if call.background)]
        checks.append(("background work's share of today's budget", BACKGROUND_SHARE, costs))
    for what, share, costs in checks:
        used = _sum(costs)
        if used.tokens > share * limit.tokens:
            amount, key = f"{limit.tokens:,} tokens", "daily_tokens"
        elif used.usd > share * limit.usd:
            amount, key = f"${limit.usd:g}", "daily_usd"
        else:
            continue
        return f"{what} of {amount} is used up; wait for 00:00 UTC, or raise limits.{key}"
    return None
