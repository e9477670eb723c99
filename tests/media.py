"""Real files, made on the spot."""

import base64
import io
import shutil
import subprocess
import zipfile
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


def heic():
    """128 by 64 pixels, red then blue, to be turned a quarter clockwise. pi-heif cannot encode."""
    return base64.b64decode(
        "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAaFtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAA"
        "AAAAAAAAAAAAADRpbG9jAAAAAERAAAIAAQAAAAABxQABAAAAAAAAACgAAgAAAAAB7QABAAAAAAAAADgAAAA4aWlu"
        "ZgAAAAAAAgAAABVpbmZlAgAAAAABAABodmMxAAAAABVpbmZlAgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAAA"
        "4GlwcnAAAADAaXBjbwAAAHhodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMA"
        "AAMAHroCQGEAAQArQgEBA3AAAAMAkAAAAwAAAwAeoBAgQWW6kkprm4CGgwIAAAMAMgAAAwACEGIAAQAHRAHBcrAi"
        "QAAAABNjb2xybmNseAABAA0ABoAAAAAUaXNwZQAAAAAAAACAAAAAQAAAABBwaXhpAAAAAAMICAgAAAAJaXJvdAMA"
        "AAAYaXBtYQAAAAAAAAABAAEFgQIDBIUAAAAaaXJlZgAAAAAAAAAOY2RzYwACAAEAAQAAAGhtZGF0AAAAJCgBrxmA"
        "93yFN//4oYf+a1r/r8FeK1rv/9x2tfrbNf+HE9GsmAAAAAZFeGlmAABNTQAqAAAACAACAQ8AAgAAAAcAAAAmARIA"
        "AwAAAAEABgAAAAAAAENhbWVyYQAA"
    )


_OOXML = "http://schemas.openxmlformats.org"
_RELATIONSHIP = f"{_OOXML}/officeDocument/2006/relationships"


def _package(main, parts, child=None):
    """An Office file. `child` is the type and the name of the part that `main` refers to."""

    def relationship(kind, target):
        return (
            f'<Relationships xmlns="{_OOXML}/package/2006/relationships"><Relationship Id="r1" '
            f'Type="{_RELATIONSHIP}/{kind}" Target="{target}"/></Relationships>'
        )

    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as package:
        types = f'<Types xmlns="{_OOXML}/package/2006/content-types"/>'
        package.writestr("[Content_Types].xml", types)
        package.writestr("_rels/.rels", relationship("officeDocument", main))
        if child:
            package.writestr(main.replace("/", "/_rels/") + ".rels", relationship(*child))
        for name, xml in parts.items():
            package.writestr(name, xml)
    return saved.getvalue()


def docx(*paragraphs):
    """A Word file. A paragraph is a text, or else the XML of its runs."""
    runs = (p if p.startswith("<") else f"<w:r><w:t>{p}</w:t></w:r>" for p in paragraphs)
    body = "".join(f"<w:p>{run}</w:p>" for run in runs)
    xml = (
        f'<w:document xmlns:w="{_OOXML}/wordprocessingml/2006/main">'
        f"<w:body>{body}</w:body></w:document>"
    )
    return _package("word/document.xml", {"word/document.xml": xml})


def pptx(runs):
    """A PowerPoint file of one slide, given the XML of its runs."""
    spaces = (
        f'xmlns:p="{_OOXML}/presentationml/2006/main" xmlns:a="{_OOXML}/drawingml/2006/main" '
        f'xmlns:r="{_RELATIONSHIP}"'
    )
    slides = '<p:sldIdLst><p:sldId id="256" r:id="r1"/></p:sldIdLst>'
    shape = f"<p:sp><p:txBody><a:p>{runs}</a:p></p:txBody></p:sp>"
    parts = {
        "ppt/presentation.xml": f"<p:presentation {spaces}>{slides}</p:presentation>",
        "ppt/slides/slide1.xml": f"<p:sld {spaces}><p:cSld><p:spTree>{shape}</p:spTree></p:cSld>"
        "</p:sld>",
    }
    return _package("ppt/presentation.xml", parts, ("slide", "slides/slide1.xml"))


def xlsx(rows):
    """An Excel file of one sheet."""

    def cell(value):
        is_text = isinstance(value, str)
        return (
            f'<c t="inlineStr"><is><t>{value}</t></is></c>' if is_text else f"<c><v>{value}</v></c>"
        )

    spaces = f'xmlns="{_OOXML}/spreadsheetml/2006/main" xmlns:r="{_RELATIONSHIP}"'
    data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
    sheets = '<sheets><sheet name="Prices" sheetId="1" r:id="r1"/></sheets>'
    parts = {
        "xl/workbook.xml": f"<workbook {spaces}>{sheets}</workbook>",
        "xl/sheet1.xml": f"<worksheet {spaces}><sheetData>{data}</sheetData></worksheet>",
    }
    return _package("xl/workbook.xml", parts, ("worksheet", "sheet1.xml"))
