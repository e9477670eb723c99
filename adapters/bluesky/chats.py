"""Send direct messages, which have no idempotency key and cannot be taken back.

So each attempt is noted with the host first. A retry looks for the message, and does not send it
again while an earlier attempt, by this process or another, may still land.
"""

import asyncio
import time
from datetime import timedelta
from typing import Any

from pydantic import JsonValue

from denizen.adapters.bluesky.client import Client, Rejected, Unavailable
from denizen.adapters.bluesky.decoding import dig, items, string, time_of
from denizen.adapters.bluesky.markup import handle_of, mentionable, rich_text
from denizen.core.base.errors import Gone
from denizen.core.base.message import in_utc
from denizen.core.platform.interface import Host, Place, Post, Receipt

_CLOCK_SKEW = timedelta(minutes=10)
_ATTEMPT_SECONDS = 30
_LANDS_WITHIN = _ATTEMPT_SECONDS + 60  # the PDS passes it on with a token that lasts a minute
_NOTES_KEPT = 10
_CLOSED = ("InvalidConvo", "ConvoLocked", "ReplyTargetNotFound", "BlockedActor", "BlockedSubject")


def message_id(convo: str, message: str) -> str:
    return f"chat/{convo}/{message}"


class Chats:
    def __init__(self, client: Client, host: Host) -> None:
        self._client, self._host = client, host

    async def locate(self, did: str) -> Place:
        answer = await self._client.chat_query("getConvoForMembers", members=[did])
        convo = _named(dig(answer, "convo"))
        return Place({"convo": convo}, "private", room=convo)

    async def send(self, post: Post) -> Receipt:
        try:
            async with asyncio.timeout(_ATTEMPT_SECONDS):  # also stops a process that was paused
                return Receipt(await self._send_once(str(post.route["convo"]), post))
        except TimeoutError:
            raise Unavailable("Bluesky: the chat service did not answer in time") from None
        except Rejected as error:
            if error.code in _CLOSED:
                raise Gone(f"the Bluesky chat is closed to the bot ({error.code})") from None
            raise

    async def _send_once(self, convo: str, post: Post) -> str:
        noted = (await self._notes(convo)).get(post.key)
        if isinstance(noted, str):
            return noted
        mention = handle_of(post.mention, post.route)
        text, facets = rich_text(post.text, mentionable(post.route), mention)
        sent = await self._find(convo, text, post) if post.maybe_sent or noted else None
        if sent is None:
            if isinstance(noted, int | float) and (wait := noted + _LANDS_WITHIN - time.time()) > 0:
                raise Unavailable("Bluesky: an earlier attempt at a DM may still land", wait)
            message: dict[str, Any] = {"text": text, **({"facets": facets} if facets else {})}
            if "reply_to" in post.route and post.previous is None:
                message["replyTo"] = {"messageId": post.route["reply_to"]}
            await self._note(convo, post, time.time())
            view = await self._client.chat_procedure("sendMessage", convoId=convo, message=message)
            sent = message_id(convo, _named(view))
        await self._note(convo, post, sent)
        return sent

    async def _notes(self, convo: str) -> dict[str, JsonValue]:
        """Load the chat's latest posts by key, each with its id or its last attempt's time."""
        return dict(items(await self._host.load(f"sent:{convo}")))

    async def _note(self, convo: str, post: Post, outcome: str | float) -> None:
        notes = await self._notes(convo) | {post.key: outcome}
        pairs: list[JsonValue] = [[key, note] for key, note in notes.items()]
        await self._host.save(f"sent:{convo}", pairs[-_NOTES_KEPT:])

    async def _find(self, convo: str, text: str, post: Post) -> str | None:
        """Find a message of the bot's with these words that belongs to no earlier post."""
        floor, paging = in_utc(post.created) - _CLOCK_SKEW, dict[str, str]()
        while True:
            page = await self._client.chat_query("getMessages", convoId=convo, limit=100, **paging)
            messages = items(page.get("messages"))
            for message in messages:  # newest first
                if (time_of(string(message, "sentAt")) or floor) < floor:
                    return None
                if dig(message, "sender", "did") != self._client.did:
                    continue
                found = message_id(convo, string(message, "id"))
                if post.previous and found == post.previous.id:
                    return None
                same = string(message, "text").split() == text.split()
                if same and not await self._host.knows(found):
                    return found
            cursor = string(page, "cursor")
            if not messages or cursor in ("", paging.get("cursor")):
                return None
            paging = {"cursor": cursor}


def _named(view: Any) -> str:
    if found := string(view, "id"):
        return found
    raise Unavailable("Bluesky: the chat service's answer has no id")
