"""`denizen run` and `denizen worker`, and their signals."""

import asyncio
import signal
from contextlib import suppress

from denizen.core.app.runtime import Runtime
from denizen.core.app.service import Service
from denizen.core.base.errors import OperatorError


async def run(runtime: Runtime, dry_run: bool) -> None:
    await _until_signalled(Service(runtime, dry_run=dry_run))


async def work(runtime: Runtime) -> None:
    if not runtime.db.is_shared:
        raise OperatorError("a worker needs Postgres; set database_url, or use `denizen run` alone")
    await _until_signalled(Service(runtime, serves_http=False))


async def _until_signalled(bots: Service) -> None:
    """Run the bots until a signal comes.

    One signal lets the running turns finish, and a second leaves them for the next start.
    """
    stop = asyncio.Event()
    service = asyncio.create_task(bots.run(stop))
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):  # Windows, where Ctrl-C cancels
            asyncio.get_running_loop().add_signal_handler(
                number, lambda: service.cancel() if stop.is_set() else stop.set()
            )
    with suppress(asyncio.CancelledError):
        await service
