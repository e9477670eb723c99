"""Make an image that anyone may have sent fit for a model."""

import base64
import io
import threading
from typing import TYPE_CHECKING

from denizen.core.agent.readers import Unreadable, child

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST_SIDE = 1568
MOST_PIXELS = 52_000_000  # a phone's camera makes up to 50 million
MOST_A_SIDE = 65_535  # each row costs memory, however narrow
_FORMATS = ["JPEG", "PNG", "GIF", "WEBP", "BMP", "HEIF"]  # Pillow hands some to outside programs
_TOO_LARGE = (
    f"it has over {MOST_PIXELS // 1_000_000} million pixels, or {MOST_A_SIDE:,} a side; "
    "scale it down"
)
_ORIENTATION = 0x0112
_STRIP_ROWS = 64


def as_data_url(data: bytes, stop: threading.Event | None = None) -> str:
    """Return an upright JPEG of the first frame, without metadata such as its location.

    It blocks; call it from a thread.
    """
    return "data:image/jpeg;base64," + str(child.run("images:convert", data, child.SECONDS, stop))


def convert(data: bytes) -> str:
    """Return the JPEG in base 64. This runs in the child process."""
    import pi_heif
    from PIL import Image, ImageOps

    pi_heif.register_heif_opener(decode_threads=1)
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > MOST_PIXELS or max(image.size) > MOST_A_SIDE:
                raise Unreadable(_TOO_LARGE)
            image.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))  # a JPEG can be decoded small
            small = _reduced_on_white(image)
            small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            small.getexif()[_ORIENTATION] = image.getexif().get(_ORIENTATION, 1)
    except (Unreadable, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise Unreadable(_TOO_LARGE) from None
    except Exception:  # a damaged file fails in many ways
        kinds = "JPEG, PNG, HEIC, GIF, WebP or BMP"
        raise Unreadable(f"it is damaged, or is not a {kinds} image") from None
    ImageOps.exif_transpose(small).save(saved := io.BytesIO(), "JPEG", quality=88)
    return base64.b64encode(saved.getvalue()).decode()


def _reduced_on_white(image: "Image") -> "Image":
    """Shrink an image by a whole factor, in strips, so that no full-size copy is made."""
    from PIL import Image

    image.load()
    factor, (width, height) = max(1, max(image.size) // LONGEST_SIDE), image.size
    small = Image.new("RGB", (-(-width // factor), -(-height // factor)), "white")
    for top in range(0, height, factor * _STRIP_ROWS):
        strip = image.crop((0, top, width, min(height, top + factor * _STRIP_ROWS)))
        if strip.mode.startswith("I"):  # 16-bit grey would be clipped to white
            strip = strip.point(lambda value: value / 256)
        strip = strip.convert("RGBA").reduce(factor)
        small.paste(strip, (0, top // factor), mask=strip)
    return small
