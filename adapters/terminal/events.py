"""`denizen emit`, and opening the bots that a command's own bot feeds."""

import logging
import sys
from collections.abc import Iterable

from pydantic import ValidationError

from denizen.adapters.terminal.printing import note
from denizen.config import wiring
from denizen.config.bot import BotSettings
from denizen.config.events import Readers
from denizen.core.abilities.events import dispatch, schemas
from denizen.core.app.runtime import Runtime
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot

log = logging.getLogger(__name__)

_MOST_BYTES = 1_000_000


async def emit(
    runtime: Runtime, name: str, data: str, key: str | None, readers: dict[str, str | None]
) -> None:
    """Store an event, which `denizen run` takes up now or when it next starts."""
    text = sys.stdin.buffer.read(_MOST_BYTES + 1) if data == "-" else data
    if len(text) > _MOST_BYTES:
        raise OperatorError(f"the data is over {_MOST_BYTES:,} bytes; send less")
    await _open(runtime, runtime.config.bot_names())
    try:
        bots = await runtime.db.write(
            dispatch.from_outside,
            runtime.config,
            name,
            schemas.parse(text),
            Readers.model_validate(readers),
            sender="the operator",
            key=key,
        )
    except ValidationError as error:
        raise OperatorError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    except schemas.Invalid as error:
        raise OperatorError(str(error)) from None
    if bots is None:
        return note("This key came before, so nothing was added.")
    note(f"Waiting for {', '.join(bots)}." if bots else "Not kept: that person has opted out.")


async def open_downstream(runtime: Runtime, bot: Bot) -> list[Bot]:
    if not (bot.settings.returns or bot.settings.team):
        return []
    files: dict[str, BotSettings] = {}
    for name in runtime.config.bot_names():
        try:
            files[name] = bot.settings if name == bot.name else runtime.config.bot(name).settings
        except OperatorError as error:
            log.warning("%s is left out: %s", name, error)
    return await _open(runtime, [x for x in wiring.downstream(files, bot.name) if x != bot.name])


async def _open(runtime: Runtime, names: Iterable[str]) -> list[Bot]:
    bots = []
    for name in names:
        try:
            bots.append(await runtime.open_bot(name))
        except OperatorError as error:
            log.warning("%s is left out: %s", name, error)
    return bots
