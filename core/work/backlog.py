"""Keep the jobs that are ready to start, in an order in which no room starves another."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from itertools import count

from denizen.core.store.queue import ASK, BACKGROUND, EVENT, Head


class Backlog:
    """The ready jobs of each pool of slots. Adding or taking one costs the same however many wait.

    The room with the fewest running jobs goes first, and then the one that was served longest ago.
    """

    def __init__(self) -> None:
        self.lanes: set[str] = set()
        self._waiting: dict[tuple[str, str], deque[Head]] = {}
        self._rooms: dict[str, list[tuple[int, int, str]]] = defaultdict(list)
        """For each pool, a heap of rooms, by when each was served and by its first job's id."""
        self._served: dict[str, int] = {}
        self._clock = count(1)

    @property
    def pools(self) -> list[str]:
        """Return the pools that have a job waiting."""
        return [pool for pool, rooms in self._rooms.items() if rooms]

    def clear(self, busy_rooms: Collection[str]) -> None:
        """Drop every job, and forget when the rooms that are no longer busy were served."""
        self.lanes.clear()
        self._waiting.clear()
        self._rooms.clear()
        self._served = {room: at for room, at in self._served.items() if room in busy_rooms}

    def add(self, heads: Iterable[Head]) -> None:
        """Add the jobs whose lanes are not here yet."""
        for head in (head for head in heads if head.lane not in self.lanes):
            self.lanes.add(head.lane)
            waiting = self._waiting.setdefault((pool_of(head), head.room), deque())
            waiting.append(head)
            if len(waiting) == 1:
                self._line_up(head)

    def take(self, pool: str, running: Counter[str]) -> Head:
        """Remove and return a pool's next job, given how many jobs each room has running."""
        rooms = self._rooms[pool]
        seen = [heapq.heappop(rooms)]
        while rooms and running[seen[-1][2]]:  # an idle room cannot be bettered
            seen.append(heapq.heappop(rooms))
        *_, room = chosen = min(seen, key=lambda one: running[one[2]])
        for other in (one for one in seen if one is not chosen):
            heapq.heappush(rooms, other)
        waiting = self._waiting[pool, room]
        head, self._served[room] = waiting.popleft(), next(self._clock)
        self.lanes.remove(head.lane)
        if waiting:
            self._line_up(waiting[0])
        else:
            del self._waiting[pool, room]
        return head

    def _line_up(self, first: Head) -> None:
        place = (self._served.get(first.room, 0), first.id, first.room)
        heapq.heappush(self._rooms[pool_of(first)], place)


def pool_of(head: Head) -> str:
    """Return a job's pool of slots. Posts and commands have theirs, so no model holds them up."""
    if head.kind in BACKGROUND:
        return "background"
    return head.kind if head.kind in ("reply", "listen", EVENT, ASK) else "quick"
