"""Discord's errors, sorted by who can act on them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import discord

from denizen.core.base.errors import Gone, OperatorError, Refused, TryLater

BAD_TOKEN = (
    "Discord refused the token: press Reset Token on the Bot page of the developer portal, "
    "and put the new one in platforms.discord.token."
)
NO_INTENT = (
    "Discord has not granted the Message Content intent: turn it on on the Bot page of the "
    "developer portal, or remove platforms.discord.listen and platforms.discord.message_content."
)
NETWORK = (aiohttp.ClientError, OSError)  # TimeoutError is an OSError

_GONE = {
    10003: "the channel was deleted",
    10004: "the bot has left the server",
    50001: "the bot has no access to the channel",
    50007: "the person does not accept the bot's DMs",
    50083: "the thread is archived",
    50278: "the person shares no server with the bot",
    160005: "the thread is locked",
}
_SLOW_DOWN = (20016, 20028, 20029, 40003, 40004, 40062)  # which need not come with status 429
UNKNOWN_MESSAGE = 10008
MISSING_PERMISSIONS = 50013


class Deleted(Gone):
    """The message itself is gone, and not only the way to it."""


@asynccontextmanager
async def calling_discord(patience: float = 120) -> AsyncIterator[None]:
    """Turn the errors of REST calls into the core's.

    Wrap nothing else in it, or a full disk would pass for a network error.
    """
    try:
        async with asyncio.timeout(patience):
            yield
    except discord.LoginFailure:
        raise OperatorError(BAD_TOKEN) from None
    except discord.RateLimited as error:
        raise TryLater("Discord's rate limit was reached", error.retry_after) from error
    except discord.HTTPException as error:
        raise _sorted(error) from error
    except NETWORK as error:
        raise TryLater(f"Discord did not answer ({type(error).__name__})") from error


def _sorted(error: discord.HTTPException) -> Exception:
    if error.status == 401:
        return OperatorError(BAD_TOKEN)
    if error.status == 429 or error.code in _SLOW_DOWN:
        return TryLater("Discord's rate limit was reached", _retry_after(error))
    if (error.status >= 500 and error.status != 501) or error.status == 408:
        return TryLater(f"Discord answered with HTTP {error.status}")
    if error.code in _GONE:
        return Gone(f"Discord: {_GONE[error.code]}")
    if error.code == UNKNOWN_MESSAGE or (error.status == 400 and "message_reference" in error.text):
        return Deleted("Discord: the message was deleted")
    if error.code == MISSING_PERMISSIONS:
        return Refused(
            "Discord: the bot may not post there. "
            "Give it Send Messages and Send Messages in Threads in that channel."
        )
    detail = " ".join(error.text.split())[:200]
    return Refused(f"Discord answered with HTTP {error.status}, code {error.code}: {detail}")


def _retry_after(error: discord.HTTPException) -> float:
    try:
        return float(error.response.headers["Retry-After"])
    except (KeyError, ValueError):
        return 5
