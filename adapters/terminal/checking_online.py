"""`denizen check --online`: try each model, the embedder, and each login."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress

from denizen.adapters.terminal.printing import complain, say
from denizen.config.models import ModelSettings, SingleModel
from denizen.core.agent.memory_tools import memory_tools
from denizen.core.app.connection import Connection
from denizen.core.app.runtime import Runtime
from denizen.core.base import secrets
from denizen.core.base.errors import OperatorError, TryLater
from denizen.core.base.via import Via
from denizen.core.bot import Bot, Surface
from denizen.core.models.client import Model, Request
from denizen.core.platform.interface import Platform, installed_platforms
from denizen.core.store.tables import now
from denizen.core.work.retries import reason_for

_LOGIN_SECONDS = 60


async def check(runtime: Runtime) -> bool:
    """What is wrong in the files has been reported already, and is skipped."""
    results: list[bool] = []
    models: list[SingleModel] = []
    for name in runtime.config.bot_names():
        with suppress(OperatorError):
            bot = await runtime.open_bot(name)
            for model in [*bot.file.model.chain, *bot.file.sleep_model.chain]:
                if model not in models:
                    models.append(model)
                    results.append(await _attempt(name, _ask(model)))
            for key in bot.settings.platforms:
                with suppress(OperatorError):
                    platform = bot.file.platform(key, installed_platforms())
                    results.append(await _attempt(f"{name} on {key}", _log_in(bot, key, platform)))
    try:
        await runtime.index.embedder.query("hello")
    except TryLater:  # it has said why
        return False
    say(f"ok: embedder {runtime.index.embedder.name}")
    return all(results)


async def _attempt(what: str, trial: Awaitable[str]) -> bool:
    try:
        say(f"ok: {what}: {await trial}")
    except Exception as error:  # the edge of a connection
        complain(f"{what}: {reason_for(error)}")
        return False
    return True


async def _ask(settings: SingleModel) -> str:
    model = Model(ModelSettings.model_validate(dict(settings) | {"retries": 0, "fallbacks": []}))
    await model.ready()
    tools = [tool.schema for tool in memory_tools("search") if model.calls_tools]
    await model.ask(Request([{"role": "user", "content": "Say only: ok"}], tools))
    return f"model {model.description} answers"


async def _log_in(bot: Bot, name: str, platform: Platform) -> str:
    secrets.register(platform)
    host = Connection(bot, name, Surface(Via(name), platform), now())
    adapter = platform.adapter(host)
    try:
        async with asyncio.timeout(_LOGIN_SECONDS):
            return f"logged in as {await adapter.connect()}"
    except TimeoutError:
        raise TryLater(f"no answer in {_LOGIN_SECONDS} s; check the network") from None
    finally:
        await adapter.close()
