"""Keep track of the posts that the bot made outside the conversation of their thread.

A post from a schedule or a tool belongs to the turn that wrote it. When someone answers it, their
thread's history would lack it, so the host is given a copy under an id of its own.
"""

import asyncio

from pydantic import JsonValue

from denizen.adapters.bluesky.decoding import items
from denizen.core.platform.interface import Host

_KEY, _KEPT = "unprompted", 1000


class OwnPosts:
    def __init__(self, host: Host) -> None:
        self._host, self._saving = host, asyncio.Lock()

    async def add(self, uri: str) -> None:
        async with self._saving:
            kept: list[JsonValue] = [one for one in await self._load() if one != uri]
            await self._host.save(_KEY, [*kept, uri][-_KEPT:])

    async def copy_ids(self) -> dict[str, str]:
        """Return the id of each one's copy, by its URI."""
        return {uri: f"{uri}#copy" for uri in await self._load()}

    async def deleted(self, uri: str) -> None:
        if copy := (await self.copy_ids()).get(uri):
            await self._host.deleted(copy)

    async def _load(self) -> list[str]:
        return items(await self._host.load(_KEY))
