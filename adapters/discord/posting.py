"""Post exactly once. Discord honours a nonce for a few minutes; after that, history decides."""

import io
import json
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

import discord
from discord.http import Route

from denizen.adapters.discord.client import PAGE, Client, Payload
from denizen.adapters.discord.failures import (
    MISSING_PERMISSIONS,
    UNKNOWN_MESSAGE,
    Deleted,
    calling_discord,
)
from denizen.adapters.discord.markup import mention, to_discord
from denizen.adapters.discord.reading import replied_to
from denizen.core.base.errors import Gone, Refused, TryLater
from denizen.core.base.files import File
from denizen.core.platform.interface import Host, Post, Receipt
from denizen.core.platform.markdown import addressed

log = logging.getLogger(__name__)

_CLOCK_SKEW = timedelta(minutes=10)
_NO_REPLY_WITHOUT_HISTORY = 160002
_UNKNOWN_CHANNEL = 10003
_NO_REACTION = (10014, 30010, 90001)  # an unknown emoji, too many, a person who blocks the bot
_SUPPRESS_EMBEDS = 1 << 2
_LONGEST_ALT_TEXT = 1024
_CUSTOM_EMOJI = re.compile(r"<a?(:\w+:)[0-9]+>")


def body_of(post: Post, flags: int = 0) -> Payload:
    """Make a message that notifies only the person whom the post is for."""
    notified = {"users": [post.mention]} if mention(post.mention or "") else {}
    return {
        "content": _content(post),
        "allowed_mentions": {"parse": [], "replied_user": False, **notified},
        # Discord fetches the links that it previews, so a planted one could carry memories out.
        "flags": flags | _SUPPRESS_EMBEDS,
    }


def _content(post: Post) -> str:
    return addressed(mention(post.mention or ""), to_discord(post.text))


def _with_files(body: Payload, files: Sequence[File]) -> Payload:
    """Make the SDK's arguments for one request that carries both a message and its files."""
    opened = [
        discord.File(
            io.BytesIO(f.data), f.name, description=f.description[:_LONGEST_ALT_TEXT] or None
        )
        for f in files
    ]
    body = body | {"attachments": [file.to_dict(at) for at, file in enumerate(opened)]}
    form: list[Payload] = [{"name": "payload_json", "value": json.dumps(body)}]
    for at, (file, stream) in enumerate(zip(files, opened, strict=True)):
        part = {"value": stream.fp, "filename": file.name, "content_type": file.media_type}
        form.append({"name": f"files[{at}]", **part})
    return {"files": opened, "form": form}


class Poster:
    def __init__(self, client: Client, host: Host) -> None:
        self._client = client
        self._host = host

    async def send(self, post: Post) -> Receipt:
        if not str(post.route.get("channel")).isdecimal():
            raise Refused("Discord: the post names no channel")
        channel = int(str(post.route["channel"]))
        copies = await self._copies(post, channel) if post.maybe_sent else []
        if not copies:
            copies = [await self._create(post, channel)]
            if post.maybe_sent:  # an earlier attempt may have landed since we looked
                copies = sorted({*copies, *await self._copies(post, channel)}, key=int)
        # Whoever else sends this post must keep the same one, or each would remove the other's.
        recorded = [copy for copy in copies if await self._host.knows(copy)]
        kept = (recorded or copies)[0]
        for double in (copy for copy in copies if copy != kept):
            try:
                await self.delete(Receipt(double, {"channel": str(channel)}))
            except (Refused, Gone) as error:
                log.warning("Could not remove a double in Discord channel %s: %s", channel, error)
        return Receipt(kept, {"channel": str(channel)})

    async def delete(self, receipt: Receipt) -> None:
        async with calling_discord():
            try:
                await self._client.http.delete_message(str(receipt.details["channel"]), receipt.id)
            except discord.NotFound as error:
                if error.code not in (_UNKNOWN_CHANNEL, UNKNOWN_MESSAGE):
                    raise
            except discord.Forbidden as error:  # not `Gone`: the post is still there
                raise Refused(f"Discord would not delete the post: {error.text}") from error

    async def react(self, channel: str, message: str, emoji: str) -> None:
        async with calling_discord():
            try:
                await self._client.http.add_reaction(channel, message, emoji)
            except discord.HTTPException as error:
                if error.code == MISSING_PERMISSIONS:
                    raise Refused("Discord: give the bot Add Reactions in that channel.") from error
                if error.code in _NO_REACTION or error.status == 403:
                    raise Gone(f"Discord took no reaction: {error.text}") from error
                raise

    async def _create(self, post: Post, channel: int) -> str:
        body = body_of(post) | {"nonce": post.key, "enforce_nonce": True}
        target = _target(post)
        try:
            async with calling_discord():
                if target:
                    # Failing is how the bot learns of a deletion that it was not there to see.
                    reference = {"message_id": target, "fail_if_not_exists": True}
                    try:
                        reply = body | {"message_reference": reference}
                        return await self._request(channel, reply, post.files)
                    except discord.HTTPException as error:
                        if error.code != _NO_REPLY_WITHOUT_HISTORY:
                            raise
                return await self._request(channel, body, post.files)
        except Deleted:
            if target:
                await self._host.deleted(target)
            raise

    async def _request(self, channel: int, body: Payload, files: Sequence[File]) -> str:
        route = Route("POST", "/channels/{channel_id}/messages", channel_id=channel)
        options = _with_files(body, files) if files else {"json": body}
        created = await self._client.http.request(route, **options)
        if not isinstance(created, dict):
            raise TryLater("Discord's answer to a post was not JSON")
        return str(created["id"])

    async def _copies(self, post: Post, channel: int) -> list[str]:
        """Return the ids of what earlier attempts posted, if the channel's history can be read."""
        follows = post.previous.id if post.previous else _target(post)
        after = max(int(follows or 0), discord.utils.time_snowflake(post.created - _CLOCK_SKEW))
        found: list[str] = []
        while True:
            page = []
            with suppress(Refused, Gone):
                page = await self._client.page_after(channel, after)
            found += [str(data["id"]) for data in page if await self._is_copy(data, post)]
            if len(page) < PAGE:
                return found
            after = int(page[-1]["id"])

    async def _is_copy(self, data: Payload, post: Post) -> bool:
        if int(data["author"]["id"]) != self._client.me:
            return False
        if data.get("nonce"):  # history seldom has it
            return bool(data["nonce"] == post.key)
        return (
            replied_to(data) in (_target(post), None)
            and _gist(data["content"]) == _gist(_content(post))
            and not await self._host.knows(str(data["id"]))  # another post in the same words
        )


def _target(post: Post) -> str | None:
    """Return the id of the message that a post answers, for the first part of a reply only."""
    message = post.route.get("message")
    return str(message) if message and post.previous is None else None


def _gist(content: str) -> list[str]:
    """Return the words without what Discord may change: spacing, and emoji that the bot lacks."""
    return _CUSTOM_EMOJI.sub(r"\1", content).split()
