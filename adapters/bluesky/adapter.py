"""One Bluesky account: its posts, and its chats."""

import asyncio
from typing import Any

from denizen.adapters.bluesky import Bluesky, images
from denizen.adapters.bluesky.chat_intake import ChatIntake
from denizen.adapters.bluesky.chats import Chats
from denizen.adapters.bluesky.client import Client, Rejected, Unavailable
from denizen.adapters.bluesky.intake import Intake
from denizen.adapters.bluesky.moderation import Moderation
from denizen.adapters.bluesky.own_posts import OwnPosts
from denizen.adapters.bluesky.posts import FEED
from denizen.adapters.bluesky.records import Records
from denizen.adapters.bluesky.revisions import Revisions
from denizen.config.places import Destination
from denizen.core.base.errors import Refused
from denizen.core.base.message import Attachment
from denizen.core.platform.interface import Action, Adapter, Host, Place, Post, Receipt


class BlueskyAdapter(Adapter):
    def __init__(self, settings: Bluesky, host: Host) -> None:
        self._settings, self._host = settings, host
        self._client = Client(settings, host)
        self.moderation, self._own = Moderation(self._client), OwnPosts(host)
        self._records = Records(self._client, host, self.moderation, self._own)
        self._chats = Chats(self._client, host)

    @property
    def did(self) -> str:
        return self._client.did

    async def connect(self) -> str:
        try:
            return await self._client.connect()
        except Rejected as error:
            raise Unavailable(str(error)) from None

    async def listen(self) -> None:
        client, host, settings = self._client, self._host, self._settings
        revisions = Revisions(client, host, self.moderation)
        intake = Intake(client, host, self.moderation, revisions, self._own)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(intake.run(settings.poll_seconds))
                tasks.create_task(revisions.run())
                if settings.dms:
                    chats = ChatIntake(client, host, self.moderation)
                    tasks.create_task(chats.run(settings.poll_seconds))
                if settings.bot_label:
                    tasks.create_task(self._records.label_as_bot())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    async def send(self, post: Post) -> Receipt:
        return await (self._chats if "convo" in post.route else self._records).send(post)

    async def delete(self, receipt: Receipt) -> None:
        if not receipt.id.startswith("at://"):
            raise Refused("Bluesky has no way to take back a DM")
        await self._records.delete(receipt)

    async def act(self, action: Action) -> None:
        await self._records.act(action)

    async def locate(self, to: Destination) -> Place:
        if to.room and to.id == FEED:
            return Place({}, "public", room=FEED)
        if to.person and to.id.startswith("did:"):
            return await self._chats.locate(to.id)
        raise Refused("write room: bluesky:feed, or person: bluesky:DID (a DID, not a handle)")

    async def download(self, attachment: Attachment, most_bytes: int) -> bytes:
        return await images.download(self._client, attachment, most_bytes)

    async def read(self, method: str, **params: object) -> dict[str, Any]:
        """Run a query for a tool, with the account's labelers."""
        await self.moderation.refresh()
        return await self._client.read(method, **params)

    async def close(self) -> None:
        await self._client.close()
