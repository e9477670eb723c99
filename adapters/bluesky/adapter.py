"""One Bluesky account. A post's key and record follow from its `Post`, so it is written once."""

from datetime import timedelta
from typing import Any

from denizen.adapters.bluesky import Bluesky
from denizen.adapters.bluesky.client import Client, Rejected, Unavailable, Unsupported
from denizen.adapters.bluesky.intake import Intake
from denizen.adapters.bluesky.markup import rich_text
from denizen.adapters.bluesky.posts import POST, dig
from denizen.adapters.bluesky.tid import make_tid
from denizen.core.errors import Gone
from denizen.core.message import in_utc
from denizen.core.platform import Host, Post, Receipt


class BlueskyAdapter:
    def __init__(self, settings: Bluesky, host: Host) -> None:
        self._settings, self._host = settings, host
        self._client = Client(settings, host)

    async def connect(self) -> str:
        try:
            return await self._client.connect()
        except Rejected as error:
            raise Unavailable(str(error)) from None

    async def listen(self) -> None:
        await Intake(self._client, self._host).run(self._settings.poll_seconds)

    async def send(self, post: Post) -> Receipt:
        place = self._place(make_tid(in_utc(post.created), post.key))
        record = _record(post)
        written = await self._find(place) if post.maybe_sent else None
        if written is None:
            if target := dig(post.route.get("parent"), "uri"):
                await self._check_open_to_replies(target)
            written = await self._write(place, record)
        ref = {"uri": written["uri"], "cid": written["cid"]}
        root = dig(record, "reply", "root") or ref
        return Receipt(ref["uri"], {"cid": ref["cid"], "root": root, "part": _part(post)})

    async def delete(self, receipt: Receipt) -> None:
        place = self._place(receipt.id.rpartition("/")[2])
        await self._client.procedure("com.atproto.repo.deleteRecord", **place)

    async def close(self) -> None:
        await self._client.close()

    def _place(self, rkey: str) -> dict[str, str]:
        return {"repo": self._client.did, "collection": POST, "rkey": rkey}

    async def _find(self, place: dict[str, str]) -> dict[str, Any] | None:
        try:
            return await self._client.query("com.atproto.repo.getRecord", **place)
        except (Rejected, Unsupported):
            return None

    async def _write(self, place: dict[str, str], record: dict[str, Any]) -> dict[str, Any]:
        """The same record again changes nothing; `swapRecord` stops another from replacing it."""
        try:
            return await self._client.procedure(
                "com.atproto.repo.putRecord", **place, record=record, swapRecord=None
            )
        except Rejected as error:
            if error.code == "InvalidSwap" and (written := await self._find(place)):
                return written
            raise

    async def _check_open_to_replies(self, uri: str) -> None:
        """Bluesky stores a forbidden reply without complaint, so ask first."""
        try:
            answer = await self._client.query(
                "app.bsky.feed.getPostThread", uri=uri, depth=0, parentHeight=0
            )
        except Unsupported:
            return
        except Rejected as error:
            if error.code == "NotFound":
                await self._host.deleted(uri)
                raise Gone("the Bluesky post was deleted") from None
            raise
        target = dig(answer, "thread", "post")
        if target is None:
            raise Gone("the Bluesky post is blocked or deleted")
        if dig(target, "viewer", "replyDisabled"):
            raise Gone("the Bluesky thread is closed to the bot's replies")


def _part(post: Post) -> int:
    before = post.previous.details.get("part") if post.previous else None
    return before + 1 if isinstance(before, int) else 0


def _record(post: Post) -> dict[str, Any]:
    route = post.route
    mentionable = {str(route["handle"]).lower(): str(route["did"])} if "did" in route else {}
    text, facets = rich_text(post.text, mentionable)
    created = in_utc(post.created) + timedelta(milliseconds=_part(post))  # feeds sort by it
    record: dict[str, Any] = {
        "$type": POST,
        "text": text,
        "createdAt": created.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
    }
    if facets:
        record["facets"] = facets
    if previous := post.previous:
        parent = {"uri": previous.id, "cid": previous.details["cid"]}
        record["reply"] = {"root": previous.details["root"], "parent": parent}
    elif "parent" in route:
        record["reply"] = {"root": route["root"], "parent": route["parent"]}
    return record
