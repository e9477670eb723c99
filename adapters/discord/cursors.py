"""How far each channel has been read, kept across restarts."""

from collections import Counter

from denizen.core.platform.interface import Host

_SAVE_EVERY = 50
_MOST_DMS = 1000


class Cursors:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._unsaved: Counter[int] = Counter()

    async def get(self, channel: int) -> int:
        """Return the id up to which the host has every message, or 0 for an unread channel."""
        saved = await self._host.load(f"cursor:{channel}")
        return int(saved) if isinstance(saved, str) else 0

    async def advance(self, channel: int, message: int) -> None:
        self._unsaved.pop(channel, None)
        if message > await self.get(channel):
            await self._host.save(f"cursor:{channel}", str(message))

    async def skip(self, channel: int, message: int) -> None:
        """Pass a message that was not for the bot. Reading a few again is cheaper than a write."""
        self._unsaved[channel] += 1
        if self._unsaved[channel] >= _SAVE_EVERY:
            await self.advance(channel, message)

    async def dms(self) -> list[int]:
        """Return the saved DM channels, recent ones first. Discord does not list them for a bot."""
        saved = await self._host.load("dms")
        return [int(str(channel)) for channel in saved] if isinstance(saved, list) else []

    async def note_dm(self, channel: int) -> None:
        known = await self.dms()
        if channel not in known[: _MOST_DMS // 2]:
            ordered = [channel, *(other for other in known if other != channel)]
            await self._host.save("dms", [str(dm) for dm in ordered[:_MOST_DMS]])
