"""The `--learn` option of `denizen import` and `denizen backfill`."""

import asyncio

from denizen.adapters.terminal.opening import confirm
from denizen.adapters.terminal.printing import note
from denizen.adapters.terminal.surface import finish_background
from denizen.core.admin.transfer import past_learning
from denizen.core.admin.transfer.past_learning import Estimate
from denizen.core.app.runtime import Runtime
from denizen.core.base.errors import OperatorError
from denizen.core.base.progress import progress
from denizen.core.bot import Bot
from denizen.core.work.budget import BACKGROUND_SHARE

_REFRESH_SECONDS = 1


def require_learning(bot: Bot) -> None:
    if not bot.settings.sleep.enabled:
        raise OperatorError(f"{bot.name} has `sleep: false`, so it cannot learn; drop one of them")


async def learn_past(runtime: Runtime, bot: Bot, yes: bool) -> None:
    """Learn from the stored past, once the operator has accepted the cost."""
    estimate = await bot.db.read(past_learning.estimate, bot)
    if estimate.messages:
        note(_in_words(bot, estimate))
        confirm("The messages are stored. Learn from them?", yes)
    while await bot.db.write(past_learning.queue_some, bot):
        pass
    left = total = await bot.db.read(past_learning.waiting, bot)
    runtime.keeps_time = False  # schedules and reminders are for the running bot
    async with runtime.working():
        finishing = asyncio.create_task(finish_background(runtime))
        with progress("Learning", total) as advance:
            while not finishing.done():
                await asyncio.wait([finishing], timeout=_REFRESH_SECONDS)
                before, left = left, await bot.db.read(past_learning.waiting, bot)
                advance(before - left)
        finishing.result()
    if reason := next(iter(runtime.worker.stuck.values()), None):
        raise OperatorError(
            f"learning stopped with {left:,} of {total:,} messages left: {reason}. It goes on "
            "when the bot runs, or when you run this again"
        )
    note(f"Learned from {total - left:,} messages.")


def _in_words(bot: Bot, estimate: Estimate) -> str:
    cost = "at an unknown price" if estimate.usd is None else f"or ${estimate.usd:,.2f}"
    words = (
        f"Learning from {estimate.messages:,} messages takes about {estimate.calls:,} model calls "
        f"and {estimate.tokens:,} tokens, {cost}."
    )
    limits = bot.settings.limits
    is_over = (estimate.usd or 0) > BACKGROUND_SHARE * limits.daily_usd or (
        limits.daily_tokens is not None and estimate.tokens > BACKGROUND_SHARE * limits.daily_tokens
    )
    return words + is_over * (
        f" Background work may use {BACKGROUND_SHARE:.0%} of a day's budget, so this will take "
        "several days unless you raise `limits`."
    )
