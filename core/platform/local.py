"""The base of every surface that connects to nothing: the terminal, the API, events and replay."""

import asyncio

from denizen.core.platform.interface import Adapter, Host, Platform, Receipt


class LocalPlatform(Platform):
    """A platform with no settings and no limit on a post's length."""

    def adapter(self, host: Host) -> Adapter:
        raise TypeError("a local surface is given its adapter, and makes no connection")


class LocalAdapter(Adapter):
    """An adapter whose messages are handed in by this process. A subclass supplies `send`."""

    async def connect(self) -> str:
        return "local"

    async def listen(self) -> None:
        await asyncio.Future()

    async def delete(self, receipt: Receipt) -> None:
        """Do nothing, since what was shown cannot be taken back."""

    async def close(self) -> None:
        """Do nothing, since no socket is held."""
