"""Show that a reply is on its way: in an agent's status line, or else with a reaction."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from pydantic import JsonValue

from denizen.adapters.slack.api import Api, Denied, Identity, Json
from denizen.adapters.slack.reactions import react
from denizen.adapters.slack.tools import WORKING
from denizen.core.base.errors import TryLater

Route = Mapping[str, JsonValue]


async def show_working(api: Api, me: Identity, route: Route, done: asyncio.Event) -> None:
    if not route.get("ts"):
        return
    if me.is_agent and route.get("thread_ts"):
        with suppress(Denied):  # the workspace may have agents turned off
            with suppress(TryLater):  # it may have landed, so it is cleared all the same
                await _set_status(api, route, "processing")
            await done.wait()
            return await _set_status(api, route, "active", insist=True)
    reaction = {"channel": route["channel"], "timestamp": route["ts"], "name": WORKING}
    with suppress(TryLater):
        await react(api, reaction)
    await done.wait()
    await api.call("reactions.remove", insist=True, **reaction)


async def clear_status(api: Api, me: Identity, route: Route) -> None:
    """End the status line that a process which was killed mid-turn may have left in a thread."""
    if me.is_agent and route.get("thread_ts"):
        with suppress(Denied, TryLater):
            await _set_status(api, route, "active")


async def clear_leftover(api: Api, me: Identity, channel: str, raw: Json) -> None:
    """Remove the reaction that a process which was killed mid-turn left on a message."""
    for reaction in raw.get("reactions") or ():
        if reaction.get("name") == WORKING and me.user in reaction.get("users", ()):
            with suppress(Denied, TryLater):
                await api.call(
                    "reactions.remove", channel=channel, timestamp=raw["ts"], name=WORKING
                )


async def _set_status(api: Api, route: Route, status: str, *, insist: bool = False) -> None:
    session = {"channel_id": route["channel"], "thread_ts": route["thread_ts"]}
    await api.call("agents.sessions.setStatus", insist=insist, status=status, **session)
