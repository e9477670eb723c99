"""Which files a folder holds. The only paths that are ever opened are those found here."""

import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path
from urllib.parse import quote

from denizen.core.agent.readers import Unreadable, documents

BINARY_SUFFIXES = {".pdf", *documents.OFFICE_SUFFIXES}
DOCUMENT_SUFFIXES = BINARY_SUFFIXES | {
    *(".md", ".markdown", ".mdx", ".rst", ".adoc", ".txt", ".text", ".html", ".htm", ".xhtml"),
    *(".csv", ".tsv"),
}
_SOURCE_SUFFIXES = {
    *(".json", ".jsonl", ".yaml", ".yml", ".toml", ".xml", ".sql", ".graphql", ".proto", ".tex"),
    *(".py", ".pyi", ".js", ".jsx", ".mjs", ".ts", ".tsx", ".vue", ".svelte", ".css", ".scss"),
    *(".c", ".h", ".cc", ".cpp", ".hpp", ".cs", ".go", ".rs", ".java", ".kt", ".scala", ".swift"),
    *(".rb", ".php", ".pl", ".lua", ".r", ".jl", ".dart", ".ex", ".hs", ".sh", ".bash", ".ps1"),
}
_MAY_HOLD_KEYS = re.compile(r"secret|credential|service.?account|(token|password|key)s?\.", re.I)
_NOT_CONTENT = ("node_modules", "__pycache__")
_LARGEST_TEXT = 20_000_000
SECONDS = 300  # the operator's own files get longer than a stranger's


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
        subfolders[:] = sorted(
            s
            for s in subfolders
            if s[0] != "." and s not in _NOT_CONTENT and here / s not in others
        )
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


def readable(
    root: Path, others: Collection[Path], report: Callable[[str], None], config_folder: Path
) -> dict[str, Path]:
    """Return the files under a root that are read as documents, and report the rest."""
    found, left_out = {}, defaultdict(list)
    holds_config = real(config_folder).is_relative_to(root)
    for name, path in walk(root, others, report).items():
        suffix = path.suffix.lower()
        if path.name.startswith("~$"):  # Office's lock on a file that is open
            continue
        if suffix not in DOCUMENT_SUFFIXES and suffix not in _SOURCE_SUFFIXES:
            left_out["only documents, tables, JSON and source files are read"].append(name)
        elif suffix in _SOURCE_SUFFIXES and holds_config:
            left_out["code and settings are read only from a folder of their own"].append(name)
        elif suffix in _SOURCE_SUFFIXES and _MAY_HOLD_KEYS.search(path.name):
            left_out["a file with such a name may hold keys, so rename it if not"].append(name)
        else:
            found[name] = path
    for why, names in left_out.items():
        named = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
        report(f"{root}: left out {named}; {why}")
    return found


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


def read(path: Path, stop: threading.Event | None = None) -> documents.Document:
    largest = documents.LARGEST if path.suffix.lower() in BINARY_SUFFIXES else _LARGEST_TEXT
    media_type = documents.media_type_of(path.name)
    return documents.read(read_bytes(path, largest), media_type, seconds=SECONDS, stop=stop)


def link_to(base_url: str, name: str) -> str:
    """Return the address of a file, given its name under a folder that has this base address."""
    base, slug, ending = base_url.partition("{slug}")
    if slug and (page := re.fullmatch(r"(?i)(.*)\.(md|markdown|mdx|rst|adoc|html?)", name)):
        if folder := re.fullmatch(r"(?i)(|.*/)(index|readme)", page[1]):
            return base + quote(folder[1])
        return base + quote(page[1]) + ending
    return f"{base.rstrip('/')}/{quote(name)}"
