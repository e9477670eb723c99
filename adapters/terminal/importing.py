"""`denizen import`."""

from pathlib import Path

from denizen.adapters.terminal.message_lines import MessageLines
from denizen.adapters.terminal.printing import note
from denizen.core.bot import Bot
from denizen.core.errors import OperatorError, TryLater
from denizen.core.store.database import batches
from denizen.core.work import inbox

_BATCH = 1000  # short transactions, so that a running bot gets its turn to write
_NOTE_EVERY = 20 * _BATCH


async def import_file(bot: Bot, file: Path) -> None:
    lines, read, new = MessageLines(file, ids_from_content=True), 0, 0
    for batch in batches(lines, _BATCH):
        bot.db.require_space()
        read += len(batch)
        new += await bot.db.write(inbox.import_messages, bot, batch)
        if read % _NOTE_EVERY == 0:
            note(f"Read {read:,} messages.")
    note(f"Stored {new:,} of {read:,} messages" + ("; the rest were known." if new < read else "."))
    try:
        await bot.index.catch_up(bot.name)
    except TryLater:
        raise OperatorError(
            "the messages are stored, but not embedded; fix the embedder, and run this again"
        ) from None
    lines.raise_if_any_bad()
