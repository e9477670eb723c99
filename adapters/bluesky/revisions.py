"""Reread the newest posts, since Bluesky reports no edit, deletion or later label."""

import asyncio
import logging
from collections.abc import Sequence

from pydantic import JsonValue

from denizen.adapters.bluesky.client import Client, Rejected, Unavailable
from denizen.adapters.bluesky.decoding import items
from denizen.adapters.bluesky.moderation import Moderation
from denizen.adapters.bluesky.posts import PostView
from denizen.core.platform.interface import Host

log = logging.getLogger(__name__)

_WATCHED = 500
_AT_ONCE = 25  # the most that getPosts takes
_EVERY_SECONDS = 600


class Revisions:
    def __init__(self, client: Client, host: Host, moderation: Moderation) -> None:
        self._client, self._host, self._moderation = client, host, moderation
        self._saving = asyncio.Lock()

    async def watch(self, posts: Sequence[PostView]) -> None:
        """Watch these posts. One that is watched already keeps the version that the host has."""
        await self._save({post.uri: _version(post) for post in posts}, {})

    async def run(self) -> None:
        while True:
            watched = list((await self._load()).items())
            try:
                for start in range(0, len(watched), _AT_ONCE):
                    await self._reread(dict(watched[start : start + _AT_ONCE]))
            except (Rejected, Unavailable) as error:
                log.debug("%s; edits and deletions will be looked for again", error)
            await asyncio.sleep(_EVERY_SECONDS)

    async def _reread(self, versions: dict[str, str]) -> None:
        await self._moderation.refresh()
        answer = await self._client.read("app.bsky.feed.getPosts", uris=list(versions))
        views = items(answer.get("posts"))
        posts = {post.uri: post for view in views if (post := await self._moderation.post(view))}
        changed: dict[str, str | None] = {}
        for uri, version in versions.items():
            post = posts.get(uri)
            # A label on the account erases nothing, since it may be about other posts.
            if post.own_verdict.hidden_by if post else await self._is_deleted(uri):
                await self._host.deleted(uri)
                changed[uri] = None
            elif post and not post.is_hidden and _version(post) != version:
                addressed = await self._host.knows(uri)
                await self._host.edited(uri, post.text(images=not addressed, quote_shown=addressed))
                changed[uri] = _version(post)
        await self._save({}, changed)

    async def _is_deleted(self, uri: str) -> bool:
        """Tell a deleted post from one that `getPosts` leaves out because of a block."""
        try:
            await self._client.read("app.bsky.feed.getPostThread", uri=uri, depth=0, parentHeight=0)
        except Rejected as error:
            return error.code == "NotFound"
        return False

    async def _load(self) -> dict[str, str]:
        return dict(items(await self._host.load("watched")))

    async def _save(self, new: dict[str, str], changed: dict[str, str | None]) -> None:
        if new or changed:
            async with self._saving:
                old = await self._load()
                watched = old | {uri: new[uri] for uri in new if uri not in old} | changed
                kept: list[JsonValue] = [[uri, at] for uri, at in watched.items() if at]
                await self._host.save("watched", kept[-_WATCHED:])


def _version(post: PostView) -> str:
    return " ".join([post.cid[-12:], *post.own_verdict.warnings])
