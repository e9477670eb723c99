"""Upload a post's images. A blob is named by its content, so a repeat adds nothing."""

import asyncio
import io
from collections.abc import Sequence
from typing import Any

from denizen.adapters.bluesky.client import Client
from denizen.core.base.errors import Refused
from denizen.core.base.files import File

_MOST_BYTES, _LONGEST_SIDE = 2_000_000, 2000
_FORMATS = ["JPEG", "PNG", "GIF", "WEBP"]


async def images_embed(client: Client, files: Sequence[File]) -> dict[str, Any]:
    images = []
    for file in files:
        data, media_type, (width, height) = await asyncio.to_thread(prepared, file)
        images.append(
            {
                "image": await client.upload(data, media_type),
                "alt": file.description or file.name,
                "aspectRatio": {"width": width, "height": height},
            }
        )
    return {"$type": "app.bsky.embed.images", "images": images}


def prepared(file: File) -> tuple[bytes, str, tuple[int, int]]:
    """Return an image's bytes, type and size as posted: within the limit, and without EXIF data.

    The account's server gives the bytes to anyone, and a photo's EXIF data may hold its location.
    """
    from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(file.data), formats=_FORMATS) as image:
            if len(file.data) <= _MOST_BYTES and not image.getexif():
                return file.data, Image.MIME[image.format or ""], image.size
            image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            upright = ImageOps.exif_transpose(image).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise Refused(f"{file.name} is not an image that Bluesky takes") from None
    flat = Image.new("RGB", upright.size, "white")
    flat.paste(upright, mask=upright)
    while True:
        flat.save(saved := io.BytesIO(), "JPEG", quality=85)
        if saved.tell() <= _MOST_BYTES:
            return saved.getvalue(), "image/jpeg", flat.size
        flat = flat.reduce(2)
