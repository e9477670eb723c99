"""Queue calls for a server that runs only a few at once, with replies first."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import count
from typing import TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")

# A turn's next step often follows within moments. Background work in between would push its
# prompt out of the server's cache, and the slower the server, the more that costs.
_PAUSE_SHARE, _LONGEST_PAUSE = 0.25, 10


class Priority(IntEnum):
    REPLY = 0
    QUICK = 1
    BACKGROUND = 2


@dataclass(eq=False)
class _Claim:
    priority: Priority
    place: int
    scope: asyncio.Timeout
    granted: asyncio.Event = field(default_factory=asyncio.Event)


class Slots:
    def __init__(self, size: int) -> None:
        self.size = size
        self._claims: list[_Claim] = []
        self._places = count()
        self._paused_until = 0.0

    async def run(self, priority: Priority, call: Callable[[], Awaitable[T]]) -> T:
        """Make the call in its turn. One in the background gives way, and is then made again."""
        place = next(self._places)
        while True:
            try:
                async with asyncio.timeout(None) as scope:  # which `_grant` can end at any time
                    return await self._hold(_Claim(priority, place, scope), call)
            except TimeoutError:
                if not scope.expired():
                    raise

    async def _hold(self, claim: _Claim, call: Callable[[], Awaitable[T]]) -> T:
        self._claims.append(claim)
        try:
            self._grant()
            await claim.granted.wait()
            started = time.monotonic()
            result = await call()
            if claim.priority != Priority.BACKGROUND:
                pause = min(_LONGEST_PAUSE, _PAUSE_SHARE * (time.monotonic() - started))
                self._paused_until = max(self._paused_until, time.monotonic() + pause)
            return result
        finally:
            self._claims.remove(claim)
            self._grant()

    def _grant(self) -> None:
        """Give out the free slots, and end as many background calls as others are waiting for."""
        running = [claim for claim in self._claims if claim.granted.is_set()]
        waiting = [claim for claim in self._claims if not claim.granted.is_set()]
        yielding = [claim for claim in running if claim.priority == Priority.BACKGROUND]
        free = self.size - len(running)
        for claim in sorted(waiting, key=lambda claim: (claim.priority, claim.place)):
            background = claim.priority == Priority.BACKGROUND
            if background and (pause := self._paused_until - time.monotonic()) > 0:
                asyncio.get_running_loop().call_later(pause, self._grant)
                return
            if free > 0:
                free -= 1
                claim.granted.set()
            elif yielding and not background and not (scope := yielding.pop().scope).expired():
                scope.reschedule(0)


_by_loop: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[str, Slots]] = WeakKeyDictionary()


def slots_of(server: str, told: int | None, assumed: int | None) -> Slots | None:
    """Return the queue that all bots share for a server, or None if it needs none.

    What the operator has `told` of a server, for any model, holds over what is `assumed`.
    """
    known = _by_loop.setdefault(asyncio.get_running_loop(), {})
    if size := told or assumed:
        slots = known.setdefault(server, Slots(size))
        slots.size = told or slots.size
    return known.get(server)
