"""`denizen simulate`."""

import asyncio
from pathlib import Path

from denizen.adapters.terminal.message_lines import MessageLines
from denizen.adapters.terminal.printing import note, print_json
from denizen.adapters.terminal.surface import (
    attended,
    finish_background,
    next_blocking,
    stuck_jobs,
    unanswered,
)
from denizen.core.abilities.tools.settings import check_tools
from denizen.core.app.runtime import Runtime
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot, Surface
from denizen.core.platform.interface import Post
from denizen.core.store import queue
from denizen.core.store.tables import now
from denizen.core.work import inbox
from denizen.core.work.message_lines import as_heard_by


async def simulate(runtime: Runtime, bot: Bot, file: Path | None, concurrency: int) -> None:
    await asyncio.to_thread(check_tools, bot.file, bot.config)
    lines, worker = MessageLines(file), runtime.worker
    worker.limit = concurrency
    if bot.file.model.name == "auto":
        note(f"Using {bot.model.description}.")
    async with attended(runtime, bot, "simulated", _print_reply) as surface:
        messages = iter(lines)
        await _wait_for_replies(runtime, bot, concurrency - 1)  # what an earlier run left
        while (message := await next_blocking(messages)) is not None:
            await inbox.receive(bot, surface.via, as_heard_by(bot, message))
            await _wait_for_replies(runtime, bot, concurrency - 1)
        if await _wait_for_replies(runtime, bot, 0):
            for _ in range(2):  # learning finds the days whose digests the second round makes
                await runtime.tell_time(now())
                await finish_background(runtime)
        await _report_unfinished(runtime, bot, surface)
    lines.raise_if_any_bad()


def _print_reply(post: Post) -> None:
    print_json({"reply_to": post.route["id"], "room": post.route["room"], "text": post.text})


async def _wait_for_replies(runtime: Runtime, bot: Bot, leave: int) -> bool:
    """Wait until at most `leave` replies are pending, or return False in an outage.

    During an outage, lines only go into the inbox, and nothing waits on each.
    """
    settling = asyncio.create_task(runtime.worker.settle(background=False, leave=leave))
    try:
        while not await _in_outage(runtime, bot):
            if settling.done():
                settling.result()
                return True
            await asyncio.wait([settling], timeout=1)
        return False
    finally:
        settling.cancel()


async def _in_outage(runtime: Runtime, bot: Bot) -> bool:
    """Tell whether a reply is stuck because the model is down.

    A job that fails while others succeed has `failures`, and holds up only its own lane.
    """
    stuck = await stuck_jobs(runtime, bot)
    return any(j.state == "waiting" and j.kind == "reply" and not j.failures for j, _ in stuck)


async def _report_unfinished(runtime: Runtime, bot: Bot, surface: Surface) -> None:
    left, stuck = await unanswered(bot, surface), await stuck_jobs(runtime, bot)
    for job, reason in stuck:
        if job.kind not in queue.BACKGROUND:
            next_step = "See `denizen queue`" if job.state == "parked" else "Run it again to go on"
            raise OperatorError(f"{reason}. Unanswered and kept: {len(left)}. {next_step}")
    if stuck:
        note(f"warning: background work is put off: {stuck[0][1]}")
    if left:
        note(f"Paused, held or parked: {len(left)}. See `denizen queue`.")
