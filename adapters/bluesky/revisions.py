"""Notice that a post was edited or deleted. Bluesky reports neither, so the newest are reread."""

import asyncio
import logging
from collections.abc import Sequence

from pydantic import JsonValue

from denizen.adapters.bluesky.client import Client, Rejected, Unavailable
from denizen.adapters.bluesky.decoding import items
from denizen.adapters.bluesky.posts import PostView
from denizen.core.platform.interface import Host

log = logging.getLogger(__name__)

_WATCHED = 500
_AT_ONCE = 25  # the most that getPosts takes
_EVERY_SECONDS = 600


class Revisions:
    def __init__(self, client: Client, host: Host) -> None:
        self._client, self._host = client, host
        self._saving = asyncio.Lock()

    async def watch(self, posts: Sequence[PostView]) -> None:
        """A post that is watched already keeps the version that the host was given."""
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
        answer = await self._client.read("app.bsky.feed.getPosts", uris=list(versions))
        posts = {post.uri: post for post in map(PostView.parse, items(answer.get("posts"))) if post}
        changed: dict[str, str | None] = {}
        for uri, version in versions.items():
            post = posts.get(uri)
            if post is None and await self._is_deleted(uri):
                await self._host.deleted(uri)
                changed[uri] = None
            elif post and _version(post) != version:
                await self._host.edited(uri, post.text(images=not await self._host.knows(uri)))
                changed[uri] = _version(post)
        await self._save({}, changed)

    async def _is_deleted(self, uri: str) -> bool:
        """A post is also left out of `getPosts` when its author blocks the bot."""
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
    return post.cid[-12:]
