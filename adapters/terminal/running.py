"""`denizen run`, and its signals."""

import asyncio
import signal
from contextlib import suppress

from denizen.core.runtime import Runtime
from denizen.core.service import Service


async def run(runtime: Runtime, dry_run: bool) -> None:
    """One signal finishes the turns in hand; a second leaves them for the next start."""
    stop = asyncio.Event()
    service = asyncio.create_task(Service(runtime, dry_run=dry_run).run(stop))
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):  # Windows, where Ctrl-C cancels
            asyncio.get_running_loop().add_signal_handler(
                number, lambda: service.cancel() if stop.is_set() else stop.set()
            )
    with suppress(asyncio.CancelledError):
        await service
