"""A bot that runs in the caller's own event loop."""

import asyncio
import os
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypedDict, Unpack

from pydantic import ValidationError

from denizen.config.loader import load_config
from denizen.core.admin.review import ratings
from denizen.core.admin.review.ratings import Rating
from denizen.core.app.direct import Direct
from denizen.core.app.runtime import Runtime
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Audience, Message
from denizen.core.bot import Bot


class Setting(TypedDict, total=False):
    """Who speaks and where, as in a message line. By default, in private on `python`."""

    name: str
    platform: str
    audience: Audience
    community: str
    room: str
    thread: str


def message_from(user: str, text: str, setting: Setting, id: str | None = None) -> Message:
    if unknown := setting.keys() - Setting.__optional_keys__:
        known = ", ".join(sorted(Setting.__optional_keys__))
        raise OperatorError(f"unknown argument '{min(unknown)}'; choose from {known}")
    platform = setting.get("platform", "python").strip().lower()
    if ":" in platform:
        raise OperatorError("platform: a colon ends it in PLATFORM:USER; leave that out")
    given = {"id": id or uuid.uuid4().hex[:16], "platform": platform, "user": user, "text": text}
    try:
        return Message.model_validate({**setting, **given})
    except ValidationError as error:
        first = error.errors()[0]
        raise OperatorError(f"{first['loc'][0]}: {first['msg']}") from None


class LocalBot:
    """What `open_bot` gives. Its constructor is private."""

    def __init__(self, runtime: Runtime, bot: Bot, surface: Direct) -> None:
        self._runtime, self._bot, self._surface = runtime, bot, surface

    async def say(
        self, text: str, *, user: str, id: str | None = None, **setting: Unpack[Setting]
    ) -> str | None:
        """Send a message and return the reply, or None if the bot is silent or the reply is held.

        It raises `TryLater` in an outage.
        """
        message = message_from(user, text, setting, id)
        return await self._surface.reply(self._runtime, self._bot, message)

    async def rate(
        self, id: str, rating: Rating | None, *, user: str, platform: str = "python"
    ) -> None:
        """Rate the reply to the message with this id as `good` or `bad`. None takes that back."""
        rater = message_from(user, "", {"platform": platform}, id)
        await self._bot.db.write(
            ratings.rate, self._bot, rater.platform, rater.id, rater.user, rating
        )

    async def rest(self) -> None:
        """Learn now from all that was said, without waiting for conversations to go quiet."""
        await self._runtime.worker.settle(background=True)


@asynccontextmanager
async def open_bot(
    bot: str, config: str | os.PathLike[str] = "denizen.yaml"
) -> AsyncIterator[LocalBot]:
    """Run a bot, on none of its platforms, for as long as the block lasts."""
    async with working(bot, Path(config)) as parts:
        yield LocalBot(*parts)


@asynccontextmanager
async def working(name: str, config: Path) -> AsyncIterator[tuple[Runtime, Bot, Direct]]:
    """Run a bot in this process, and yield its runtime, the bot and its surface.

    Two programs at once get two surfaces; a later one takes over what the first left undone.
    """
    runtime = Runtime(load_config(config))
    try:
        with runtime.slot("python") as slot:
            bot, surface = await runtime.open_bot(name), Direct(slot)
            await runtime.attach(bot, surface, slot)
            async with runtime.working():
                yield runtime, bot, surface
    finally:
        await asyncio.to_thread(runtime.close)
