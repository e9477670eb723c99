"""Reactions: the ones that the model asks for, and the one that shows that the bot is working.

Slack has no typing sign for apps. Its thread status is deprecated, and an unthreaded DM has none.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import JsonValue

from denizen.adapters.slack.api import Api, Denied, Identity, Json
from denizen.adapters.slack.tools import WORKING
from denizen.core.base.errors import Gone, Refused, TryLater


async def react(api: Api, arguments: Mapping[str, Any]) -> None:
    try:
        await api.call("reactions.add", **arguments)
    except Denied as error:
        if error.code == "missing_scope":
            raise Refused(f"{error}; add reactions:write, then reinstall the app") from None
        if error.code != "already_reacted":  # an unknown emoji, or a message that takes none
            raise Gone(str(error)) from None


async def show_working(api: Api, route: Mapping[str, JsonValue], done: asyncio.Event) -> None:
    if not route.get("ts"):
        return
    reaction = {"channel": route["channel"], "timestamp": route["ts"], "name": WORKING}
    with suppress(TryLater):  # it may have landed, so it is cleared all the same
        await react(api, reaction)
    await done.wait()
    await api.call("reactions.remove", insist=True, **reaction)


async def clear_leftover(api: Api, me: Identity, channel: str, raw: Json) -> None:
    """A process that was killed mid-turn leaves its sign on a message that catching up reads."""
    for reaction in raw.get("reactions") or ():
        if reaction.get("name") == WORKING and me.user in reaction.get("users", ()):
            with suppress(Denied, TryLater):
                await api.call(
                    "reactions.remove", channel=channel, timestamp=raw["ts"], name=WORKING
                )
