"""Write to the account's repository. A record's key follows from its job, so it is written once."""

import logging
from datetime import timedelta
from typing import Any

from denizen.adapters.bluesky.client import Client, Rejected, Unavailable, Unsupported
from denizen.adapters.bluesky.decoding import dig, items, stamp, string
from denizen.adapters.bluesky.markup import handle_of, mentionable, rich_text
from denizen.adapters.bluesky.moderation import Moderation
from denizen.adapters.bluesky.own_posts import OwnPosts
from denizen.adapters.bluesky.posts import POST
from denizen.adapters.bluesky.tid import make_tid
from denizen.adapters.bluesky.uploads import images_embed
from denizen.core.base.errors import Gone, Refused
from denizen.core.base.message import in_utc
from denizen.core.platform.interface import Action, Host, Post, Receipt

log = logging.getLogger(__name__)

_PROFILE = "app.bsky.actor.profile"


class Records:
    def __init__(self, client: Client, host: Host, moderation: Moderation, own: OwnPosts) -> None:
        self._client, self._host, self._moderation, self._own = client, host, moderation, own

    async def send(self, post: Post) -> Receipt:
        place = self._place(POST, make_tid(in_utc(post.created), post.key))
        record, route = _record(post), post.route
        written = await self._find(place) if post.maybe_sent else None
        if written is None:
            if target := dig(route.get("parent"), "uri"):
                await self._check_open(target, "replyDisabled")
            if embed := await self._embed(post):
                record["embed"] = embed
            written = await self._write(place, record)
        ref = {"uri": written["uri"], "cid": written["cid"]}
        if "parent" not in route or route.get("follow_up"):
            await self._own.add(ref["uri"])
        root = dig(record, "reply", "root") or ref
        return Receipt(ref["uri"], {"cid": ref["cid"], "root": root, "part": _part(post)})

    async def delete(self, receipt: Receipt) -> None:
        place = self._place(POST, receipt.id.rpartition("/")[2])
        await self._client.procedure("com.atproto.repo.deleteRecord", **place)
        await self._own.deleted(receipt.id)

    async def _embed(self, post: Post) -> dict[str, Any] | None:
        """Build a post's embed from its images and, in a first part, the post that it quotes."""
        quote = None
        if post.previous is None and (quoted := post.route.get("quote")):
            await self._check_open(string(quoted, "uri"), "embeddingDisabled")
            quote = {"$type": "app.bsky.embed.record", "record": quoted}
        images = await images_embed(self._client, post.files) if post.files else None
        if quote and images:
            return {"$type": "app.bsky.embed.recordWithMedia", "record": quote, "media": images}
        return quote or images

    async def act(self, action: Action) -> None:
        subject = str(action.arguments["subject"])
        match action.name:
            case "like":
                view = await view_of(self._client, subject)
                if not dig(view, "viewer", "like"):
                    ref = {"uri": subject, "cid": dig(view, "cid")}
                    await self._point_at(ref, "app.bsky.feed.like", action)
            case "follow":
                viewer = await self._standing_with(subject)
                if not dig(viewer, "following"):
                    await self._point_at(subject, "app.bsky.graph.follow", action)
            case "mute":
                await self._client.procedure("app.bsky.graph.muteActor", actor=subject)
            case _:
                raise Refused(f"Bluesky cannot {action.name}")

    async def label_as_bot(self) -> None:
        """Add the `bot` label to the account's profile, if it is missing.

        `swapRecord` makes this fail rather than undo an edit made at the same moment.
        """
        place = self._place(_PROFILE, "self")
        try:
            found = await self._profile(place)
            profile = dig(found, "value") or {"$type": _PROFILE}
            labels = items(dig(profile, "labels", "values"))
            if any(dig(label, "val") == "bot" for label in labels):
                return
            profile["labels"] = {
                "$type": "com.atproto.label.defs#selfLabels",
                "values": [*labels, {"val": "bot"}],
            }
            await self._client.procedure(
                "com.atproto.repo.putRecord", **place, record=profile, swapRecord=dig(found, "cid")
            )
        except (Rejected, Unavailable) as error:
            level = logging.DEBUG if isinstance(error, Unsupported) else logging.WARNING
            log.log(level, "%s; the profile gets its bot label at the next start", error)
        else:
            log.info("Bluesky: the profile of %s is now labelled as a bot", self._client.handle)

    async def _profile(self, place: dict[str, str]) -> dict[str, Any] | None:
        try:
            return await self._client.query("com.atproto.repo.getRecord", **place)
        except Rejected as error:
            if error.code == "RecordNotFound":
                return None
            raise

    async def _standing_with(self, did: str) -> Any:
        try:
            profile = await self._client.read("app.bsky.actor.getProfile", actor=did)
        except Rejected:
            raise Gone("the Bluesky account is closed") from None
        if dig(profile, "viewer", "blockedBy") or dig(profile, "viewer", "blocking"):
            raise Gone("the Bluesky account is blocked, or blocks the bot")
        return profile.get("viewer")

    async def _point_at(self, subject: object, collection: str, action: Action) -> None:
        place = self._place(collection, make_tid(in_utc(action.created), action.key))
        record = {"$type": collection, "subject": subject, "createdAt": stamp(action.created)}
        await self._write(place, record)

    def _place(self, collection: str, rkey: str) -> dict[str, str]:
        return {"repo": self._client.did, "collection": collection, "rkey": rkey}

    async def _find(self, place: dict[str, str]) -> dict[str, Any] | None:
        try:
            return await self._client.query("com.atproto.repo.getRecord", **place)
        except (Rejected, Unsupported):
            return None

    async def _write(self, place: dict[str, str], record: dict[str, Any]) -> dict[str, Any]:
        """Write a record once.

        The same record again changes nothing; `swapRecord` stops another from replacing it.
        """
        try:
            return await self._client.procedure(
                "com.atproto.repo.putRecord", **place, record=record, swapRecord=None
            )
        except Rejected as error:
            if error.code == "InvalidSwap" and (written := await self._find(place)):
                return written
            raise

    async def _check_open(self, uri: str, gate: str) -> None:
        """Raise `Gone` if a reply or a quote is forbidden. Bluesky would store it regardless."""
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
        if dig(target, "viewer", gate):
            raise Gone(f"the Bluesky post is closed to the bot ({gate})")
        judged = await self._moderation.post(target)  # a label often comes a little after its post
        if judged and judged.verdict.hidden_by:
            raise Gone(f"the Bluesky post is labelled {', '.join(judged.verdict.hidden_by)}")


def _part(post: Post) -> int:
    before = post.previous.details.get("part") if post.previous else None
    return before + 1 if isinstance(before, int) else 0


def _record(post: Post) -> dict[str, Any]:
    route = post.route
    text, facets = rich_text(post.text, mentionable(route), handle_of(post.mention, route))
    created = post.created + timedelta(milliseconds=_part(post))  # feeds sort by it
    record: dict[str, Any] = {"$type": POST, "text": text, "createdAt": stamp(created)}
    if facets:
        record["facets"] = facets
    if previous := post.previous:
        parent = {"uri": previous.id, "cid": previous.details["cid"]}
        record["reply"] = {"root": previous.details["root"], "parent": parent}
    elif "parent" in route:
        record["reply"] = {"root": route["root"], "parent": route["parent"]}
    return record


async def view_of(client: Client, uri: str) -> Any:
    """Return a post as the AppView shows it to the bot."""
    views = items((await client.read("app.bsky.feed.getPosts", uris=[uri])).get("posts"))
    if not views:
        raise Gone("the Bluesky post is blocked or deleted")
    return views[0]
