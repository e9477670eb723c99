"""The keys that give a bot files and skills."""

from pathlib import PurePath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from denizen.config.places import AccountKey, CommunityKey, RoomKey
from denizen.config.section import Section, repeated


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
    name: str | None = Field(default=None, pattern=r"^[^/]+$")
    """What its files' paths begin with, in citations. By default the folder's own name."""

    @property
    def label(self) -> str:
        return self.name or PurePath(self.path).name.strip(".") or "files"


def _at_path(value: Any) -> Any:
    if isinstance(value, dict) and value.get("audience", "") is None:
        raise ValueError("audience is empty; write public, or indent its readers under it")
    return {"path": value} if isinstance(value, str) else value


def _distinct(folders: list[FileFolder]) -> list[FileFolder]:
    if label := repeated(folder.label for folder in folders):
        raise ValueError(f"two folders are called '{label}'; give one a `name`")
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
    """Folders of PDF, Markdown, HTML and text that the bot can search and read."""
    skills: list[
        Annotated[Folder, BeforeValidator(_at_path, json_schema_input_type=str | Folder)]
    ] = Field(default_factory=list)
    """Folders of skills in the Agent Skills format, or single skills' folders."""
    write_skills: bool = True
    """Whether the bot may write a skill in an owner's turn."""
