"""Real files, made on the spot."""

import io
import shutil
import subprocess
from functools import cache

from tests.support import missing

_CODECS = {"ogg": "libopus", "webm": "libopus", "mp4": "aac", "mp3": "mp3", "wav": "pcm_s16le"}


@cache
def voice_note(text, container="ogg"):
    """Synthesized speech; by default Ogg/Opus, as Discord sends it. `mp4` is Slack's m4a."""
    import av

    if not shutil.which("espeak-ng"):
        missing("install espeak-ng")
    command = ["espeak-ng", "-v", "en-us", "-s", "140", "-m", "--stdin", "--stdout"]
    spoken = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    saved = io.BytesIO()
    with av.open(io.BytesIO(spoken)) as source, av.open(saved, "w", container) as target:
        stream = target.add_stream(_CODECS[container], rate=48_000, layout="mono")
        for frame in [*source.decode(audio=0), None]:
            target.mux(stream.encode(frame))
    return saved.getvalue()


def pdf(pages, password=None):
    """A page for each text. Bytes are taken as a page's own drawing instructions."""
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    def table(**items):
        names = {k: NameObject(f"/{v}") if isinstance(v, str) else v for k, v in items.items()}
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in names.items()})

    font = table(Type="Font", Subtype="Type1", BaseFont="Helvetica", Encoding="WinAnsiEncoding")
    writer, saved = PdfWriter(), io.BytesIO()
    for text in pages:
        page, content = writer.add_blank_page(612, 792), DecodedStreamObject()
        page[NameObject("/Resources")] = table(Font=table(F1=font))
        if isinstance(text, str):
            lines = "".join(f"<{line.encode('cp1252').hex()}> Tj T* " for line in text.split("\n"))
            text = f"BT /F1 10 Tf 12 TL 50 750 Td {lines}ET".encode()
        content.set_data(text)
        page.replace_contents(content.flate_encode())
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(saved)
    return saved.getvalue()


def png(size=(64, 48), colour="red"):
    from PIL import Image

    saved = io.BytesIO()
    Image.new("RGBA", size, colour).save(saved, "PNG")
    return saved.getvalue()
