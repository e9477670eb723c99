"""`denizen run`, in this process, on a free loopback port."""

import asyncio
from contextlib import asynccontextmanager

from denizen.adapters.web.server import operator_token
from denizen.core.app.service import Service
from tests.support import eventually


@asynccontextmanager
async def serving(site, **options):
    """Yields the address, the token and the service. Leaving and entering again is a restart."""
    runtime, stop = site.runtime(), asyncio.Event()
    service = Service(runtime, **options)
    running = asyncio.create_task(service.run(stop))
    try:
        await eventually(lambda: running.done() or (service.loaded and service.address))
        assert not running.done()
        yield service.address, operator_token(service)[0], service
    finally:
        stop.set()
        try:
            await running
        finally:
            await asyncio.to_thread(runtime.close)
