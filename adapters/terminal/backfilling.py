"""`denizen backfill`."""

from collections.abc import AsyncIterator
from datetime import datetime

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from denizen.adapters.terminal import learning
from denizen.adapters.terminal.importing import embed_stored
from denizen.adapters.terminal.printing import note
from denizen.core.admin.transfer import past_messages
from denizen.core.app.connection import Connection
from denizen.core.app.runtime import Runtime
from denizen.core.base import secrets
from denizen.core.base.errors import OperatorError, Refused, TryLater
from denizen.core.base.message import Message
from denizen.core.base.progress import stderr
from denizen.core.base.via import Via
from denizen.core.bot import Bot, Surface
from denizen.core.platform.interface import Platform, installed_platforms
from denizen.core.search.dates import range_bound
from denizen.core.store.tables import now

_BATCH = 200  # short transactions, so that a running bot gets its turn to write
_NOTE_EVERY = 5 * _BATCH


async def backfill(
    runtime: Runtime, bot: Bot, since: str | None, *, learn: bool = False, yes: bool = False
) -> None:
    if learn:
        learning.require_learning(bot)
    try:
        start = range_bound(since, end=False)
    except ValueError as error:
        raise OperatorError(f"--since: {error}") from None
    installed = installed_platforms()
    platforms = {name: bot.file.platform(name, installed) for name in bot.settings.platforms}
    listening = {name: one for name, one in platforms.items() if getattr(one, "listen", None)}
    if not listening:
        raise OperatorError(f"{bot.name} listens to no channel; add `listen` under its platform")
    for name, platform in listening.items():
        await load_past(bot, name, platform, start)
    await embed_stored(bot)
    if learn:
        await learning.learn_past(runtime, bot, yes)


async def load_past(bot: Bot, name: str, platform: Platform, since: datetime | None) -> None:
    """Store the past of a platform's channels.

    It logs in but never listens, so it takes no event from a bot that is running.
    """
    secrets.register(platform)
    adapter = platform.adapter(Connection(bot, name, Surface(Via(name), platform), now()))
    try:
        await adapter.connect()
        read, new = await _store(bot, name, adapter.past(since))
    except Refused as error:
        raise OperatorError(f"{name}: {error}") from None
    except TryLater as error:
        raise OperatorError(f"{name}: {error}. What was read is kept; run this again") from None
    finally:
        await adapter.close()
    note(f"{name}: stored {new:,} of {read:,} messages; the rest were known, or are not kept.")


async def _store(bot: Bot, name: str, past: AsyncIterator[Message]) -> tuple[int, int]:
    read = new = 0
    batch: list[Message] = []
    columns = (TextColumn(name), BarColumn(), TextColumn("{task.completed:,} messages"))
    with Progress(*columns, TimeElapsedColumn(), console=stderr, redirect_stdout=False) as bar:
        task = bar.add_task(name, total=None)  # no platform says how many there are
        try:
            async for message in past:
                batch.append(message)
                read += 1
                bar.advance(task)
                if len(batch) == _BATCH:
                    bot.db.require_space()
                    new += await bot.db.write(past_messages.store_overheard, bot, batch)
                    batch = []
                if read % _NOTE_EVERY == 0 and not stderr.is_terminal:
                    note(f"{name}: read {read:,} messages.")
        finally:
            new += await bot.db.write(past_messages.store_overheard, bot, batch)
        bar.update(task, total=read)
    return read, new
