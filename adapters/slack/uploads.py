"""Share a post's files exactly once.

An upload shows nowhere until it is completed, and can be completed only once. So its ids are
saved before that, and a retry finishes the same upload or removes it before it starts another.
"""

import asyncio
from contextlib import suppress

import aiohttp
from yarl import URL

from denizen.adapters.slack.api import Api, Denied, Json
from denizen.adapters.slack.files import is_slacks
from denizen.core.base.errors import Refused, TryLater
from denizen.core.base.files import File
from denizen.core.platform.interface import Host, Post

_POSTS_KEPT = 200
_LONGEST_ALT_TEXT = 1000
_UPLOAD_SECONDS = 120


class Uploads:
    def __init__(self, api: Api, host: Host) -> None:
        self._api = api
        self._host = host
        self._saving = asyncio.Lock()

    async def share(self, post: Post) -> list[str]:
        """Put the files in the post's channel or thread, and return their ids."""
        if earlier := (await self._saved()).get(post.key):
            if await self._is_shared(earlier[0]):
                return list(earlier)
            with suppress(Denied):
                return await self._complete(post, earlier)
            for file in earlier:  # Slack shares in the background, so it may still appear
                with suppress(Denied):
                    await self.delete(file)
        ids = [await self._upload(file) for file in post.files]
        async with self._saving:
            saved: Json = await self._saved() | {post.key: ids}
            await self._host.save("uploads", dict(list(saved.items())[-_POSTS_KEPT:]))
        return await self._complete(post, ids)

    async def delete(self, file: str) -> None:
        try:
            await self._api.call("files.delete", file=file)
        except Denied as error:
            if error.code not in ("file_deleted", "file_not_found"):
                raise

    async def _saved(self) -> Json:
        saved = await self._host.load("uploads")
        return saved if isinstance(saved, dict) else {}

    async def _is_shared(self, file: str) -> bool:
        try:
            answer = await self._api.call("files.info", file=file)
        except Denied:
            return False
        return bool((answer.get("file") or {}).get("shares"))

    async def _upload(self, file: File) -> str:
        slot = await self._api.call(
            "files.getUploadURLExternal",
            filename=file.name,
            length=len(file.data),
            alt_txt=file.description[:_LONGEST_ALT_TEXT] or None,
        )
        url, client = URL(slot["upload_url"]), self._api.client
        if not is_slacks(self._api, url):
            raise Refused("Slack's address for an upload is not on its own host")
        assert client.session, "connect() comes first"
        timeout = aiohttp.ClientTimeout(_UPLOAD_SECONDS)
        try:
            async with client.session.post(
                url, data=file.data, proxy=client.proxy, allow_redirects=False, timeout=timeout
            ) as response:
                status = response.status
        except (aiohttp.ClientError, OSError) as error:
            raise TryLater(f"Slack did not take an upload ({type(error).__name__})") from None
        if status != 200:
            passing = status >= 500 or status in (408, 429)
            raise (TryLater if passing else Refused)(f"Slack answered an upload with HTTP {status}")
        return str(slot["file_id"])

    async def _complete(self, post: Post, ids: list[str]) -> list[str]:
        await self._api.call(
            "files.completeUploadExternal",
            files=[{"id": key, "title": f.name} for key, f in zip(ids, post.files, strict=True)],
            channel_id=post.route["channel"],
            thread_ts=post.route.get("thread_ts"),
        )
        return ids
