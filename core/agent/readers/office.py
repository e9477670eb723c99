"""Read Office, OpenDocument, RTF and EPUB files. This runs in the child process."""

import io
import re
import zipfile
from itertools import groupby
from typing import Any

import anydoc

from denizen.core.agent.readers import MOST_CHARACTERS, Unreadable
from denizen.core.agent.readers.text import superscript

_LOCKED = "it needs a password; save a copy without one"
_TEXT_PARTS = re.compile(r"(word/(document|\w+notes)|ppt/slides/slide|xl/sharedStrings)\d*\.xml")
_RAISED_OR_HIDDEN = re.compile(rb'"superscript"|baseline="[1-9]|:vanish')


def read(data: bytes) -> str:
    """Return a document as Markdown. Its format is told from its content."""
    if anydoc.format_from_bytes(data) in ("docx", "pptx", "xlsx") and data.startswith(b"PK"):
        data = _as_seen(data)
    try:
        # "reject" is the default; the other choice would upload scans to a service.
        text = anydoc.to_markdown_bytes(data, ocr="reject")
    except anydoc.EncryptedError:
        raise Unreadable(_LOCKED) from None
    except anydoc.ResourceLimitError:
        raise MemoryError from None
    except anydoc.UnsupportedError:
        if "EncryptedPackage".encode("utf-16-le") in data:  # it hides which format is inside
            raise Unreadable(_LOCKED) from None
        raise Unreadable(
            "it is an archive, or is damaged, or is a kind of document that is not read; "
            "send its content as PDF, Word or text"
        ) from None
    if not text.strip():
        raise Unreadable("it has no text that can be read; if it should have, export it again")
    if len(text) > MOST_CHARACTERS:
        raise Unreadable(f"it has over {MOST_CHARACTERS:,} characters; split it")
    return text


def _as_seen(data: bytes) -> bytes:
    """Mark raised text and remove hidden text, since anydoc reads both as plain: 10⁶ as 106."""
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        parts = (
            (name, package.read(name)) for name in filter(_TEXT_PARTS.match, package.namelist())
        )
        changed = {name: _edited(xml) for name, xml in parts if _RAISED_OR_HIDDEN.search(xml)}
        if not changed:
            return data
        with zipfile.ZipFile(saved := io.BytesIO(), "w") as copy:
            for name in package.namelist():
                copy.writestr(name, changed.get(name) or package.read(name))
    return saved.getvalue()


def _edited(xml: bytes) -> bytes:
    from lxml import etree

    def value(run: Any, name: str) -> str | None:
        found = run.find(f"{{*}}rPr/{{*}}{name}")
        return None if found is None else str(next(iter(found.values()), "true"))

    def is_raised(run: Any) -> bool:
        baseline = next((one.get("baseline", "") for one in run.iterfind("{*}rPr")), "")
        return value(run, "vertAlign") == "superscript" or bool(re.match("[1-9]", baseline))

    root = etree.fromstring(xml, etree.XMLParser(resolve_entities=False))
    # An editor may split one exponent over several runs.
    for (_, raised), runs in groupby(root.iter("{*}r"), lambda r: (r.getparent(), is_raised(r))):
        if raised and (texts := [text for run in runs for text in run.iterfind("{*}t")]):
            whole = superscript("".join(text.text or "" for text in texts))
            for text in texts:
                text.text, whole = whole, ""
    for run in [run for run in root.iter("{*}r") if value(run, "vanish") in ("true", "1", "on")]:
        run.clear()
    return bytes(etree.tostring(root, encoding="utf-8"))
