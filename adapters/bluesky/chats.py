"""Send direct messages. The chat service has no idempotency key, so a retry looks first."""

from datetime import datetime, timedelta
from typing import Any

from denizen.adapters.bluesky.client import Client, Rejected, Unavailable
from denizen.adapters.bluesky.decoding import dig, items, string
from denizen.adapters.bluesky.markup import mentionable, rich_text
from denizen.core.errors import Gone
from denizen.core.message import in_utc
from denizen.core.platform import Host, Place, Post, Receipt

_CLOCK_SKEW = timedelta(minutes=10)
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
        convo = str(post.route["convo"])
        text, facets = rich_text(post.text, mentionable(post.route))
        message: dict[str, Any] = {"text": text, **({"facets": facets} if facets else {})}
        if "reply_to" in post.route and post.previous is None:
            message["replyTo"] = {"messageId": post.route["reply_to"]}
        try:
            if post.maybe_sent and (found := await self._find(convo, text, post)):
                return Receipt(found)
            sent = await self._client.chat_procedure("sendMessage", convoId=convo, message=message)
        except Rejected as error:
            if error.code in _CLOSED:
                raise Gone(f"the Bluesky chat is closed to the bot ({error.code})") from None
            raise
        return Receipt(message_id(convo, _named(sent)))

    async def _find(self, convo: str, text: str, post: Post) -> str | None:
        """A message of the bot's with these words, which no earlier post has been credited with."""
        floor, paging = in_utc(post.created) - _CLOCK_SKEW, dict[str, str]()
        while True:
            page = await self._client.chat_query("getMessages", convoId=convo, limit=100, **paging)
            messages = items(page.get("messages"))
            for message in messages:  # newest first
                if _is_before(message, floor):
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


def _is_before(message: Any, time: datetime) -> bool:
    try:
        return in_utc(datetime.fromisoformat(string(message, "sentAt"))) < time
    except ValueError:
        return False


def _named(view: Any) -> str:
    if found := string(view, "id"):
        return found
    raise Unavailable("Bluesky: the chat service's answer has no id")
