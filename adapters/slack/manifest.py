"""The app manifest: everything that the adapter needs Slack to allow and to send."""

import re
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML

SCOPES = (
    "app_mentions:read",
    "channels:history",
    "channels:read",
    "chat:write",
    "groups:history",
    "groups:read",
    "im:history",
    "im:read",
    "mpim:history",
    "mpim:read",
    "users:read",
)
OPTIONAL_SCOPES = {
    "commands": "the slash command",
    "files:read": "reading files and voice clips",
    "files:write": "posting files",
    "im:write": "writing first in a DM",
    "reactions:read": "reactions to the bot's posts",
    "reactions:write": "reactions and the sign of work",
    "usergroups:read": "user groups as staff",
}
AGENT_SCOPE = "assistant:write"
"""Slack gives it to an app that is declared as an agent."""
REACTION_EVENTS = ("reaction_added", "reaction_removed")
ROOM_EVENTS = ("channel_shared", "channel_unshared", "member_joined_channel", "member_left_channel")
EVENTS = (
    "app_home_opened",
    "app_mention",
    "message.channels",
    "message.groups",
    "message.im",
    "message.mpim",
    "user_change",
    *REACTION_EVENTS,
    *ROOM_EVENTS,
)


def handle(bot: str) -> str:
    """Return the bot's name in the characters that Slack allows a bot user."""
    return re.sub(r"[^a-z0-9._-]+", "-", bot.lower()).strip("-")[:80] or "denizen"


def write(bot: str, folder: Path) -> Path:
    """Write the manifest, unless the operator already has one."""
    document = {
        "display_information": {"name": bot[:35]},
        "features": {
            "bot_user": {"display_name": handle(bot), "always_online": True},
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "agent_view": {"agent_description": f"{bot[:35]} answers, and remembers what you say."},
            "slash_commands": [
                {
                    "command": f"/{handle(bot).replace('.', '-')[:31]}",
                    "description": "See, share or erase what I know about you",
                    "usage_hint": "memory | forget me | optout | help",
                    "should_escape": False,
                }
            ],
        },
        "oauth_config": {"scopes": {"bot": sorted([*SCOPES, *OPTIONAL_SCOPES, AGENT_SCOPE])}},
        "settings": {
            "socket_mode_enabled": True,
            "token_rotation_enabled": False,
            "event_subscriptions": {"bot_events": list(EVENTS)},
        },
    }
    path = folder / "slack-manifest.yaml"
    if path.exists() and f"display_name: {handle(bot)}" not in _lines(path):  # another bot's
        path = folder / f"slack-manifest-{handle(bot)}.yaml"
    with suppress(FileExistsError), path.open("x", encoding="utf-8") as file:
        YAML().dump(document, file)
    return path


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in path.read_text("utf-8", "replace").splitlines()]
