"""Run one of `bots/examples/` in this process, with only its addresses changed."""

import asyncio
import os
from contextlib import asynccontextmanager
from importlib.resources import files
from unittest import mock

from ruamel.yaml import YAML

from denizen.config.loader import load_config
from denizen.core.app.runtime import Runtime
from denizen.core.app.service import Service
from tests.end_to_end.processes import unfinished
from tests.support import eventually


def install(site, example, stages, **variables):
    keys = YAML(typ="safe").load((files("denizen") / "bots" / "examples" / example).read_text())
    for name, platform in keys["platforms"].items():
        for key, value in stages[name].settings.items():
            if key in platform:
                variables[platform[key].strip("${}")] = value
            else:
                platform[key] = value
    site.write_bot(**keys)
    (site.folder / ".env").write_text("".join(f"{k}={v}\n" for k, v in variables.items()))


@asynccontextmanager
async def opened(site):
    with mock.patch.dict(os.environ):  # a runtime exports its `.env`
        runtime = Runtime(load_config(site.config))
        try:
            yield runtime
        finally:
            await asyncio.to_thread(runtime.close)


@asynccontextmanager
async def serving(site, stages):
    stop = asyncio.Event()
    async with opened(site) as runtime, asyncio.TaskGroup() as tasks:
        tasks.create_task(Service(runtime).run(stop))
        for stage in stages.values():
            await stage.ready()
        yield
        await idle(site)
        stop.set()


async def idle(site):
    await eventually(lambda: not unfinished(site))


async def posted(stage, start, timeout=120):
    """The bot's first post that begins so."""

    async def find():
        return next((post for post in await stage.posts() if post.text.startswith(start)), None)

    return await eventually(find, timeout)
