"""Poll the account's notifications, and hand those that address the bot to the host.

No cursor is saved. A notification can appear beneath newer ones, so no cursor would be safe: the
host's inbox says what is done, and a sweep of the whole catch-up window finds what is not.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

from denizen.adapters.bluesky.client import Client, Rejected, Unavailable, Unsupported
from denizen.adapters.bluesky.decoding import dig, items, stamp, time_of
from denizen.adapters.bluesky.posts import PostView
from denizen.adapters.bluesky.revisions import Revisions
from denizen.core.base.backoff import backoff
from denizen.core.platform.interface import Host

log = logging.getLogger(__name__)

MAX_PARENTS = 20
_OVERLAP = timedelta(seconds=30)
_SWEEP_EVERY = timedelta(minutes=10)
_BACKDATING = timedelta(days=1)  # how far beneath the catch-up window a sweep looks
_FAILURES_TO_RIDE_OUT = 3


class Intake:
    def __init__(self, client: Client, host: Host, revisions: Revisions) -> None:
        self._client, self._host, self._revisions = client, host, revisions
        self._done: set[str] = set()
        self._unreadable_thread = ""

    async def run(self, pause: float) -> None:
        polled = swept = datetime.min.replace(tzinfo=UTC)
        failures = 0
        while True:
            started = datetime.now(UTC)
            sweep = not swept <= started < swept + _SWEEP_EVERY
            floor = self._host.catch_up_from - _BACKDATING if sweep else polled - _OVERLAP
            try:
                listed = await self._poll(floor)
            except Unavailable as error:
                failures += 1
                if failures > _FAILURES_TO_RIDE_OUT:
                    raise
                log.warning("%s; polling again", error)
                await asyncio.sleep(
                    max(error.after, backoff(failures, first=2 * pause, longest=300))
                )
                continue
            failures, polled = 0, started
            if sweep:
                swept, self._done = started, listed
            await asyncio.sleep(pause)

    async def _poll(self, floor: datetime) -> set[str]:
        """Deliver what is new, oldest first, and return the URIs of all that was listed."""
        listed, new = set(), {}
        async for post in self._notifications(floor):
            listed.add(post.uri)
            if post.uri in self._done or not post.addresses(self._client.did):
                continue
            if post.time < self._host.catch_up_from or await self._host.knows(post.uri):
                self._done.add(post.uri)
            else:
                new[post.uri] = post
        for post in sorted(new.values(), key=lambda post: post.time):
            await self._deliver(post)
            self._done.add(post.uri)
        return listed & self._done

    async def _deliver(self, post: PostView) -> None:
        own = self._client.did
        quoted, above = await self._context(post)
        context = [seen for seen in (*quoted, *above) if not await self._host.knows(seen.uri)]
        await self._revisions.watch([seen for seen in (*context, post) if seen.author.did != own])
        for earlier in context:
            await self._host.receive(earlier.message(own, addressed=False))
        about = [earlier for earlier in context if earlier.uri in post.refers_to]
        message = post.message(own, addressed=True, about=about)
        refers_to = tuple(dict.fromkeys([*post.refers_to, *(seen.uri for seen in quoted)]))
        await self._host.receive(message.model_copy(update={"refers_to": refers_to}))

    async def _notifications(self, floor: datetime) -> AsyncIterator[PostView]:
        """Whole pages, newest first, up to the one that reaches `floor`."""
        cursors: list[str] = []
        while True:
            try:
                page = await self._client.query(
                    "app.bsky.notification.listNotifications",
                    reasons=["mention", "reply", "quote"],
                    priority=False,
                    limit=100,
                    **({"cursor": cursors[-1]} if cursors else {}),
                )
            except Rejected as error:
                raise Unavailable(str(error)) from None
            posts = list(filter(None, map(PostView.parse, items(page.get("notifications")))))
            for post in posts:
                yield post
            cursor = page.get("cursor")
            if not cursor or cursor in cursors:
                return
            reached = _cursor_time(cursor) or min((post.listed_at for post in posts), default=None)
            if reached and reached < floor:
                return
            cursors.append(cursor if _inclusive(cursor) in cursors else _inclusive(cursor))

    async def _context(self, post: PostView) -> tuple[list[PostView], list[PostView]]:
        """What it and its parent quote, and the thread above from the top down."""
        if not post.refers_to:
            return [], []
        try:
            answer = await self._client.query(
                "app.bsky.feed.getPostThread", uri=post.uri, depth=0, parentHeight=MAX_PARENTS
            )
        except (Rejected, Unsupported):
            return [], []
        except Unavailable as error:
            if error.after or self._unreadable_thread != post.uri:
                self._unreadable_thread = post.uri
                raise
            return [], []  # it failed twice, and must not hold up every later message
        node = answer.get("thread")
        quoted = PostView.quoted_in(dig(node, "post"))
        views = []
        while node := dig(node, "parent"):
            views.append(dig(node, "post"))
        above = map(PostView.parse, reversed(views[:MAX_PARENTS]))
        # "What do you make of this?" is often asked beneath a post that only quotes another.
        beside = PostView.quoted_in(views[0]) if views else None
        return [earlier for earlier in (quoted, beside) if earlier], [p for p in above if p]


def _cursor_time(cursor: str) -> datetime | None:
    """Bluesky's cursors are times, though the protocol does not promise it."""
    return time_of(cursor) if cursor.endswith("Z") else None


def _inclusive(cursor: str) -> str:
    """A page starts strictly before its cursor, which would skip the rest of that millisecond."""
    time = _cursor_time(cursor)
    return cursor if time is None else stamp(time + timedelta(milliseconds=1))
