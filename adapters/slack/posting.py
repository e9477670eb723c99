"""Post exactly once on a platform that has no idempotency key.

Each post carries its key as message metadata. A retry looks for that before it sends, and a
double is removed once the host has recorded one of the copies. Any sooner, two processes that
sent the same post might each remove the other's.
"""

import asyncio
import logging
import math
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from denizen.adapters.slack.api import Api, Denied, Identity, Json, message_id
from denizen.adapters.slack.markup import mention, to_mrkdwn
from denizen.adapters.slack.status import clear_status
from denizen.adapters.slack.uploads import Uploads
from denizen.core.base.errors import Gone, Refused, TryLater
from denizen.core.platform.interface import Host, Post, Receipt
from denizen.core.platform.markdown import addressed

log = logging.getLogger(__name__)

_EVENT_TYPE = "denizen_post"
_KEYS_KEPT = 2000
_CLOCK_SLACK = 300
_PAUSES = (0.1, 0.5, 2, 10, 60, 300)  # while a double waits for its twin's receipt, or for Slack
_GONE = {
    "cannot_reply_to_message",
    "channel_not_found",
    "is_archived",
    "message_not_found",
    "not_in_channel",
    "restricted_action_non_threadable_channel",
    "restricted_action_read_only_channel",
    "restricted_action_thread_locked",
    "thread_not_found",
}


def _text(post: Post) -> str:
    return addressed(mention(post.mention or ""), to_mrkdwn(post.text))


class Poster:
    def __init__(self, api: Api, me: Identity, host: Host) -> None:
        self._api = api
        self._me = me
        self._host = host
        self._uploads = Uploads(api, host)
        self._copies: dict[str, set[str]] = {}
        """The `ts` of each message seen with a key."""
        self._doubled: asyncio.Queue[tuple[str, set[str], tuple[float, ...]]] = asyncio.Queue()
        self.watching_since = math.inf
        """When the socket opened. An earlier message may have been deleted unseen."""

    async def send(self, post: Post) -> Receipt:
        channel = str(post.route.get("channel") or "")
        if not channel:
            raise Refused("the reply's route names no Slack channel")
        note = partial(self._note, channel, post.key)
        try:
            copies = note(await self._look(channel, post) if post.maybe_sent else ())
            if not copies:
                await self._check_target(channel, post)
                copies = note([await self._post(channel, post)])
                if post.maybe_sent:  # the earlier attempt may have landed since we looked
                    with suppress(TryLater):
                        copies = note(copies | await self._look(channel, post))
        except Denied as error:
            if error.code in _GONE:
                raise Gone(str(error)) from None
            raise
        kept = await self._recorded(channel, copies) or min(copies, key=float)
        if not post.previous and float(str(post.route.get("ts") or "inf")) < self.watching_since:
            await clear_status(self._api, self._me, post.route)
        # Files cannot carry a key, so they follow the text as a message of their own.
        details: Json = {"files": await self._uploads.share(post)} if post.files else {}
        return Receipt(message_id(channel, kept), details)

    async def retract(self, receipt: Receipt) -> None:
        """Delete a post with its files."""
        files = receipt.details.get("files")
        for file in files if isinstance(files, list) else ():
            await self._uploads.delete(str(file))
        channel, _, ts = receipt.id.partition(":")
        await self.delete(channel, ts)

    async def delete(self, channel: str, ts: str) -> None:
        try:
            await self._api.call("chat.delete", channel=channel, ts=ts)
        except Denied as error:
            if error.code != "message_not_found":
                raise

    def saw(self, channel: str, raw: Json) -> None:
        """Note one of the bot's own messages, from an event or from history."""
        if key := self._key_of(raw):
            self._note(channel, key, [raw["ts"]])

    async def remove_doubles(self) -> None:
        """Delete the extra copies of posts that landed twice, until cancelled."""
        while True:
            channel, copies, pauses = await self._doubled.get()
            if kept := await self._recorded(channel, copies):
                for ts in copies - {kept}:
                    with suppress(Denied, TryLater):
                        await self.delete(channel, ts)
                        copies.discard(ts)
            if len(copies) > 1 and pauses:
                again = (channel, copies, pauses[1:])
                asyncio.get_running_loop().call_later(pauses[0], self._doubled.put_nowait, again)
            elif len(copies) > 1:
                log.warning("A double remains in Slack channel %s: %s", channel, sorted(copies))

    async def _post(self, channel: str, post: Post) -> str:
        thread = post.route.get("thread_ts")
        message: Json = {"channel": channel, "thread_ts": thread, "text": _text(post)}
        # Slack fetches what it unfurls, which would let a planted link carry memories out.
        message |= {"unfurl_links": False, "unfurl_media": False}
        metadata = {"event_type": _EVENT_TYPE, "event_payload": {"key": post.key}}
        try:
            answer = await self._api.call("chat.postMessage", **message, metadata=metadata)
        except Denied as error:
            if "metadata" not in error.code:
                raise
            answer = await self._api.call("chat.postMessage", **message)
        ts = str(answer["ts"])
        # Slack puts a reply to a deleted parent in the channel itself, and reports success.
        stray = thread and answer.get("message") and not answer["message"].get("thread_ts")
        if stray and await self._is_deleted(channel, str(thread), str(thread)):
            await self.delete(channel, ts)
            raise Gone("the Slack thread was deleted")
        return ts

    async def _look(self, channel: str, post: Post) -> set[str]:
        """Find the copies that earlier attempts posted.

        A passing error is raised, since a guess could post a double.
        """
        oldest = post.route.get("ts") or f"{post.created.timestamp() - _CLOCK_SLACK:.6f}"
        query = {"channel": channel, "oldest": oldest, "include_all_metadata": True}
        thread = post.route.get("thread_ts")
        try:
            if thread:
                return await self._find(post, "conversations.replies", ts=thread, **query)
            return await self._find(post, "conversations.history", **query)
        except Denied as error:
            if error.code != "thread_not_found":
                log.warning("%s; a reply is sent again without looking for it", error)
                return set()
        with suppress(Denied):
            for stray in await self._find(post, "conversations.history", **query):
                await self.delete(channel, stray)
        raise Gone("the Slack thread was deleted")

    async def _find(self, post: Post, method: str, **query: Any) -> set[str]:
        messages = await self._api.collect(method, "messages", **query)
        channel = str(query["channel"])
        return {raw["ts"] for raw in messages if await self._is_copy(channel, raw, post)}

    async def _is_copy(self, channel: str, raw: Json, post: Post) -> bool:
        """Tell whether a message is this post, by its key or else by its words.

        Slack may drop the metadata that holds the key, with only a warning.
        """
        if key := self._key_of(raw):
            return key == post.key
        return (
            self._me.wrote(raw)
            and (raw.get("text") or "").split() == _text(post).split()
            and not await self._host.knows(message_id(channel, raw["ts"]))
        )

    async def _check_target(self, channel: str, post: Post) -> None:
        ts = str(post.route.get("ts") or "")
        unwatched = ts and not post.previous and float(ts) < self.watching_since
        if unwatched and await self._is_deleted(
            channel, str(post.route.get("thread_ts") or ts), ts
        ):
            await self._host.deleted(message_id(channel, ts))
            raise Gone("the Slack message was deleted")

    async def _is_deleted(self, channel: str, parent: str, ts: str) -> bool:
        """Tell whether Slack confirms that a message is deleted."""
        try:
            answer = await self._api.call(
                "conversations.replies", channel=channel, ts=parent, oldest=ts, inclusive=True
            )
        except (Denied, TryLater) as error:
            return isinstance(error, Denied) and error.code == "thread_not_found"
        found = {raw.get("ts"): raw for raw in answer.get("messages") or []}
        if ts in found:
            return bool(found[ts].get("subtype") == "tombstone")
        return parent in found and not answer.get("has_more")

    async def _recorded(self, channel: str, copies: set[str]) -> str | None:
        for ts in sorted(copies):
            if await self._host.knows(message_id(channel, ts)):
                return ts
        return None

    def _note(self, channel: str, key: str, found: Iterable[str]) -> set[str]:
        """Returns all the copies of a post that have been seen."""
        if key not in self._copies and len(self._copies) >= _KEYS_KEPT:
            del self._copies[next(iter(self._copies))]
        copies = self._copies.setdefault(key, set())
        new = set(found) - copies
        copies |= new
        if new and len(copies) > 1:
            self._doubled.put_nowait((channel, copies, _PAUSES))
        return copies

    def _key_of(self, raw: Json) -> str | None:
        metadata = raw.get("metadata") or {}
        theirs = raw.get("user") and not self._me.wrote(raw)
        if theirs or metadata.get("event_type") != _EVENT_TYPE:
            return None
        return (metadata.get("event_payload") or {}).get("key")
