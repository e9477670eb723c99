"""Bluesky: mentions, replies and quotes, answered in their thread, and direct messages."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, SecretStr, field_validator

from denizen.adapters.bluesky.decoding import DID
from denizen.adapters.bluesky.markup import fits_one_dm, fits_one_post, handle_of
from denizen.core.base.files import File
from denizen.core.platform.interface import Adapter, Host, Platform, PlatformTool

_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_MOST_IMAGES = 4


class Bluesky(Platform):
    """A bot's account on Bluesky."""

    handle: str
    """The account's handle, such as moss.bsky.social."""
    password: SecretStr = Field(min_length=1)
    """An app password of that account."""
    service: str | None = None
    """The server that hosts the account. By default it is looked up from the handle."""
    plc_directory: str = "https://plc.directory"
    """Where that look-up finds the account's DID document."""
    appview: str | None = None
    """The DID of the AppView to read from. By default the server's own, or else Bluesky's."""
    poll_seconds: float = Field(default=5, ge=0.1, le=3600)
    """How long to wait between looks at the account's notifications and DMs."""
    dms: bool = True
    """Answer direct messages and group chats. The app password must allow them."""
    chat_service: str = "did:web:api.bsky.chat"
    """The DID of the service that carries the DMs."""
    bot_label: bool = True
    """Add the `bot` label to the account's profile at each start, if it is missing."""

    style: ClassVar[str] = (
        "This is Bluesky, where anyone can read what you write. Use plain text, and aim for one "
        "post of under 300 characters: a longer reply becomes a thread."
    )

    @field_validator("handle")
    @classmethod
    def _bare_handle(cls, handle: str) -> str:
        # Bluesky's app wraps a handle in direction marks, which a copy takes along.
        handle = handle.strip(" \u202a\u202c").removeprefix("@")
        if not handle:
            raise ValueError("must be the account's handle, such as moss.bsky.social")
        return handle

    @field_validator("service", "plc_directory")
    @classmethod
    def _web_address(cls, service: str | None) -> str | None:
        if service is None:
            return None
        parts = urlsplit(service)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must be a web address, such as https://bsky.social")
        return service.rstrip("/")

    @field_validator("chat_service", "appview")
    @classmethod
    def _did(cls, did: str | None) -> str | None:
        if did is None:
            return None
        did = did.removesuffix("#bsky_chat").removesuffix("#bsky_appview")
        if not DID.fullmatch(did):
            raise ValueError("must be a DID, such as did:web:api.bsky.chat")
        return did

    def adapter(self, host: Host) -> Adapter:
        from denizen.adapters.bluesky.adapter import BlueskyAdapter

        return BlueskyAdapter(self, host)

    def fits(self, markdown: str) -> bool:
        return fits_one_post(markdown)

    def for_route(self, route: Mapping[str, JsonValue]) -> Platform:
        kind = _InChat if "convo" in route else _OnRoute
        return kind.model_construct(None, **dict(self) | {"route": route})

    def postable(self, files: Sequence[File]) -> Sequence[File]:
        return [file for file in files if file.media_type in _IMAGE_TYPES][:_MOST_IMAGES]

    def room_route(self, route: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
        return {key: value for key, value in route.items() if key != "reply_to"}

    def unseen(self) -> Platform:
        return self.model_copy(update={"bot_label": False})

    @classmethod
    def tools(cls) -> Sequence[PlatformTool]:
        from denizen.adapters.bluesky.tools import TOOLS

        return TOOLS

    @classmethod
    def example(cls) -> dict[str, str]:
        return {"handle": "${BLUESKY_HANDLE}", "password": "${BLUESKY_PASSWORD}"}

    @classmethod
    def setup(cls, bot: str, folder: Path, env: Mapping[str, str]) -> str:
        return (
            f"1. Make an account for {bot} at https://bsky.app and confirm its email address.\n"
            "2. For DMs, allow them from everyone at https://bsky.app/messages/settings\n"
            "3. Make an app password, with access to direct messages, at "
            "https://bsky.app/settings/app-passwords\n"
            "4. In .env, set BLUESKY_HANDLE to the handle and BLUESKY_PASSWORD to that password."
        )


class _OnRoute(Bluesky):
    route: Mapping[str, JsonValue]

    def mention(self, user: str) -> str:
        return handle_of(user, self.route)


class _InChat(_OnRoute):
    style: ClassVar[str] = (
        "This is a chat on Bluesky, not a post. Use plain text, and aim for one message of under "
        "1,000 characters."
    )

    def fits(self, markdown: str) -> bool:
        return fits_one_dm(markdown)

    def postable(self, files: Sequence[File]) -> Sequence[File]:
        return ()
