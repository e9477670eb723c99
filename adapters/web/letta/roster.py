"""Every running bot is an agent. Changing one means changing its file, and loading it again."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from denizen.adapters.web.letta import shapes
from denizen.adapters.web.letta.wire import Json, no_route
from denizen.adapters.web.surface import require_loaded, running_bot
from denizen.core.admin import Session
from denizen.core.admin.transfer.letta_files import Files
from denizen.core.app.service import Service
from denizen.core.bot import Bot

T = TypeVar("T")


class Roster:
    def __init__(self, service: Service) -> None:
        self.service, self.runtime, self.db = service, service.runtime, service.runtime.db
        self._lock = asyncio.Lock()

    def bots(self) -> list[Bot]:
        require_loaded(self.service)
        return list(self.runtime.bots.values())

    def bot(self, agent_id: str) -> Bot:
        if not agent_id.startswith("agent-"):  # such as /agents/count
            raise no_route(f"{agent_id[:100]!r} is no agent's id, and such a route")
        return running_bot(self.service, agent_id.removeprefix("agent-"))

    async def change(self, work: Callable[[Files], T], *, closing: Bot | None = None) -> T:
        """Do some work in one transaction, and load the bots whose files it has changed."""

        def write(session: Session, bots: list[Bot]) -> tuple[T, list[str]]:
            files = Files(session, self.runtime.config, bots)
            return work(files), files.save()

        async def whole() -> T:
            async with self._lock:
                result, names = await self.db.write(write, self.bots())
                for name in names:
                    await self.runtime.open_bot(name)
                if closing:
                    await self.runtime.close_bot(closing.name)
                return result

        if not closing:  # deleting is a way to make space
            self.db.require_space()
        return await asyncio.shield(whole())

    async def shown(self, name: str) -> Json:
        return await self.db.read(shapes.agent, running_bot(self.service, name))
