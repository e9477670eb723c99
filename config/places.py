"""How the config names a person or a room."""

from collections.abc import Callable
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from denizen.config.section import Section


def _on_platform(what: str, example: str) -> Callable[[str], str]:
    def check(value: str) -> str:
        """Spell the id as a message does, since one that matched nobody would fail silently."""
        platform, _, key = (part.strip() for part in value.partition(":"))
        if not platform or not key or key.startswith(("@", "#", "<@", "<#")):
            raise ValueError(f"write {what} as PLATFORM:ID, such as {example}")
        return f"{platform.lower()}:{key}"

    return check


account_key = _on_platform("an account", "discord:80351110224678912")
AccountKey = Annotated[str, AfterValidator(account_key)]
RoomKey = Annotated[str, AfterValidator(_on_platform("a room", "slack:C024BE91L"))]
CommunityKey = Annotated[
    str, AfterValidator(_on_platform("a community", "discord:81384788765712384"))
]


class Destination(Section):
    room: RoomKey | None = None
    """A channel, as `PLATFORM:ID`. `bluesky:feed` is the bot's own feed."""
    person: AccountKey | None = None
    """An account, to be written to in a DM."""

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.room is None) == (self.person is None):
            raise ValueError("give either room or person")
        return self

    @property
    def platform(self) -> str:
        return str(self.room or self.person).partition(":")[0]

    @property
    def id(self) -> str:
        return str(self.room or self.person).partition(":")[2]
