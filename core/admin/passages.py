"""Add, list, tag and erase the passages of a bot's archive."""

from collections.abc import Iterable
from datetime import timedelta

from sqlmodel import Session, col, delete, exists, select
from sqlmodel.sql.expression import SelectOfScalar

from denizen.core.admin import NotFound, reading
from denizen.core.audience import Reader
from denizen.core.base.errors import OperatorError
from denizen.core.bot import Bot
from denizen.core.memory import archive, erasure
from denizen.core.memory.rewriting import Author
from denizen.core.search.hybrid import Hit, as_hits
from denizen.core.store.tables import Entry, Tag

_REPEATED_WITHIN = timedelta(minutes=1)


def add(session: Session, bot: Bot, passage: archive.Passage, author: Author) -> Hit:
    """Store the operator's passage. A request that is sent twice adds it once."""
    if not passage.text.strip():
        raise OperatorError("a passage needs some text")
    bot.db.require_space()
    same = query(bot, Reader.at(author.scope)).where(Entry.text == passage.text)
    for hit in with_tags(session, session.exec(same.where(Entry.author == "operator"))):
        was, wanted = hit.entry, (author.scope, author.account, passage.details, passage.tags)
        is_recent = abs(was.time - passage.time) < _REPEATED_WITHIN
        if is_recent and (was.scope, was.account, was.details, frozenset(hit.tags)) == wanted:
            return hit
    return Hit(archive.insert(session, bot.name, passage, author), 0, sorted(passage.tags))


def query(bot: Bot, reader: Reader, tag: str = "", words: str = "") -> SelectOfScalar[Entry]:
    """Select the passages that a reader may read, with a tag or some exact words if given."""
    # Passages' ids begin with "p-", so this range of an index holds them and hardly any message.
    archived = select(Entry.id).where(Entry.bot == bot.name, Entry.ref >= "p-", Entry.ref < "p.")
    found = reading.entries_among(bot, reader, archived).where(Entry.kind == "passage")
    for one in archive.clean_tags([tag]):
        found = found.where(exists().where(col(Tag.entry_id) == Entry.id, col(Tag.tag) == one))
    return found.where(col(Entry.text).icontains(words, autoescape=True)) if words else found


def with_tags(session: Session, entries: Iterable[Entry]) -> list[Hit]:
    """Return each entry with its tags, as a search does."""
    return as_hits(session, [(entry, 0.0) for entry in entries])


def retag(session: Session, bot: Bot, reader: Reader, number: int, tags: Iterable[str]) -> None:
    """Replace a passage's tags."""
    session.exec(delete(Tag).where(col(Tag.entry_id) == find(session, bot, reader, number).id))
    session.add_all(Tag(entry_id=number, tag=tag) for tag in archive.clean_tags(tags))


def erase(session: Session, bot: Bot, reader: Reader, number: int) -> None:
    """Erase a passage for good."""
    erasure.erase(session, [find(session, bot, reader, number).id])


def find(session: Session, bot: Bot, reader: Reader, number: int) -> Entry:
    """Find the passage of this number."""
    wanted = reading.entries(bot, reader, Entry.id == number, Entry.kind == "passage")
    if found := session.exec(wanted).first():
        return found
    raise NotFound(f"{bot.name} has no passage {number}")
