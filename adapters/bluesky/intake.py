"""Poll the account's notifications, and hand those that address the bot, and likes, to the host.

No cursor is saved. A notification can appear beneath newer ones, so no cursor would be safe: the
host's inbox says what is done, and a sweep of the whole catch-up window finds what is not.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta
from typing import Any

from denizen.adapters.bluesky.client import Client, Rejected, Unavailable
from denizen.adapters.bluesky.context import Context, Contexts
from denizen.adapters.bluesky.decoding import dig, items, stamp, string, time_of
from denizen.adapters.bluesky.likes import Likes
from denizen.adapters.bluesky.moderation import Moderation
from denizen.adapters.bluesky.own_posts import OwnPosts
from denizen.adapters.bluesky.posts import PostView
from denizen.adapters.bluesky.revisions import Revisions
from denizen.core.base.backoff import backoff
from denizen.core.platform.interface import Host

log = logging.getLogger(__name__)

_OVERLAP = timedelta(seconds=30)
_SWEEP_EVERY = timedelta(minutes=10)
_BACKDATING = timedelta(days=1)  # how far beneath the catch-up window a sweep looks
_FAILURES_TO_RIDE_OUT = 3


class Intake:
    def __init__(
        self,
        client: Client,
        host: Host,
        moderation: Moderation,
        revisions: Revisions,
        own: OwnPosts,
    ) -> None:
        self._client, self._host, self._moderation = client, host, moderation
        self._revisions, self._own = revisions, own
        self._contexts, self._likes = Contexts(client, moderation), Likes(host, moderation)
        self._done: set[str] = set()
        self._hidden: set[str] = set()

    async def run(self, pause: float) -> None:
        polled = swept = datetime.min.replace(tzinfo=UTC)
        failures = 0
        while True:
            started = datetime.now(UTC)
            sweep = not swept <= started < swept + _SWEEP_EVERY
            floor = self._host.catch_up_from - _BACKDATING if sweep else polled - _OVERLAP
            try:
                listed = await self._poll(floor, sweep=sweep)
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

    async def _poll(self, floor: datetime, *, sweep: bool) -> set[str]:
        """Deliver what is new, oldest first. Return the URIs of the listed posts that are done."""
        await self._moderation.refresh()
        notifications = [item async for item in self._notifications(floor)]
        listed, new = {string(item, "uri") for item in notifications}, {}
        for item in notifications:
            if dig(item, "reason") == "like" or string(item, "uri") in self._done:
                continue
            post = await self._moderation.post(item)
            if post is None or post.author.did == self._client.did:
                continue
            # Bluesky also says `reply` for what others tell each other further down a thread.
            if dig(item, "reason") not in ("mention", "quote") and not post.addresses(
                self._client.did
            ):
                continue
            if post.time < self._host.catch_up_from:
                self._done.add(post.uri)
            elif post.is_hidden:
                self._leave(post)
            elif await self._host.knows(post.uri):
                self._done.add(post.uri)
            else:
                new[post.uri] = post
        for post in sorted(new.values(), key=lambda post: post.time):
            await self._deliver(await self._contexts.around(post))
            self._done.add(post.uri)
        await self._likes.update(notifications, complete=sweep)
        if sweep:
            self._hidden &= listed
        return listed & self._done

    def _leave(self, post: PostView) -> None:
        """Log, once, that a post gets no answer. It is not done, since a label can be lifted."""
        if post.uri not in self._hidden:
            self._hidden.add(post.uri)
            why = ", ".join(post.verdict.hidden_by) or "hidden by the account, or an unknown label"
            log.info("Bluesky: moderation hides %s (%s), so it is not answered", post.uri, why)

    async def _deliver(self, context: Context) -> None:
        """Give the host a post, after those around it that the host lacks."""
        own, post, parent = self._client.did, context.post, context.parent
        copies = await self._own.copy_ids()
        around = [*context.quoted, *context.above]
        lacking = [x for x in around if x.uri in copies or not await self._host.knows(x.uri)]
        await self._revisions.watch([one for one in (*lacking, post) if one.author.did != own])
        for one in lacking:
            earlier = one.message(own, addressed=False, quote_shown=one is parent)
            await self._host.receive(
                earlier.model_copy(update={"id": copies.get(one.uri, one.uri)})
            )
        message = post.message(own, addressed=True, quote_shown=True)
        uris = dict.fromkeys([*post.refers_to, *(one.uri for one in context.quoted)])
        more = {
            "refers_to": tuple(copies.get(uri, uri) for uri in uris),
            "attachments": (*message.attachments, *context.images(own)),
        }
        await self._host.receive(message.model_copy(update=more))

    async def _notifications(self, floor: datetime) -> AsyncIterator[Any]:
        """Yield whole pages, newest first, up to the one that reaches `floor`."""
        cursors: list[str] = []
        while True:
            try:
                page = await self._client.query(
                    "app.bsky.notification.listNotifications",
                    reasons=["mention", "reply", "quote", "like"],
                    priority=False,
                    limit=100,
                    **({"cursor": cursors[-1]} if cursors else {}),
                )
            except Rejected as error:
                raise Unavailable(str(error)) from None
            listed = items(page.get("notifications"))
            for item in listed:
                yield item
            cursor = page.get("cursor")
            if not cursor or cursor in cursors:
                return
            times = filter(None, (time_of(string(item, "indexedAt")) for item in listed))
            reached = _cursor_time(cursor) or min(times, default=None)
            if reached and reached < floor:
                return
            cursors.append(cursor if _inclusive(cursor) in cursors else _inclusive(cursor))


def _cursor_time(cursor: str) -> datetime | None:
    """Return a cursor's time, if it is one. The protocol does not promise that it is."""
    return time_of(cursor) if cursor.endswith("Z") else None


def _inclusive(cursor: str) -> str:
    """Return a cursor one millisecond later.

    A page starts strictly before its cursor, which would skip the rest of that millisecond.
    """
    time = _cursor_time(cursor)
    return cursor if time is None else stamp(time + timedelta(milliseconds=1))
