"""`denizen forget`."""

from denizen.adapters.terminal.opening import confirm
from denizen.adapters.terminal.printing import note
from denizen.core.admin import people
from denizen.core.bot import Bot
from denizen.core.memory import scrubbing


async def forget(bot: Bot, account: str, yes: bool) -> None:
    platform, colon, user = account.partition(":")
    account = f"{platform.lower()}{colon}{user}"  # as message lines are read
    linked = await bot.db.read(people.accounts_of, bot, account)
    keys = ", ".join(row.key for row in linked)
    confirm(f"Erase all that {bot.name} holds on {keys}? It cannot be undone.", yes)
    async with scrubbing.scrubbed(bot.index):
        count = await people.forget(bot, account)
    note(
        f"Erased {keys}: {count:,} messages, replies and passages, and what was learned from them. "
        "What others retold remains, and so do your backups."
    )
