"""What a record holds besides its words: links, cards, images and video.

Anyone's server can write a record, so a malformed part is ignored rather than trusted.
"""

from collections.abc import Iterator
from typing import Any

from denizen.adapters.bluesky.decoding import dig, items, string
from denizen.core.base.message import Attachment

_LONGEST_CARD = 300
_LONGEST_ALT = 2000


def with_links(text: str, facets: Any) -> str:
    """The text with its links in full: apps cut them short."""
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


def mentions(facets: Any, did: str) -> bool:
    return any(dig(x, "did") == did for f in items(facets) for x in items(dig(f, "features")))


def notes(embed: Any, text: str, *, images: bool) -> Iterator[str]:
    """A line for each thing that is shown beneath `text`."""
    media = _media(embed)
    if uri := string(media, "external", "uri"):
        if uri not in text:
            yield uri
        told = (_line(media["external"], key, _LONGEST_CARD) for key in ("title", "description"))
        if card := " | ".join(filter(None, told)):
            yield f"[link card: {card}]"
    if dig(media, "video"):
        yield _described("video", media)
    if images:
        yield from (_described("image", image) for image in _images(embed))


def attachments(uri: str, embed: Any) -> tuple[Attachment, ...]:
    """The images of the post at `uri`."""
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
    """Where the AppView serves an image of the post."""
    addresses = (string(image, "fullsize") for image in _images(embed_view))
    return next((address for address in addresses if cid in address), None)


def _media(embed: Any) -> Any:
    """Beside a quote, it lies one level down."""
    return dig(embed, "media") or embed


def _images(embed: Any) -> list[Any]:
    media = _media(embed)
    return items(dig(media, "images") or dig(media, "items"))[:20]


def _described(kind: str, media: Any) -> str:
    alt = _line(media, "alt", _LONGEST_ALT)
    return f"[{kind}: {alt}]" if alt else f"[{kind}]"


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
