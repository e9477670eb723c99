"""Discord: mentions, replies, threads and DMs, with no privileged intent by default."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, SecretStr

from denizen.adapters.discord.markup import mention, to_discord
from denizen.adapters.discord.tools import discord_react
from denizen.core.base.files import File
from denizen.core.platform.interface import Adapter, Host, Platform, PlatformTool
from denizen.core.platform.markdown import utf16_length

_LONGEST_POST = 2000
# Add Reactions, View Channels, Send Messages, Attach Files, Read Message History, and Send
# Messages in Threads
_PERMISSIONS = 1 << 6 | 1 << 10 | 1 << 11 | 1 << 15 | 1 << 16 | 1 << 38


def _url(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        if not url.startswith(schemes):
            raise ValueError(f"must start with {' or '.join(schemes)}")
        return url

    return AfterValidator(check)


def _snowflake(value: object) -> str:
    text = str(value).strip()
    if not (text.isascii() and text.isdecimal() and len(text) <= 20):
        raise ValueError("must be an id, all digits: turn on Developer Mode, and use Copy ID")
    return text


Snowflake = Annotated[str, BeforeValidator(_snowflake, json_schema_input_type=int | str)]


class Discord(Platform):
    """A bot user on Discord."""

    token: SecretStr
    """The bot's token, from the Bot page of Discord's developer portal."""
    message_content: bool = False
    """Ask for the privileged Message Content intent, to read replied-to messages of others."""
    member_role: str | None = None
    """In a gated server, the name or id of the role that counts as membership."""
    listen: list[Snowflake] = Field(default_factory=list)
    """Ids of channels and forums in which the bot reads everything. Needs Message Content."""
    staff: list[Snowflake] = Field(default_factory=list)
    """Ids of the people and roles that are the community's team."""
    commands: bool = True
    """Offer people's controls as slash commands. They replace the application's global ones."""
    api_base: Annotated[str, _url("https://", "http://")] | None = None
    """Another address for the REST API, with its version: `https://discord.com/api/v10`."""
    gateway_url: Annotated[str, _url("wss://", "ws://")] | None = None
    """Another address for the gateway."""

    style: ClassVar[str] = (
        "You are on Discord. Write short chat messages. Markdown works, except for tables."
    )

    @property
    def reads_all(self) -> bool:
        """Tell whether the bot asks for the Message Content intent."""
        return self.message_content or bool(self.listen)

    def adapter(self, host: Host) -> Adapter:
        from denizen.adapters.discord.adapter import DiscordAdapter

        return DiscordAdapter(self, host)

    def fits(self, markdown: str) -> bool:
        return utf16_length(to_discord(markdown)) <= _LONGEST_POST

    def mention(self, user: str) -> str:
        return mention(user)

    def postable(self, files: Sequence[File]) -> Sequence[File]:
        return files

    def room_route(self, route: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
        return {"channel": route.get("channel")}

    def unseen(self) -> Self:
        return self.model_copy(update={"commands": False})

    @classmethod
    def tools(cls) -> Sequence[PlatformTool]:
        return [PlatformTool(discord_react, here=True, when=lambda message: not message.trigger)]

    @classmethod
    def example(cls) -> dict[str, str]:
        return {"token": "${DISCORD_TOKEN}"}

    @classmethod
    def setup(cls, bot: str, folder: Path, env: Mapping[str, str]) -> str:
        application = _application_id(env.get("DISCORD_TOKEN", ""))
        hint = "" if application else " (APPLICATION_ID is on the General Information page)"
        return (
            f"1. Create an application for {bot} at https://discord.com/developers/applications\n"
            "2. On its Bot page, press Reset Token, and put the token in .env as DISCORD_TOKEN.\n"
            f"3. Invite it to your server{hint}:\n"
            "   https://discord.com/oauth2/authorize"
            f"?client_id={application or 'APPLICATION_ID'}"
            f"&scope=bot+applications.commands&permissions={_PERMISSIONS}\n"
            "Intents: those for servers, messages and reactions need no switch. Turn on\n"
            "Message Content Intent on the Bot page only if you set `listen` or `message_content`."
        )


def _application_id(token: str) -> str | None:
    """Return the application's id that a token holds, or None.

    A token begins with the bot's id in base64, and a bot has its application's id.
    """
    head = token.strip().removeprefix("Bot ").partition(".")[0]
    try:
        decoded = base64.urlsafe_b64decode(head + "==")
    except ValueError:
        return None
    return decoded.decode() if decoded.isdigit() else None
