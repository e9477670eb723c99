"""Files in the store: each page is a few entries, so search and the audience rule apply as is."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, delete, func, select, update

from denizen.core.abilities import paging
from denizen.core.abilities.files import tables
from denizen.core.agent.readers.documents import Document
from denizen.core.audience import Reader
from denizen.core.search import fulltext
from denizen.core.store.database import batches
from denizen.core.store.tables import Entry, Vector, now

KIND = "file"
_SIZE = 800  # characters; small embedders read no further


@dataclass(frozen=True)
class Chunk:
    page: int
    text: str


def split(path: str, document: Document) -> dict[str, Chunk]:
    """Cut a document into chunks by `ref`, which sorts in reading order. No path holds "//"."""
    pages = document.pages
    if not document.is_pdf:
        text = tables.repeat_headers(document.text.strip(), path, _SIZE)
        pages = paging.cut(text, paging.PAGE)
    return {
        f"{KIND}:{path}//{number:05}.{index:05}": Chunk(number, piece)
        for number, page in enumerate(pages, start=1)
        for index, piece in enumerate(paging.cut(page, _SIZE))
        if piece
    }


def with_prefix(bot: str, prefix: str) -> ColumnElement[bool]:
    """Match the entries whose `ref` begins so, in a form that uses its index."""
    after = prefix[:-1] + chr(ord(prefix[-1]) + 1)
    found = select(Entry.id).where(Entry.bot == bot, Entry.ref >= prefix, Entry.ref < after)
    return col(Entry.id).in_(found.where(Entry.platform == "").correlate(None))


def texts(session: Session, bot: str, path: str) -> dict[str, str | None]:
    query = select(Entry.ref, Entry.text).where(with_prefix(bot, f"{KIND}:{path}//"))
    return dict(session.exec(query).all())


def put(
    session: Session, bot: str, path: str, chunks: Mapping[str, Chunk], scope: str, link: str
) -> None:
    drop(session, bot, chunks)
    entries = [
        Entry(
            bot=bot,
            kind=KIND,
            ref=ref,
            author="operator",
            name=path,
            text=chunk.text,
            scope=scope,
            time=now(),
            details=_details(path, chunk.page, link),
        )
        for ref, chunk in chunks.items()
    ]
    session.add_all(entries)
    session.flush()
    fulltext.add(session, entries)


def set_link(session: Session, bot: str, path: str, link: str) -> None:
    """Give a file another address. Its chunks keep their vectors."""
    for entry in session.exec(select(Entry).where(with_prefix(bot, f"{KIND}:{path}//"))):
        entry.details = _details(path, entry.details["page"], link)


def _details(path: str, page: int, link: str) -> dict[str, Any]:
    if not link:
        return {"page": page}
    return {"page": page, "link": f"{link}#page={page}" if path.lower().endswith(".pdf") else link}


def drop(session: Session, bot: str, refs: Collection[str]) -> None:
    for batch in batches(refs):
        named = select(Entry.id).where(Entry.bot == bot, col(Entry.ref).in_(batch))
        ids = session.exec(named.where(Entry.kind == KIND)).all()
        fulltext.remove(session, ids)
        session.exec(delete(Vector).where(col(Vector.entry_id).in_(ids)))
        session.exec(delete(Entry).where(col(Entry.id).in_(ids)))


def set_scope(session: Session, bot: str, folder: str, scope: str) -> None:
    inside = with_prefix(bot, f"{KIND}:{folder}/")
    session.exec(update(Entry).where(inside, col(Entry.scope) != scope).values(scope=scope))


def listing(session: Session, bot: str, reader: Reader, prefix: str = "") -> dict[str, int]:
    """Return each readable file's path, and its last page that has text."""
    last = func.max(col(Entry.details)["page"].as_integer())
    query = select(Entry.name, last).where(*_readable(bot, reader, prefix))
    return dict(session.exec(query.group_by(Entry.name).order_by(Entry.name)).all())


def page(session: Session, bot: str, reader: Reader, path: str, number: int) -> list[Entry]:
    query = select(Entry).where(*_readable(bot, reader, f"{path}//{number:05}."))
    return list(session.exec(query.order_by(Entry.ref)))


def pages(
    session: Session, bot: str, reader: Reader, prefix: str = ""
) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Read stored pages, each as its path, its details (`page` and `link`) and its text."""
    query = select(Entry.name, Entry.details, Entry.text).where(*_readable(bot, reader, prefix))
    rows = session.exec(query.order_by(Entry.ref).execution_options(yield_per=500))
    for (path, details), group in groupby(rows, key=lambda row: (row[0], row[1])):
        yield path, details, "".join(text or "" for _, _, text in group)


def _readable(bot: str, reader: Reader, prefix: str) -> list[ColumnElement[bool]]:
    return [with_prefix(bot, f"{KIND}:{prefix}"), col(Entry.text).is_not(None), reader.entries()]
