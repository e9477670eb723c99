"""`denizen simulate`."""

from pathlib import Path

from denizen.adapters.terminal.message_lines import MessageLines
from denizen.adapters.terminal.printing import note, print_json
from denizen.adapters.terminal.surface import attended, finish_background, next_blocking
from denizen.core.bot import Bot, Surface
from denizen.core.errors import OperatorError
from denizen.core.platform import Post
from denizen.core.runtime import Runtime
from denizen.core.store.tables import Job
from denizen.core.work import queue


async def simulate(runtime: Runtime, bot: Bot, file: Path | None, concurrency: int) -> None:
    lines, worker = MessageLines(file), runtime.worker
    worker.limit = concurrency
    if bot.file.model.name == "auto":
        note(f"Using {bot.model.description}.")
    async with attended(runtime, bot, "simulated", _print_reply) as surface:
        messages, blocked = iter(lines), False
        while (message := await next_blocking(messages)) is not None:
            await runtime.receive(bot, surface, message)
            if not blocked:  # else the rest only go into the inbox, for the next run
                await worker.settle(background=False, leave=concurrency - 1)
                blocked = bool(worker.stuck) and any(
                    job.state == "waiting" and job.kind == "reply"
                    for job in await _stuck(runtime, bot)
                )
        if not blocked:
            await worker.settle(background=False)
            await finish_background(runtime)
        await _report_unfinished(runtime, bot, surface)
    lines.raise_if_any_bad()


def _print_reply(post: Post) -> None:
    print_json({"reply_to": post.route["id"], "room": post.route["room"], "text": post.text})


async def _stuck(runtime: Runtime, bot: Bot) -> list[Job]:
    jobs = await runtime.db.read(queue.unfinished, bot.name)
    return [job for job in jobs if job.id in runtime.worker.stuck]


async def _report_unfinished(runtime: Runtime, bot: Bot, surface: Surface) -> None:
    jobs = await runtime.db.read(queue.unfinished, bot.name)
    left = [job for job in jobs if job.via == surface.via and job.kind not in queue.BACKGROUND]
    stuck = sorted(await _stuck(runtime, bot), key=lambda job: job.kind in queue.BACKGROUND)
    if stuck and stuck[0].kind not in queue.BACKGROUND:
        next_step = "See `denizen queue`" if stuck[0].state == "parked" else "Run it again to go on"
        reason = runtime.worker.stuck[stuck[0].id]
        raise OperatorError(f"{reason}. Unanswered and kept: {len(left)}. {next_step}")
    if stuck:
        note(f"warning: background work is put off: {runtime.worker.stuck[stuck[0].id]}")
    if left:
        note(f"Paused, held or parked: {len(left)}. See `denizen queue`.")
