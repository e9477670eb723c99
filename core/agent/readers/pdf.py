"""Read a PDF. This runs in the child process."""

import io

from pypdf import PdfReader
from pypdf.errors import LimitReachedError

from denizen.core.agent.readers import MOST_CHARACTERS, Unreadable

MOST_PAGES = 10_000
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


def read(data: bytes) -> list[str]:
    """Return the text of each page, blank ones included."""
    if b"%PDF-" not in data[:1024]:
        raise Unreadable("it is not a PDF; export it again")
    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("it needs a password; save a copy without one")
    if len(reader.pages) > MOST_PAGES:
        raise Unreadable(f"it has over {MOST_PAGES:,} pages; split it")
    pages, size, damaged = [], 0, False
    for page in reader.pages:
        try:
            text = page.extract_text()
        except (MemoryError, LimitReachedError):
            raise MemoryError from None
        except Exception:  # a damaged page fails in many ways, and the others still count
            text, damaged = "", True
        pages.append(text.translate(_LIGATURES).strip())
        if (size := size + len(text)) > MOST_CHARACTERS:
            raise Unreadable(f"it has over {MOST_CHARACTERS:,} characters; split it")
    if not any(pages):
        scan = "it has no text; if it is a scan, run it through OCR"
        raise Unreadable("it is damaged; export it again" if damaged else scan)
    return pages
