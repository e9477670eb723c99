"""`denizen export`."""

import asyncio
import os
import sys
from pathlib import Path

from denizen.adapters.terminal.printing import note
from denizen.core.admin.transfer import whole_bot
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot


async def export(bot: Bot, file: Path | None) -> None:
    if file is None or str(file) == "-":
        report = await bot.db.read(whole_bot.dump, bot, sys.stdout)
    else:
        report = await _to_file(bot, file)
    for line in report:
        note(line)


async def _to_file(bot: Bot, file: Path) -> list[str]:
    try:
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise OperatorError(f"{file} exists; remove it, or choose another name") from None
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as stream:
            return await bot.db.read(whole_bot.dump, bot, stream)
    except BaseException:
        await asyncio.to_thread(file.unlink)
        raise
