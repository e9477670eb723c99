"""What a Discord message shows besides its text: embeds, a poll, stickers and components."""

from collections.abc import Iterable

import discord
from discord import ComponentType

from denizen.adapters.discord.client import Payload

_PREVIEWS = ("article", "gifv", "image", "link", "video")
"""The kinds of embed that Discord makes from a link in the text."""


def extras(data: Payload, *, previews: bool) -> list[str]:
    """Return each thing as text, and the previews of links only if asked."""
    embeds = [e for e in data.get("embeds") or () if previews or e.get("type") not in _PREVIEWS]
    activity = data.get("activity") and "[An invitation to an activity, not read]"
    parts = [
        *map(_embed, embeds),
        _poll(data["poll"]) if data.get("poll") else "",
        *(f"[Sticker: {sticker.get('name')}]" for sticker in data.get("sticker_items") or ()),
        _lines(map(_component, data.get("components") or ())),
        activity,
    ]
    return [part for part in parts if part]


def notice(kind: int) -> str:
    """Name one of Discord's own messages, such as a pin or a join."""
    name = discord.enums.try_enum(discord.MessageType, kind).name
    return f"[A notice from Discord: {name.replace('_', ' ')}]"


def quoted(label: str, text: str) -> str:
    return text and f"{label}:\n> " + text.replace("\n", "\n> ")


def _embed(embed: Payload) -> str:
    parts = [
        (embed.get("author") or {}).get("name"),
        _link(embed.get("title"), embed.get("url")),
        embed.get("description"),
        *(f"{field.get('name')}: {field.get('value')}" for field in embed.get("fields") or ()),
        "[Image, not read]" if embed.get("image") or embed.get("type") == "image" else "",
        "[Video, not read]" if embed.get("video") else "",
        (embed.get("footer") or {}).get("text"),
        embed.get("timestamp"),
    ]
    label = "Link preview" if embed.get("type") in _PREVIEWS else "Embed"
    return quoted(label, _lines(parts)) or f"[{label}, not read]"


def _poll(poll: Payload) -> str:
    results = poll.get("results") or {}
    votes = {count["id"]: count["count"] for count in results.get("answer_counts") or ()}
    lines = [f"{'Closed poll' if results.get('is_finalized') else 'Poll'}: "]
    lines[0] += (poll.get("question") or {}).get("text") or ""
    for answer in poll.get("answers") or ():
        media = answer.get("poll_media") or {}
        label = " ".join(filter(None, [(media.get("emoji") or {}).get("name"), media.get("text")]))
        # Discord leaves an answer with no votes out of its counts.
        count = f" (votes: {votes.get(answer.get('answer_id'), 0)})" if votes else ""
        lines.append(f"- {label}{count}")
    return _lines(lines)


def _component(component: Payload) -> str:
    kind = discord.enums.try_enum(ComponentType, component.get("type"))
    match kind:
        case ComponentType.action_row | ComponentType.section | ComponentType.container:
            inside = [*component.get("components", ()), component.get("accessory")]
            return _lines(_component(part) for part in inside if part)
        case ComponentType.text_display:
            return str(component.get("content") or "")
        case ComponentType.button:
            label = component.get("label") or (component.get("emoji") or {}).get("name")
            return f"[Button: {_link(label, component.get('url'))}]"
        case ComponentType.separator:
            return ""
        case ComponentType.thumbnail | ComponentType.media_gallery:
            items = component.get("items") or [component]
            return _lines(_unread("Image", item.get("description")) for item in items)
    if kind.name.endswith("select"):
        options = ", ".join(option["label"] for option in component.get("options") or ())
        return f"[Menu: {'; '.join(filter(None, [component.get('placeholder'), options]))}]"
    return _unread(f"Discord {kind.name.replace('_', ' ')}", component.get("name"))


def _link(label: str | None, url: str | None) -> str:
    return f"[{label}]({url})" if label and url else label or url or ""


def _unread(what: str, label: str | None) -> str:
    return f"[{what}, not read: {label}]" if label else f"[{what}, not read]"


def _lines(parts: Iterable[str | None]) -> str:
    return "\n".join(filter(None, parts))
