"""Every running bot is an agent. Changing one means changing its file, and loading it again."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from denizen.adapters.web.letta import definitions
from denizen.adapters.web.letta.wire import Json, not_supported
from denizen.adapters.web.surface import require_loaded, running_bot
from denizen.config.loader import Config, read_env
from denizen.config.text_files import read_text
from denizen.core.admin import Session
from denizen.core.admin.transfer import bot_files, caller
from denizen.core.app.service import Service
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot
from denizen.core.store import state

T = TypeVar("T")
_LETTAS_NAME = {ours: theirs for theirs, ours in caller.BUILT_IN_TOOLS.items()}


class Files:
    """The bot files that one request changes. None is written unless all are valid."""

    def __init__(self, session: Session, config: Config) -> None:
        self._session, self._config = session, config
        self.changed: dict[Path, dict[str, Any]] = {}

    def new(self, name: str, keys: dict[str, Any]) -> dict[str, Any]:
        return self.changed.setdefault(bot_files.path_of(self._config, name), keys)

    def of(self, bot: Bot) -> dict[str, Any]:
        path = bot.file.document.path
        if path.suffix == ".md" or not state.load(self._session, bot.name, caller.ABOUT):
            raise OperatorError(f"{bot.name} did not come from Letta; edit {path.name} yourself")
        if path not in self.changed:
            self._config.bot(bot.name)  # the operator may have broken it meanwhile
            self.changed[path] = bot_files.read(read_text(path))
        return self.changed[path]

    def save(self) -> None:
        texts = {path: bot_files.render(path, keys) for path, keys in self.changed.items()}
        for path, text in texts.items():
            bot_files.validate(path, text, read_env(self._config.folder))
        self._session.flush()
        for path, text in texts.items():
            bot_files.save(path, text)


class Roster:
    def __init__(self, service: Service) -> None:
        self.service, self.runtime, self.db = service, service.runtime, service.runtime.db
        self.lock = asyncio.Lock()

    def bots(self) -> list[Bot]:
        require_loaded(self.service)
        return list(self.runtime.bots.values())

    def bot(self, agent_id: str) -> Bot:
        if not agent_id.startswith("agent-"):  # such as /agents/count
            raise not_supported(f"{agent_id[:100]!r} is no agent's id, and such a route")
        return running_bot(self.service, agent_id.removeprefix("agent-"))

    async def change(self, work: Callable[[Session, Files], T]) -> T:
        """One transaction. The bots whose files it changed are ready when this returns."""

        def write(session: Session) -> tuple[T, list[str]]:
            files = Files(session, self.runtime.config)
            result = work(session, files)
            files.save()
            return result, [path.stem for path in files.changed]

        async def whole() -> T:
            async with self.lock:
                result, names = await self.db.write(write)
                for name in names:
                    await self.runtime.open_bot(name)
                return result

        self.db.require_space()
        return await asyncio.shield(whole())

    async def shown(self, name: str) -> Json:
        return await self.db.read(shown, running_bot(self.service, name))


def shown(session: Session, bot: Bot) -> Json:
    about = state.load(session, bot.name, caller.ABOUT) or {}
    found = definitions.of_agent(session, bot)
    blocks = [definitions.shown(session, key, block) for key, block in found.items()]
    tools = [_LETTAS_NAME[one.use] for one in bot.settings.tool_entries if one.use in _LETTAS_NAME]
    model = bot.file.model
    return {
        "id": f"agent-{bot.name}",
        "name": about.get("name") or bot.name,
        "description": about.get("description") or None,
        "tags": about.get("tags", []),
        "metadata": about.get("metadata", {}),
        "agent_type": "letta_v1_agent",
        "system": bot.settings.policies,
        "model": model.name,
        "llm_config": {
            "model": model.name,
            "model_endpoint_type": "openai",
            "context_window": model.context_window or 0,
        },
        "enable_sleeptime": bot.settings.sleep.enabled,
        "blocks": blocks,
        "memory": {"blocks": blocks},
        "tools": [{"id": f"tool-{name}", "name": name} for name in about.get("tools", []) + tools],
        "sources": [],
    }
