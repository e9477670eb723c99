"""Remove the bytes of erased rows from the database, and their vectors from Chroma.

Erasing leaves a request for the database, and one for each bot whose index it concerns. A request
stays until its work is done, so it outlives a crash. Turns go on meanwhile.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import TypedDict

from sqlmodel import Session

from denizen.core.search import vectors
from denizen.core.search.index import VectorIndex
from denizen.core.store import state
from denizen.core.store.tables import now

_REQUESTS, _NOT_BEFORE = "scrub-requests", "scrubs-not-before"
_REQUEST_OF_0_1_0 = "scrub-wanted"
_DATABASE = state.EVERY_BOT
_WITHIN = timedelta(hours=1)
_REST = 20  # times as long as the work last took, so that nobody can keep the machine busy


class Request(TypedDict):
    by: str
    count: int
    """It changes with each erasure, so that one which comes during the work is not lost."""


Requests = dict[str, Request]
"""By the name of the bot whose index is to be rebuilt, or `_DATABASE`."""


def request(session: Session, bots: Iterable[str] = ()) -> None:
    """Have the database scrubbed within the hour, and the indexes of these bots rebuilt."""
    _request(session, {_DATABASE, *bots}, _WITHIN)


def hurry(session: Session, bot: str) -> None:
    """Have what was erased from a bot's memory scrubbed as soon as may be."""
    _request(session, {_DATABASE, *_pending(session).keys() & {bot}}, timedelta(0))


async def scrub_database(index: VectorIndex, *, at_once: bool = False) -> None:
    """Remove erased bytes from the database, if that is due."""

    def wanted(session: Session) -> Requests:
        return {key: one for key, one in _due(session, at_once).items() if key == _DATABASE}

    await _serve(index, "scrub", wanted, lambda _: index.db.scrub(), waits=at_once)


async def scrub_indexes(
    index: VectorIndex, *, at_once: bool = False, leaving: Requests | None = None
) -> None:
    """Rebuild the indexes that hold erased vectors, if that is due. It can take minutes."""

    def wanted(session: Session) -> Requests:
        due = _due(session, at_once).items()
        return {
            bot: one for bot, one in due if bot != _DATABASE and one != (leaving or {}).get(bot)
        }

    await _serve(index, "reindex", wanted, index.rebuild, waits=at_once)


async def scrub(index: VectorIndex, *, at_once: bool = False) -> None:
    """Remove erased bytes from the disk. With `at_once`, all are gone when this returns."""
    await scrub_database(index, at_once=at_once)
    await scrub_indexes(index, at_once=at_once)


@asynccontextmanager
async def scrubbed(index: VectorIndex) -> AsyncIterator[None]:
    """Scrub the disk of what the block erases, when it ends. Other bots' indexes can wait."""
    before = await index.db.read(_pending)
    yield
    await scrub_database(index, at_once=True)
    await scrub_indexes(index, at_once=True, leaving=before)


async def _serve(
    index: VectorIndex,
    lock: str,
    wanted: Callable[[Session], Requests],
    work: Callable[[list[str]], Awaitable[None]],
    *,
    waits: bool,
) -> None:
    """Do the work that is wanted, in one process at a time."""
    db = index.db
    if not await db.read(wanted):
        return
    async with index.scrubbing[lock]:
        while not await db.leads(lock):
            if not waits:
                return
            await asyncio.sleep(0.2)
        try:
            if requests := await db.read(wanted):
                began = time.monotonic()
                try:
                    await work(list(requests))
                except Exception:
                    await db.write(_rest, requests, time.monotonic() - began)
                    raise
                await db.write(_finish, requests, time.monotonic() - began)
        finally:
            await asyncio.to_thread(db.locks.release, lock)


def _pending(session: Session) -> Requests:
    if earlier := state.load(session, state.EVERY_BOT, _REQUEST_OF_0_1_0):  # it names no bot
        return dict.fromkeys([_DATABASE, *vectors.bots(session)], earlier)
    return state.load(session, state.EVERY_BOT, _REQUESTS) or {}


def _save(session: Session, requests: Requests) -> None:
    state.save(session, state.EVERY_BOT, _REQUEST_OF_0_1_0, None)
    state.save(session, state.EVERY_BOT, _REQUESTS, requests or None)


def _request(session: Session, keys: set[str], within: timedelta) -> None:
    requests, by = _pending(session), (now() + within).isoformat()
    for key in keys:
        earlier = requests.get(key, Request(by=by, count=0))
        requests[key] = Request(by=min(by, earlier["by"]), count=earlier["count"] + 1)
    _save(session, requests)


def _due(session: Session, at_once: bool) -> Requests:
    resting, time_now = state.load(session, state.EVERY_BOT, _NOT_BEFORE) or {}, now().isoformat()
    return {
        key: one
        for key, one in _pending(session).items()
        if at_once or time_now >= max(one["by"], resting.get(key, ""))
    }


def _finish(session: Session, served: Requests, seconds: float) -> None:
    _rest(session, served, seconds)
    _save(session, {key: one for key, one in _pending(session).items() if one != served.get(key)})


def _rest(session: Session, keys: Iterable[str], seconds: float) -> None:
    resting = state.load(session, state.EVERY_BOT, _NOT_BEFORE) or {}
    until = (now() + timedelta(seconds=_REST * seconds)).isoformat()
    state.save(session, state.EVERY_BOT, _NOT_BEFORE, resting | dict.fromkeys(keys, until))
