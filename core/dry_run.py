"""A platform that is listened to for real, and whose posts go to stdout."""

import json
from collections.abc import Mapping

from pydantic import JsonValue

from denizen.core.platform import Adapter, Host, Platform, Post, Receipt


class DryRun(Platform):
    platform: Platform

    @property
    def style(self) -> str:  # type: ignore[override]
        return self.platform.style

    def fits(self, markdown: str) -> bool:
        return self.platform.fits(markdown)

    def room_route(self, route: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
        return self.platform.room_route(route)

    def adapter(self, host: Host) -> Adapter:
        return _Muted(self.platform.adapter(host))


class _Muted:
    def __init__(self, real: Adapter) -> None:
        self.connect, self.listen, self.close = real.connect, real.listen, real.close

    async def send(self, post: Post) -> Receipt:
        print(json.dumps({"would_post": post.text, "to": post.route}), flush=True)
        return Receipt(f"dry-run:{post.key}")

    async def delete(self, receipt: Receipt) -> None:
        """Nothing was posted."""
