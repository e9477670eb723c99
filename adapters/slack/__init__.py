"""Slack, over Socket Mode."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field, JsonValue, SecretStr

from denizen.adapters.slack import manifest
from denizen.adapters.slack.markup import mention, to_mrkdwn
from denizen.adapters.slack.tools import slack_react
from denizen.core.base.files import File
from denizen.core.platform.interface import Adapter, Host, Platform, PlatformTool
from denizen.core.platform.markdown import utf16_length

_LONGEST_POST = 4000


def _id(text: str) -> str:
    """Validate a Slack id, and drop the workspace that a person's id may begin with."""
    if not re.fullmatch(r"(\w+:)?[A-Z]\w*", text, re.ASCII):
        raise ValueError("must be an id, such as C024BE91L or U034CD, and not a name")
    return text.rpartition(":")[2]


SlackId = Annotated[str, AfterValidator(_id)]


class Slack(Platform):
    """A Slack app, installed in one workspace."""

    bot_token: SecretStr
    """The Bot User OAuth Token (`xoxb-…`), from the app's OAuth & Permissions page."""
    app_token: SecretStr
    """An app-level token (`xapp-…`) with the scope `connections:write`."""
    listen: list[SlackId] = Field(default_factory=list)
    """Ids of channels in which the bot reads everything. Invite it to each."""
    staff: list[SlackId] = Field(default_factory=list)
    """Ids of the people and user groups that are the community's team."""
    api_base: str = Field(default="https://slack.com/api/", pattern=r"^https?://[^/\s]+\S*$")
    """The address of Slack's Web API."""

    style: ClassVar[str] = (
        "You are writing in Slack. Write ordinary Markdown, as briefly as a colleague would: "
        "bold, italics, lists, links and code work, while headings and tables look plain."
    )

    def adapter(self, host: Host) -> Adapter:
        from denizen.adapters.slack.adapter import SlackAdapter

        return SlackAdapter(self, host)

    def fits(self, markdown: str) -> bool:
        return utf16_length(to_mrkdwn(markdown)) <= _LONGEST_POST

    def mention(self, user: str) -> str:
        return mention(user)

    def postable(self, files: Sequence[File]) -> Sequence[File]:
        return files

    def room_route(self, route: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
        if route.get("user") and str(route.get("channel")).startswith("D"):
            return {"user": route["user"]}  # a command may be typed in a DM with someone else
        return {"channel": route.get("channel")}

    @classmethod
    def tools(cls) -> Sequence[PlatformTool]:
        return [PlatformTool(slack_react, here=True, when=lambda message: not message.trigger)]

    @classmethod
    def example(cls) -> dict[str, str]:
        return {"bot_token": "${SLACK_BOT_TOKEN}", "app_token": "${SLACK_APP_TOKEN}"}

    @classmethod
    def setup(cls, bot: str, folder: Path, env: Mapping[str, str]) -> str:
        path = manifest.write(bot, folder)
        return (
            "1. Open https://api.slack.com/apps, choose Create New App, then From a manifest,\n"
            f"   and paste {path}.\n"
            "2. Under Basic Information, generate an app-level token with the scope\n"
            "   connections:write. Put it in .env as SLACK_APP_TOKEN.\n"
            "3. Under Install App, install it in your workspace. Put the Bot User OAuth Token\n"
            "   in .env as SLACK_BOT_TOKEN.\n"
            f"4. In a channel, type /invite @{manifest.handle(bot)}, then mention it."
        )
