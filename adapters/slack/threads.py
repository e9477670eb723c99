"""Whether a reply in a thread is meant for the bot, though it does not mention it."""

import re

from pydantic import BaseModel

from denizen.adapters.slack.api import Identity, Json
from denizen.adapters.slack.content import mentioned
from denizen.adapters.slack.reading import Heard
from denizen.core.platform.interface import Host

_TO_A_GROUP = re.compile(r"<!(here|channel|everyone|subteam)\b")


class Thread(BaseModel):
    """Who first asked the bot, or was called in, in a thread.

    It holds the times, so that a message that is read twice is judged the same.
    """

    asked: dict[str, float] = {}
    """Who mentioned the bot."""
    called: dict[str, float] = {}
    """Who was called in by someone else. They answer that person, until they mention the bot."""


class Threads:
    def __init__(self, me: Identity, host: Host) -> None:
        self._me = me
        self._host = host

    async def join(self, channel: str, raw: Json) -> None:
        """Note a mention of the bot."""
        key, thread = await self._load(channel, raw)
        if (user := raw.get("user")) and user not in thread.asked:
            thread.asked[user] = float(raw["ts"])
            await self._host.save(key, thread.model_dump())

    async def heard(self, channel: str, raw: Json) -> Heard | None:
        """Judge a thread reply with no mention of the bot.

        The result is None unless the bot began the thread, or was mentioned in it before.
        """
        if raw.get("thread_ts") in (None, raw["ts"]):
            return None
        (key, thread), time = await self._load(channel, raw), float(raw["ts"])
        mine = raw.get("parent_user_id") == self._me.user
        if not mine and time < min(thread.asked.values(), default=float("inf")):
            return None
        text, user = raw.get("text") or "", raw.get("user") or ""
        others = [other for other in mentioned(raw) if other != user]
        if set(others) - set(thread.called):
            thread.called = dict.fromkeys(others, time) | thread.called
            await self._host.save(key, thread.model_dump())
        aside = thread.called.get(user, time) < time < thread.asked.get(user, float("inf"))
        if others or aside or _TO_A_GROUP.search(text) or raw.get("bot_id"):
            return "context"
        return "addressed"

    async def _load(self, channel: str, raw: Json) -> tuple[str, Thread]:
        key = f"thread:{channel}:{raw.get('thread_ts') or raw['ts']}"
        return key, Thread.model_validate(await self._host.load(key) or {})
