"""Reactions: the ones that the model asks for, and people's to the bot's posts."""

from collections.abc import Mapping
from typing import Any

from rich.emoji import Emoji

from denizen.adapters.slack.api import Api, Denied, Identity, Json, message_id
from denizen.adapters.slack.people import People
from denizen.core.base.errors import Gone, Refused
from denizen.core.platform.interface import Host


async def react(api: Api, arguments: Mapping[str, Any]) -> None:
    try:
        await api.call("reactions.add", **arguments)
    except Denied as error:
        if error.code == "missing_scope":
            raise Refused(f"{error}; add reactions:write, then reinstall the app") from None
        if error.code != "already_reacted":  # an unknown emoji, or a message that takes none
            raise Gone(str(error)) from None


async def report(host: Host, me: Identity, people: People, event: Json) -> None:
    """Pass on a reaction event, if it is a person's and on one of the bot's posts."""
    item, user = event.get("item") or {}, event.get("user")
    if item.get("type") != "message" or user in (None, me.user):
        return
    post = message_id(item["channel"], item["ts"])
    ours = event["item_user"] == me.user if event.get("item_user") else await host.knows(post)
    if ours and not (person := await people.author(event)).is_bot:
        name = event["reaction"].partition("::")[0]  # a skin tone follows
        await host.reacted(
            post,
            f"{person.team}:{user}",
            Emoji.replace(f":{name}:"),
            removed=event["type"] == "reaction_removed",
            staff=await people.is_staff(user),
        )
