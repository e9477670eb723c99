"""Report likes of the bot's posts to the host as reactions. They start no turn."""

from datetime import datetime
from typing import Any

from denizen.adapters.bluesky.decoding import dig, string, time_of
from denizen.adapters.bluesky.moderation import Moderation
from denizen.adapters.bluesky.posts import POST
from denizen.core.platform.interface import Host

HEART = "❤️"


class Likes:
    def __init__(self, host: Host, moderation: Moderation) -> None:
        self._host, self._moderation = host, moderation
        self._reported: dict[tuple[str, str], datetime] = {}
        """When each like was made, by its post and its author."""

    async def update(self, notifications: list[Any], *, complete: bool) -> None:
        """Report the new likes. If the list is `complete`, one that has left it was taken back."""
        floor, listed = self._host.catch_up_from, set()
        for item in notifications:
            post, did = like = string(item, "reasonSubject"), string(item, "author", "did")
            time = time_of(string(item, "indexedAt"))
            if dig(item, "reason") != "like" or f"/{POST}/" not in post or not time or time < floor:
                continue
            listed.add(like)
            if like not in self._reported and not await self._is_hidden(item, did):
                await self._host.reacted(post, did, HEART)
                self._reported[like] = time
        for like in self._reported.keys() - listed if complete else ():
            if self._reported.pop(like) >= floor:
                await self._host.reacted(*like, HEART, removed=True)

    async def _is_hidden(self, item: Any, did: str) -> bool:
        given = dig(item, "author", "labels")
        return (await self._moderation.verdict(given, did, on_profile=False)).hides
