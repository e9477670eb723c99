"""`denizen forget`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from denizen.adapters.terminal.opening import confirm
from denizen.adapters.terminal.printing import note
from denizen.core.admin import people
from denizen.core.bot import Bot
from denizen.core.memory import scrubbing

_WAIT_SECONDS = 30


async def forget(bot: Bot, account: str, yes: bool) -> None:
    platform, colon, user = account.partition(":")
    account = f"{platform.lower()}{colon}{user}"  # as message lines are read
    linked = await bot.db.read(people.accounts_of, bot, account)
    keys = ", ".join(row.key for row in linked)
    confirm(f"Erase all that {bot.name} holds on {keys}? It cannot be undone.", yes)
    async with scrubbed(bot):
        count = await bot.db.write(people.forget, bot, account)
    note(
        f"Erased {keys}: {count:,} messages, replies and passages, and what was learned from them. "
        "What others retold remains, and so do your backups."
    )


@asynccontextmanager
async def scrubbed(bot: Bot) -> AsyncIterator[None]:
    """Scrub the disk of what the block erases, when the block ends.

    If `denizen run` has Chroma open, it is the one to delete those files.
    """
    stale = list((bot.db.folder / "chroma").glob("*"))
    yield
    await scrubbing.scrub(bot.index, at_once=True)
    for _ in range(_WAIT_SECONDS * 10):
        if not any(folder.exists() for folder in stale):
            return
        await asyncio.sleep(0.1)
    note("Chroma is open in another process, which will drop its old vectors. It holds no text.")
