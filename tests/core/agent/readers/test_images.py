import base64
import io

import pytest
from PIL import Image

from denizen.core.agent.readers import Unreadable
from denizen.core.agent.readers.images import as_data_url
from tests.media import heic, png


def shown(data):
    head, _, body = as_data_url(data).partition(",")
    assert head == "data:image/jpeg;base64"
    return Image.open(io.BytesIO(base64.b64decode(body)))


def saved(image, kind, **options):
    image.save(data := io.BytesIO(), kind, **options)
    return data.getvalue()


def test_a_photo_is_scaled_down_turned_upright_and_loses_its_metadata():
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "Camera"})
    image = shown(saved(Image.new("RGB", (3136, 1000)), "JPEG", exif=exif))
    assert (image.size, dict(image.getexif())) == ((500, 1568), {})


def test_transparency_turns_white_and_deep_grey_stays_grey():
    assert shown(png(colour=(0, 0, 0, 0))).getpixel((0, 0)) == (255, 255, 255)
    assert shown(saved(Image.new("I;16", (8, 8), 32768), "PNG")).getpixel((0, 0)) == (128,) * 3


@pytest.mark.parametrize("size", [(8000, 8000), (1, 70_000)])
def test_a_small_file_of_too_many_pixels_is_not_decoded(size):
    with pytest.raises(Unreadable, match="million pixels"):
        as_data_url(saved(Image.new("1", size), "PNG"))


def test_a_progressive_jpeg_is_judged_by_its_whole_size():
    """Its decoder holds every pixel, however small a picture is asked of it."""
    data = saved(Image.new("RGB", (257, 257)), "JPEG", progressive=True)
    with pytest.raises(Unreadable, match="million pixels"):
        as_data_url(data.replace(b"\x08\x01\x01\x01\x01", b"\x08\x20\x00\x20\x00", 1))


@pytest.mark.parametrize("data", [b"", b"<svg/>", png()[:60], b"%!PS-Adobe-3.0 EPSF-3.0\n"])
def test_what_is_not_a_whole_image_is_refused(data):
    with pytest.raises(Unreadable, match="damaged"):
        as_data_url(data)


def test_a_heic_photo_is_turned_upright_once():
    image = shown(heic())
    assert (image.size, dict(image.getexif())) == ((64, 128), {})
    assert image.getpixel((32, 10))[0] > 200 and image.getpixel((32, 120))[2] > 200


def test_a_large_image_with_a_palette_is_scaled_without_seams():
    image = Image.new("P", (201, 3301), 1)
    image.putpalette([0, 0, 0, 40, 40, 40])
    low, high = shown(saved(image, "PNG", transparency=0)).convert("L").getextrema()
    assert 38 <= low <= high <= 42
