"""A platform that is listened to for real, and whose posts go to stdout."""

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import datetime

from pydantic import JsonValue

from denizen.config.places import Destination
from denizen.core.base.files import File
from denizen.core.base.message import Attachment, Message
from denizen.core.platform.interface import Action, Adapter, Host, Place, Platform, Post, Receipt


class DryRun(Platform):
    platform: Platform

    @property
    def style(self) -> str:  # type: ignore[override]
        return self.platform.style

    def fits(self, markdown: str) -> bool:
        return self.platform.fits(markdown)

    def mention(self, user: str) -> str:
        return self.platform.mention(user)

    def postable(self, files: Sequence[File]) -> Sequence[File]:
        return self.platform.postable(files)

    def for_route(self, route: Mapping[str, JsonValue]) -> Platform:
        return self.platform.for_route(route)

    def room_route(self, route: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
        return self.platform.room_route(route)

    def adapter(self, host: Host) -> Adapter:
        return _Muted(self.platform.unseen().adapter(host))


class _Muted(Adapter):
    """An adapter that reads as the real one does, and leaves no mark, not even typing."""

    def __init__(self, real: Adapter) -> None:
        self.real = real

    async def connect(self) -> str:
        return await self.real.connect()

    async def listen(self) -> None:
        await self.real.listen()

    async def close(self) -> None:
        await self.real.close()

    async def download(self, attachment: Attachment, most_bytes: int) -> bytes:
        return await self.real.download(attachment, most_bytes)

    async def locate(self, to: Destination) -> Place:
        return await self.real.locate(to)

    def past(self, since: datetime | None) -> AsyncIterator[Message]:
        return self.real.past(since)

    async def send(self, post: Post) -> Receipt:
        files = [
            {"name": file.name, "size": len(file.data), "description": file.description}
            for file in post.files
        ]
        extras = {
            key: value for key, value in [("mention", post.mention), ("files", files)] if value
        }
        print(json.dumps({"would_post": post.text, "to": post.route, **extras}), flush=True)
        return Receipt(f"dry-run:{post.key}")

    async def act(self, action: Action) -> None:
        print(json.dumps({"would_do": action.name, "with": action.arguments}), flush=True)

    async def delete(self, receipt: Receipt) -> None:
        """Do nothing, since nothing was posted."""


def for_reading(adapter: Adapter | None) -> Adapter | None:
    """Return the adapter that a platform's tools read through: in a dry run, the real one."""
    return adapter.real if isinstance(adapter, _Muted) else adapter
