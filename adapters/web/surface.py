"""How a route reaches a running bot, and has it answer a message."""

from fastapi import HTTPException

from denizen.core.app.service import Service
from denizen.core.base.message import Message
from denizen.core.bot import Bot, Watcher


def require_loaded(service: Service) -> None:
    if not service.loaded:
        raise HTTPException(503, "the bots are still loading", {"Retry-After": "5"})


def running_bot(service: Service, name: str) -> Bot:
    if bot := service.runtime.bots.get(name):
        return bot
    require_loaded(service)
    raise HTTPException(404, f"no running bot is named {name[:100]!r}")


async def converse(
    service: Service, bot: Bot, message: Message, watcher: Watcher | None = None
) -> str | None:
    """Play a message through the inbox, turn and outbox. None for silence or a held reply.

    Raises `TryLater`, which is a 503, when the turn is stuck or parked. The message is kept.
    """
    surface = await service.direct(bot)
    return await surface.reply(service.runtime, bot, message, watcher)
