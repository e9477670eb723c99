"""A process that turns the page on its stdin into text. Its arguments are the kind and charset."""

import sys
from contextlib import suppress

from bs4 import UnicodeDammit

from denizen.core.agent.readers.text import html_text, pdf_pages

_MOST_MEMORY = 2**30


def readable(body: bytes, kind: str, charset: str) -> str:
    if kind == "pdf":
        pages = enumerate(pdf_pages(body), 1)
        return "\n\n".join(f"[page {number}]\n{text}" for number, text in pages if text.strip())
    if charset:  # a page that was cut short may end in half a character
        with suppress(LookupError):
            text = body.decode(charset, "replace")
            return html_text(text) if kind == "html" else text
    text = UnicodeDammit(body, user_encodings=["utf-8"], is_html=True).unicode_markup or ""
    return html_text(text) if kind == "html" else text


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # a lower limit is in force
            resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    page = readable(sys.stdin.buffer.read(), *sys.argv[1:3])
    sys.stdout.buffer.write(page.encode(errors="replace"))
