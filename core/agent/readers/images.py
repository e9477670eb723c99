"""An image that anyone may have sent, made fit for a model. It blocks; call it from a thread."""

import base64
import io

from denizen.core.agent.readers.text import Unreadable

LONGEST_SIDE = 1568
MOST_PIXELS = 52_000_000  # a phone's camera makes up to 50 million
MOST_A_SIDE = 65_535  # each row costs memory, however narrow
_FORMATS = ["JPEG", "PNG", "GIF", "WEBP", "BMP"]  # Pillow hands some others to outside programs
_TOO_LARGE = (
    f"it has over {MOST_PIXELS // 1_000_000} million pixels, or {MOST_A_SIDE:,} a side; "
    "scale it down"
)


def as_data_url(data: bytes) -> str:
    """Return an upright JPEG of the first frame, without metadata such as its location."""
    from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > MOST_PIXELS or max(image.size) > MOST_A_SIDE:
                raise Unreadable(_TOO_LARGE)
            image.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))  # a JPEG can be decoded small
            deep = image.mode.startswith("I")  # 16-bit grey would be clipped to white
            small = (image.point(lambda value: value / 256) if deep else image).convert("RGBA")
        small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        small = ImageOps.exif_transpose(small)
    except Unreadable:
        raise
    except Image.DecompressionBombError:
        raise Unreadable(_TOO_LARGE) from None
    except Exception:  # a damaged file fails in many ways
        raise Unreadable("it is damaged, or is not a JPEG, PNG, GIF, WebP or BMP image") from None
    flat, saved = Image.new("RGB", small.size, "white"), io.BytesIO()
    flat.paste(small, mask=small)
    flat.save(saved, "JPEG", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(saved.getvalue()).decode()
