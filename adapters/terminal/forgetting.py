"""`denizen forget`."""

import asyncio

from denizen.adapters.terminal.opening import confirm
from denizen.adapters.terminal.printing import note
from denizen.core.bot import Bot
from denizen.core.errors import OperatorError
from denizen.core.memory import erasure, people, scrubbing

_WAIT_SECONDS = 30


async def forget(bot: Bot, account: str, yes: bool) -> None:
    linked = await bot.db.read(people.linked, bot.name, account)
    if not linked:
        raise OperatorError(
            f"{bot.name} has not met '{account}'; write it as PLATFORM:USER, as "
            f"`denizen memory people {bot.name}` lists it"
        )
    keys = ", ".join(row.key for row in linked)
    confirm(f"Erase all that {bot.name} holds on {keys}? It cannot be undone.", yes)
    count = await bot.db.write(erasure.forget_person, bot.name, account)
    await scrub_now(bot)
    note(
        f"Erased {keys}: {count:,} messages, replies and passages, and what was learned from them. "
        "What others retold remains, and so do your backups."
    )


async def scrub_now(bot: Bot) -> None:
    """If `denizen run` has Chroma open, it is the one to delete those files."""
    stale = list((bot.db.folder / "chroma").glob("*"))
    await scrubbing.scrub(bot.index, at_once=True)
    for _ in range(_WAIT_SECONDS * 10):
        if not any(folder.exists() for folder in stale):
            return
        await asyncio.sleep(0.1)
    note("Chroma is open in another process, which will drop its old vectors. It holds no text.")
