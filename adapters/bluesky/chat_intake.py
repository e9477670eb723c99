"""Follow the chat service's log, and hand its messages to the host.

The service is a separate one, and whatever goes wrong with it must leave posts working.
"""

import asyncio
import logging
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, AliasPath, BaseModel, Field, JsonValue, ValidationError

from denizen.adapters.bluesky import embeds
from denizen.adapters.bluesky.chats import message_id
from denizen.adapters.bluesky.client import Client, NoChatAccess, Rejected, Unavailable, Unsupported
from denizen.adapters.bluesky.decoding import dig, items, string
from denizen.adapters.bluesky.moderation import Moderation
from denizen.adapters.bluesky.posts import Author, PostView
from denizen.core.base.message import Id, Message, in_utc
from denizen.core.platform.interface import Host

log = logging.getLogger(__name__)

_DEFS = "chat.bsky.convo.defs#"
_LONGEST_WAIT_SECONDS = 60
_UNSUPPORTED_SECONDS = 600


class _Said(BaseModel):
    id: Id
    text: str
    sender: Id = Field(validation_alias=AliasPath("sender", "did"))
    time: Annotated[datetime, AfterValidator(in_utc)] = Field(alias="sentAt")
    facets: Any = None
    embed: Any = None
    reply_to: Any = Field(None, alias="replyTo")

    def addresses(self, did: str) -> bool:
        return did in (*embeds.mentions(self.facets), dig(self.reply_to, "sender", "did"))


class ChatIntake:
    def __init__(self, client: Client, host: Host, moderation: Moderation) -> None:
        self._client, self._host, self._moderation = client, host, moderation

    async def run(self, pause: float) -> None:
        wait, failing = pause, False
        while True:
            try:
                await self._poll()
                wait, failing = pause, False
            except NoChatAccess as error:
                log.warning("%s. Posts are still answered", error)
                return
            except Unsupported as error:
                log.debug("%s; this server seems to have no DMs", error)
                wait = _UNSUPPORTED_SECONDS
            except (Unavailable, Rejected) as error:
                if not failing:
                    log.warning("%s; DMs wait until the chat service answers", error)
                longer = min(wait * 2, _LONGEST_WAIT_SECONDS)
                wait, failing = max(pause, longer, getattr(error, "after", 0)), True
            await asyncio.sleep(wait)

    async def _poll(self) -> None:
        """Deliver the log since the saved cursor, or from the present if there is none."""
        await self._moderation.refresh()
        key = f"chat-cursor:{self._client.did}"
        cursor = await self._host.load(key)
        while True:
            page = await self._client.chat_query("getLog", **({"cursor": cursor} if cursor else {}))
            events = items(page.get("logs"))
            await self._deliver(events)
            after = string(page, "cursor") or (string(events[-1], "rev") if events else "")
            if not after or after == cursor:
                return
            if events or not cursor:
                await self._host.save(key, after)
            if not events:
                return
            cursor = after

    async def _deliver(self, events: Sequence[Any]) -> None:
        convos: dict[str, Any] = {}
        for event in events:
            kind, room = dig(event, "$type"), string(event, "convoId")
            if kind == f"{_DEFS}logDeleteMessage":
                await self._host.deleted(message_id(room, string(event, "message", "id")))
            elif kind in (f"{_DEFS}logAddReaction", f"{_DEFS}logRemoveReaction"):
                await self._report_reaction(event, removed=kind.endswith("RemoveReaction"))
            elif kind == f"{_DEFS}logCreateMessage" and (said := self._news(event)):
                if room not in convos:
                    convos[room] = await self._convo(room)
                if convos[room] and (message := await self._message(said, convos[room], event)):
                    await self._host.receive(message)

    async def _report_reaction(self, event: Any, *, removed: bool) -> None:
        post = message_id(string(event, "convoId"), string(event, "message", "id"))
        did, emoji = string(event, "reaction", "sender", "did"), string(event, "reaction", "value")
        if did != self._client.did:
            await self._host.reacted(post, did, emoji, removed=removed)

    async def _text(self, said: _Said) -> str:
        """Return a message's words and its embed. That a post was shared here stays private."""
        text = embeds.with_links(said.text, said.facets)
        lines = [text, *embeds.notes(said.embed, text, images=True)]
        if view := embeds.record_view(said.embed):
            shared = await self._moderation.shared(view)
            if isinstance(shared, PostView):
                shared = f"[shared a post by {shared.author.name}: {shared.text()}]"
            lines.append(shared)
        return "\n".join(lines).lstrip()

    def _news(self, event: Any) -> _Said | None:
        try:
            said = _Said.model_validate(dig(event, "message"))
        except ValidationError:  # such as the stub of a deleted message
            return None
        is_news = said.sender != self._client.did and said.time >= self._host.catch_up_from
        return said if is_news else None

    async def _convo(self, room: str) -> Any:
        try:
            return (await self._client.chat_query("getConvo", convoId=room)).get("convo")
        except Rejected as error:
            if error.code == "InvalidConvo":  # the account has left it
                return None
            raise

    async def _message(self, said: _Said, convo: Any, event: Any) -> Message | None:
        room, members = string(event, "convoId"), items(dig(convo, "members"))
        profiles = [*items(dig(event, "relatedProfiles")), *members]
        theirs = [profile for profile in profiles if dig(profile, "did") == said.sender]
        if dig(convo, "muted") or any(dig(profile, "viewer", "muted") for profile in theirs):
            return None
        author = await self._moderation.named(_author(said.sender, theirs))
        if hidden_by := (await self._moderation.account(author)).hidden_by:
            log.info("Bluesky: moderation hides a DM of %s (%s)", author.did, ", ".join(hidden_by))
            return None
        kind = dig(convo, "kind", "$type")
        direct = kind == f"{_DEFS}directConvo" if kind else len(members) == 2
        route: dict[str, JsonValue] = {"convo": room, "did": author.did, "handle": author.handle}
        answered = string(said.reply_to, "id")
        return Message(
            id=message_id(room, said.id),
            platform="bluesky",
            user=author.did,
            name=author.name,
            text=await self._text(said),
            room=room,
            audience="private" if direct else "restricted",
            time=said.time,
            addressed=direct or said.addresses(self._client.did),
            author="bot" if author.is_bot else "person",
            refers_to=(message_id(room, answered),) if answered else (),
            mentions=embeds.others_mentioned(said.facets, self._client.did),
            route=route if direct else route | {"reply_to": said.id},
        )


def _author(did: str, profiles: Sequence[Any]) -> Author:
    """Return a sender's profile, or a bare one, since a large group lists only some members."""
    try:
        return Author.model_validate(profiles[0])
    except (IndexError, ValidationError):
        return Author.model_validate({"did": did, "handle": did})
