"""Which files a folder holds. The only paths that are ever opened are those found here."""

import os
import threading
from collections.abc import Callable, Collection
from pathlib import Path

from denizen.core.abilities import paging
from denizen.core.agent.readers import text
from denizen.core.agent.readers.text import Unreadable

SUFFIXES = (".pdf", ".md", ".markdown", ".mdx", ".html", ".htm", ".txt", ".text", ".rst")
_LARGEST_TEXT = 20_000_000
_SECONDS = 300  # the operator's own files get longer than a stranger's


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike `resolve`, it bears a loop of links


def located(beside: Path, written: str) -> Path:
    return real(beside / os.path.expanduser(written))  # noqa: PTH111 (it never raises)


def belongs(path: Path, root: Path, others: Collection[Path]) -> bool:
    """Tell whether a path is in this folder, and not in another listed one inside it."""
    inner = (other for other in others if other != root and other.is_relative_to(root))
    return path.is_relative_to(root) and not any(map(path.is_relative_to, inner))


def walk(root: Path, others: Collection[Path], report: Callable[[str], None]) -> dict[str, Path]:
    """Return real paths by their names under the root, without hidden files or links out."""

    def failed(error: OSError) -> None:
        report(f"{error.filename}: cannot be read ({error.strerror}); check the folder")

    found = {}
    for folder, subfolders, names in os.walk(root, onerror=failed):
        here = Path(folder)
        subfolders[:] = sorted(s for s in subfolders if s[0] != "." and here / s not in others)
        for name in sorted(name for name in names if name[0] != "."):
            path = target = here / name
            if os.path.islink(path):  # noqa: PTH114 (as above)
                target = real(path)
                if not belongs(target, root, others):
                    report(f"{path}: skipped, as it links out of its folder; copy the file in")
                    continue
            if os.path.isfile(target):  # noqa: PTH113 (as above)
                shown = os.fsencode(path.relative_to(root).as_posix())
                found[shown.decode(errors="backslashreplace")] = target
    return found


def documents(
    root: Path, others: Collection[Path], report: Callable[[str], None]
) -> dict[str, Path]:
    """Return the files under a root that can be read as documents, and report the rest."""
    found = walk(root, others, report)
    if rest := [name for name, path in found.items() if path.suffix.lower() not in SUFFIXES]:
        named = ", ".join(rest[:5]) + (f" and {len(rest) - 5} more" if len(rest) > 5 else "")
        report(f"{root}: left out {named}; only {', '.join(SUFFIXES)} files are read")
    return {name: path for name, path in found.items() if path.suffix.lower() in SUFFIXES}


def stamp(path: Path) -> list[int]:
    """Return a value that changes whenever the file, or who may open it, does."""
    try:
        status = path.stat()
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def read_bytes(path: Path, largest: int = _LARGEST_TEXT) -> bytes:
    try:
        if path.stat().st_size > largest:
            raise Unreadable(f"it is over {largest // 1_000_000} MB; split it")
        return path.read_bytes()
    except OSError as error:
        raise Unreadable(f"it cannot be opened ({error.strerror}); check it") from None


def read_pages(path: Path, stop: threading.Event | None = None) -> list[str]:
    """Return a PDF's own pages, or cut any other file into pages at its paragraphs."""
    if path.suffix.lower() == ".pdf":
        return text.pdf_pages(read_bytes(path, text.LARGEST), seconds=_SECONDS, stop=stop)
    content = text.decode(read_bytes(path))
    if path.suffix.lower() in (".html", ".htm"):
        content = text.html_text(content, seconds=_SECONDS, stop=stop)
    return paging.cut(content.strip(), paging.PAGE)
