"""`denizen check --online`: try each model, the embedder, and each login."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path

from denizen.adapters.terminal.printing import complain, say
from denizen.config.models import ModelSettings, SingleModel
from denizen.core.abilities.tools.checking import server_trials
from denizen.core.app.connection import Connection
from denizen.core.app.runtime import Runtime
from denizen.core.base import secrets
from denizen.core.base.errors import OperatorError, TryLater
from denizen.core.base.via import Via
from denizen.core.bot import Bot, Surface
from denizen.core.models import catalog, findings
from denizen.core.models.client import Model, Request
from denizen.core.models.trial import try_out
from denizen.core.platform.interface import Platform, installed_platforms
from denizen.core.store.tables import now
from denizen.core.work.retries import reason_for

_LOGIN_SECONDS = 60


async def check(runtime: Runtime) -> bool:
    """Try everything that needs a connection, and return whether all of it works.

    What is wrong in the files has been reported already, and is skipped.
    """
    results: list[bool] = []
    models: list[ModelSettings] = []
    for name in runtime.config.bot_names():
        with suppress(OperatorError):
            bot = await runtime.open_bot(name)
            used = [chosen for _, chosen in bot.file.every_model()]
            answering = []
            for settings in (_alone(model) for chosen in used for model in chosen.chain):
                if settings not in models:
                    models.append(settings)
                    results.append(await _attempt(name, _ask(settings)))
                    answering += [settings] if results[-1] else []
            for settings in answering:
                results.append(await _attempt(name, _try_out(settings, runtime.config.data_dir)))
            for key in bot.settings.platforms:
                with suppress(OperatorError):
                    platform = bot.file.platform(key, installed_platforms())
                    results.append(await _attempt(f"{name} on {key}", _log_in(bot, key, platform)))
            for what, trial in server_trials(bot):
                results.append(await _attempt(f"{name}: {what}", trial))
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


def _alone(model: SingleModel) -> ModelSettings:
    return ModelSettings.model_validate(dict(model) | {"retries": 0, "fallbacks": []})


async def _ask(settings: ModelSettings) -> str:
    model = Model(settings)
    answer = await model.ask(Request([{"role": "user", "content": "Say only: ok"}], max_tokens=100))
    return f"model {model.description} answers, in {answer.seconds:.1f} s"


async def _try_out(settings: ModelSettings, data_dir: Path) -> str:
    """Find what a model can do, and keep that for the bots that use it."""
    chosen = catalog.choose(settings).settings
    trial = await try_out(chosen)
    findings.save(data_dir, chosen, trial.finding)
    return f"model {chosen.name}:" + "".join(f"\n  - {line}" for line in trial.report)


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
