"""The daily budget, checked before each model call."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from sqlmodel import Session, col, func, select

from denizen.core.bot import Bot
from denizen.core.errors import TryLater
from denizen.core.models import wire
from denizen.core.models.client import Answer, Model, Request
from denizen.core.store.tables import Job, Spend, now

DEFAULT_TOKENS = 20_000_000
_RECHECK_SECONDS = 60


class OverBudget(TryLater):
    """The work waits for the next UTC day, or for the operator to raise the limit."""


def spent_today(session: Session, bot: str) -> tuple[int, float]:
    midnight = now().replace(hour=0, minute=0, second=0, microsecond=0)
    sums = select(func.sum(col(Spend.prompt_tokens) + Spend.completion_tokens), func.sum(Spend.usd))
    tokens, usd = session.exec(sums.where(Spend.bot == bot, Spend.time >= midnight)).one()
    return tokens or 0, usd or 0.0


@asynccontextmanager
async def spending(
    bot: Bot, job: Job, model: Model, request: Request
) -> AsyncIterator[Callable[[Answer], Awaitable[None]]]:
    """Calls in flight count by their prompts, so that a crowd cannot all slip under the limit."""
    limits, size = bot.settings.limits, request.size
    most_tokens = limits.daily_tokens
    if most_tokens is None and any(surface.mode == "live" for surface in bot.surfaces.values()):
        most_tokens = DEFAULT_TOKENS
    reserved = (size, wire.list_price(model.chain[0], size, 0) or 0.0)
    ahead = list(bot.calls_in_flight)
    bot.calls_in_flight.append(reserved)
    try:
        amounts = [await bot.db.read(spent_today, bot.name), *ahead, reserved]
        if most_tokens is not None and sum(tokens for tokens, _ in amounts) > most_tokens:
            raise _over(f"{most_tokens:,} tokens", "daily_tokens")
        if sum(usd for _, usd in amounts) > limits.daily_usd:
            raise _over(f"${limits.daily_usd:g}", "daily_usd")
        yield lambda answer: bot.db.write(_record, job, answer)
    finally:
        bot.calls_in_flight.remove(reserved)


def _over(amount: str, key: str) -> OverBudget:
    reason = f"today's budget of {amount} is used up; wait for 00:00 UTC, or raise limits.{key}"
    return OverBudget(reason, _RECHECK_SECONDS)


def _record(session: Session, job: Job, answer: Answer) -> None:
    session.add(
        Spend(
            bot=job.bot,
            job_id=job.id,
            model=answer.model,
            prompt_tokens=answer.prompt_tokens,
            completion_tokens=answer.completion_tokens,
            cached_tokens=answer.cached_tokens,
            usd=answer.usd,
            seconds=answer.seconds,
        )
    )
