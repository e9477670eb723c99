"""Bluesky: mentions, replies and quotes, answered in their thread."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from denizen.adapters.bluesky.markup import fits_one_post
from denizen.core.platform import Adapter, Host, Platform


class Bluesky(Platform):
    """A bot's account on Bluesky."""

    handle: str
    """The account's handle, such as moss.bsky.social."""
    password: SecretStr = Field(min_length=1)
    """An app password of that account."""
    service: str = "https://bsky.social"
    """The server that hosts the account."""
    poll_seconds: float = Field(default=5, ge=0.1, le=3600)
    """How long to wait between looks at the account's notifications."""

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

    @field_validator("service")
    @classmethod
    def _web_address(cls, service: str) -> str:
        parts = urlsplit(service)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must be a web address, such as https://bsky.social")
        return service.rstrip("/")

    def adapter(self, host: Host) -> Adapter:
        from denizen.adapters.bluesky.adapter import BlueskyAdapter

        return BlueskyAdapter(self, host)

    def fits(self, markdown: str) -> bool:
        return fits_one_post(markdown)

    @classmethod
    def example(cls) -> dict[str, str]:
        return {"handle": "${BLUESKY_HANDLE}", "password": "${BLUESKY_PASSWORD}"}

    @classmethod
    def setup(cls, bot: str, folder: Path, env: Mapping[str, str]) -> str:
        return (
            f"1. Make an account for {bot} at https://bsky.app and confirm its email address.\n"
            "2. Mark it as a bot, at https://bsky.app/settings/automation-label\n"
            "3. Make an app password at https://bsky.app/settings/app-passwords\n"
            "4. In .env, set BLUESKY_HANDLE to the handle and BLUESKY_PASSWORD to that password."
        )
