"""Whether a message's author is one of the team."""

import time
from collections.abc import Collection

import discord

from denizen.adapters.discord.client import Client, Payload
from denizen.adapters.discord.failures import calling_discord
from denizen.core.base.errors import Gone, Refused, TryLater

_ROLES_LAST = 600
_MOST_KEPT = 10_000


class Staff:
    def __init__(self, client: Client, ids: Collection[str]) -> None:
        self._client = client
        self._ids = frozenset(ids)
        self._asked: dict[tuple[int, str], tuple[float, bool]] = {}

    async def wrote(self, data: Payload, guild: discord.Guild | None) -> bool:
        user = str(data["author"]["id"])
        if user in self._ids:
            return True
        if guild is None or data.get("webhook_id"):
            return False
        if "member" in data:
            return self._has_role(data["member"])
        if not any(guild.get_role(int(role)) for role in self._ids):
            return False
        until, verdict = self._asked.get((guild.id, user), (0, False))
        if until < time.monotonic():  # history does not say which roles an author holds
            try:
                async with calling_discord(patience=15):
                    verdict = self._has_role(await self._client.http.get_member(guild.id, user))
            except (Refused, Gone):
                verdict = False
            except TryLater:
                return verdict
            if len(self._asked) >= _MOST_KEPT:
                self._asked.clear()
            self._asked[guild.id, user] = (time.monotonic() + _ROLES_LAST, verdict)
        return verdict

    def _has_role(self, member: object) -> bool:
        roles = member.get("roles", ()) if isinstance(member, dict) else ()
        return not self._ids.isdisjoint(map(str, roles))
