"""The keys that give a bot files and skills."""

import re
from pathlib import PurePath
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from denizen.config.places import AccountKey, CommunityKey, RoomKey
from denizen.config.section import Section, repeated

_MAX_PAGES, _REFRESH_HOURS = 1000, 6


class Readers(Section):
    community: CommunityKey | None = None
    """A Discord server or Slack workspace, as `PLATFORM:ID`."""
    room: RoomKey | None = None
    """A private channel, as `PLATFORM:ID`. Give its `community` too, unless outsiders are in it."""
    person: AccountKey | None = None
    """One account, in its DMs."""

    @model_validator(mode="before")
    @classmethod
    def _has_no_blank(cls, data: Any) -> Any:
        """Elsewhere a blank is the default, which here would be the widest audience."""
        if not isinstance(data, dict) or not data or None in data.values():
            raise ValueError("write public, or name the readers, as in {community: slack:T0123}")
        return data

    @model_validator(mode="after")
    def _is_one_place(self) -> Self:
        if self.person and (self.room or self.community):
            raise ValueError("give either person, or community and room")
        if len({key.partition(":")[0] for key in (self.room, self.community) if key}) > 1:
            raise ValueError("room and community are on different platforms; fix one")
        return self


def _public(value: Any) -> Any:
    return None if value == "public" else value


class Folder(Section):
    path: str = Field(pattern=r"\S")
    """A folder, relative to `denizen.yaml`."""
    audience: Annotated[
        Readers | None, BeforeValidator(_public, json_schema_input_type=str | Readers)
    ] = None
    """Where it may be read: `public`, which is the default, or a community, room or person."""


class FileFolder(Folder):
    path: str = Field(pattern=r"\S")
    """A folder, relative to `denizen.yaml`, or the `https://` address of a site or a sitemap."""
    name: str | None = Field(default=None, pattern=r"^[^/]+$")
    """What its files' paths begin with, in citations. By default the folder's name or the host."""
    base_url: str | None = None
    """Where a folder is published, so that the bot can cite links. It may hold `{slug}`."""
    max_pages: int = Field(default=_MAX_PAGES, ge=1, le=20_000)
    """The most addresses of a site that are read."""
    refresh_hours: float = Field(default=_REFRESH_HOURS, gt=0)
    """How often a site is checked for changes."""

    @property
    def is_site(self) -> bool:
        return "://" in self.path

    @property
    def label(self) -> str:
        own = urlsplit(self.path).hostname if self.is_site else PurePath(self.path).name.strip(".")
        return self.name or own or "files"

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.is_site:
            _check_address("path", self.path)
            if self.base_url:
                raise ValueError("a site's pages have their own links; remove base_url")
        elif (self.max_pages, self.refresh_hours) != (_MAX_PAGES, _REFRESH_HOURS):
            raise ValueError("max_pages and refresh_hours are for a site; remove them")
        if self.base_url is not None:
            _check_address("base_url", self.base_url)
            if re.search(r"[{}?#]", self.base_url.replace("/{slug}", "", 1)):
                raise ValueError("base_url takes no ? or #, and no placeholder but /{slug}")
        return self


def _check_address(key: str, address: str) -> None:
    parts = urlsplit(address)
    is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    if not is_web or re.search(r"\s", address):
        raise ValueError(f"{key} is not a web address; write it as https://example.com/docs/")
    if "@" in parts.netloc:
        raise ValueError(f"{key} holds a login, which every citation would show; remove it")


def _at_path(value: Any) -> Any:
    if isinstance(value, dict) and value.get("audience", "") is None:
        raise ValueError("audience is empty; write public, or indent its readers under it")
    return {"path": value} if isinstance(value, str) else value


def _distinct(folders: list[FileFolder]) -> list[FileFolder]:
    if label := repeated(folder.label for folder in folders):
        raise ValueError(f"two folders or sites are called '{label}'; give one a `name`")
    return folders


class LibraryKeys(Section):
    files: Annotated[
        list[
            Annotated[
                FileFolder, BeforeValidator(_at_path, json_schema_input_type=str | FileFolder)
            ]
        ],
        AfterValidator(_distinct),
    ] = Field(default_factory=list)
    """Folders of documents, and sites, that the bot can search and read."""
    skills: list[
        Annotated[Folder, BeforeValidator(_at_path, json_schema_input_type=str | Folder)]
    ] = Field(default_factory=list)
    """Folders of skills in the Agent Skills format, or single skills' folders."""
    write_skills: bool = True
    """Whether the bot may write a skill in an owner's turn."""
