"""What a record holds besides its words: links, mentions, cards, media and other records.

Anyone's server can write a record, so a malformed part is ignored rather than trusted.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from denizen.adapters.bluesky.decoding import DID, dig, items, string
from denizen.core.base.message import Attachment

_LONGEST_CARD = 300
_LONGEST_ALT = 2000
_LONGEST_KIND = 60
_MOST_MENTIONS = 50
_QUOTE = "app.bsky.embed.record"
_KNOWN = {_QUOTE, *(f"app.bsky.embed.{x}" for x in ("images", "gallery", "video", "external"))}
_OTHER_EMBEDS = {"chat.bsky.embed.joinLink": "an invitation to a group chat"}
_RECORDS = {
    "app.bsky.feed.generator": "a feed",
    "app.bsky.graph.list": "a list",
    "app.bsky.graph.starterpack": "a starter pack",
    "app.bsky.labeler.service": "a labeler",
}
_MISSING = {
    "notFound": "was deleted",
    "blocked": "a block hides",
    "detached": "its author has detached",
}


def with_links(text: str, facets: Any) -> str:
    """Return the text with its links in full, since apps cut them short."""
    source, text, done = text.encode(errors="replace"), "", 0
    for start, end, uri in sorted(_links(facets)):
        if not done <= start < end <= len(source):
            continue
        try:
            before, label = source[done:start].decode(), source[start:end].decode()
        except UnicodeDecodeError:
            continue
        text += before + (uri if _is_short_for(label, uri) else f"{label} ({uri})")
        done = end
    return text + source[done:].decode()


def mentions(facets: Any) -> tuple[str, ...]:
    """Return the DID of each account that the facets mention, once."""
    features = (x for facet in items(facets) for x in items(dig(facet, "features")))
    dids = (string(x, "did") for x in features if string(x, "$type").endswith("#mention"))
    return tuple(dict.fromkeys(filter(DID.fullmatch, dids)))


def others_mentioned(facets: Any, own_did: str) -> tuple[str, ...]:
    return tuple(did for did in mentions(facets) if did != own_did)[:_MOST_MENTIONS]


def notes(embed: Any, text: str, *, images: bool, covered: bool = False) -> Iterator[str]:
    """Yield a line for each piece of media beneath `text`. What is `covered` is only named."""
    media = _media(embed)
    kind = _line(media, "$type", _LONGEST_KIND).partition("#")[0]
    if covered and media and kind != _QUOTE:
        yield "[media behind a content warning, not read]"
        return
    if uri := string(media, "external", "uri"):
        if uri not in text:
            yield uri
        if card := _summary(media["external"], "title", "description"):
            yield f"[link card: {card}]"
    if dig(media, "video"):
        yield _described("video, not watched", media)
    if images:
        yield from (_described("image", image) for image in _images(embed))
    if kind and kind not in _KNOWN:
        yield f"[{_OTHER_EMBEDS.get(kind) or f'an embed of the kind {kind}'}, not read]"


def record_view(embed: Any) -> Any:
    """Return what an embed, or its view, has for a quoted post, a feed, a list or the like."""
    return dig(embed, "record", "record") if dig(embed, "media") else dig(embed, "record")


def record_note(view: Any) -> str:
    """Write the line for an embedded record that is no readable post. `view` may be a bare ref."""
    for flag, what in _MISSING.items():
        if dig(view, flag):
            return f"[quotes a post that {what}]"
    collection = "".join(string(view, "uri").split("/")[3:4])
    if collection == "app.bsky.feed.post":
        return "[quotes a post, not read]"
    about = (
        _summary(view, "displayName", "name", "description")
        or _summary(dig(view, "record"), "name", "description")
        or _summary(dig(view, "creator"), "displayName", "description")
    )
    what = _RECORDS.get(collection, "a record of another app")
    return f"[shares {what}: {about}]" if about else f"[shares {what}, not read]"


def warning_note(warnings: Sequence[str]) -> list[str]:
    """Write the line that names the labels which warn of something, if there are any."""
    named = ", ".join(value.removeprefix("!") for value in warnings)
    return [f"[moderation label: {named}]"] if named else []


def attachments(uri: str, embed: Any) -> tuple[Attachment, ...]:
    """Return the images of the post at `uri`."""
    return tuple(
        Attachment(
            name=f"image {number}",
            media_type=string(image, "image", "mimeType"),
            description=_line(image, "alt", _LONGEST_ALT),
            source={"post": uri, "cid": string(image, "image", "ref", "$link")},
        )
        for number, image in enumerate(_images(embed), 1)
    )


def full_size(embed_view: Any, cid: str) -> str | None:
    """Return where the AppView serves an image of the post."""
    addresses = (string(image, "fullsize") for image in _images(embed_view))
    return next((address for address in addresses if cid in address), None)


def _media(embed: Any) -> Any:
    """Return an embed's media, which lies one level down if it is beside a quote."""
    return dig(embed, "media") or embed


def _images(embed: Any) -> list[Any]:
    media = _media(embed)
    return items(dig(media, "images") or dig(media, "items"))[:20]


def _described(kind: str, media: Any) -> str:
    alt = _line(media, "alt", _LONGEST_ALT)
    return f"[{kind}: {alt}]" if alt else f"[{kind}]"


def _summary(value: Any, *keys: str) -> str:
    return " | ".join(filter(None, (_line(value, key, _LONGEST_CARD) for key in keys)))


def _line(value: Any, key: str, most: int) -> str:
    line = " ".join(string(value, key).split())
    return line if len(line) <= most else f"{line[:most]}…"


def _is_short_for(label: str, uri: str) -> bool:
    start = label.rstrip(".…")
    return "." in start and any(form.startswith(start) for form in (uri, uri.partition("://")[2]))


def _links(facets: Any) -> list[tuple[int, int, str]]:
    links = []
    for facet in items(facets):
        start, end = dig(facet, "index", "byteStart"), dig(facet, "index", "byteEnd")
        for feature in items(dig(facet, "features")):
            uri = dig(feature, "uri")
            if isinstance(start, int) and isinstance(end, int) and isinstance(uri, str):
                links.append((start, end, uri))
    return links
