"""Skills that the bot wrote. Each is an entry: its description, a blank line, then its body."""

import uuid
from functools import cache

from sqlmodel import Session, col

from denizen.core.abilities.files.chunks import with_prefix
from denizen.core.abilities.files.skill_folders import Skill
from denizen.core.audience import Reader
from denizen.core.memory import archive, erasure
from denizen.core.memory.rewriting import Author
from denizen.core.search import vectors
from denizen.core.store.prepared import Rows
from denizen.core.store.tables import Entry, Source, now

KIND = "skill"


def readable(session: Session, bot: str, reader: Reader) -> list[Entry]:
    """Return the written skills that this reader may see, oldest first."""
    return _of(bot).all(session, reader.on_entries)


@cache
def _of(bot: str) -> Rows[Entry]:
    return Rows(Entry, with_prefix(bot, f"{KIND}:"), col(Entry.text).is_not(None), order=Entry.time)


def as_skill(entry: Entry) -> Skill:
    description, _, body = (entry.text or "").partition("\n\n")
    return Skill(entry.name, description, body)


def save(session: Session, bot: str, skill: Skill, author: Author, cited: set[int]) -> None:
    """Save a skill over one of the same name and audience. An empty body removes it."""
    same = [e for e in readable(session, bot, Reader.at(author.scope)) if e.scope == author.scope]
    same = [entry for entry in same if entry.name == skill.name]
    if not skill.body:
        return erasure.erase(session, [entry.id for entry in same])
    text = f"{skill.description}\n\n{skill.body}"
    if same:
        entry = same[-1]
        entry.text, entry.time = text, now()
        vectors.invalidate(session, entry)
    else:
        entry = Entry(
            bot=bot,
            kind=KIND,
            ref=f"{KIND}:{uuid.uuid4().hex[:12]}",
            author="self",
            account=author.account,
            name=skill.name,
            text=text,
            scope=author.scope,
            time=now(),
        )
        session.add(entry)
        session.flush()
    entry.conversation_id, entry.turn_id = author.conversation_id, author.turn_id
    sources = {*cited, *author.sources(text)} - set(archive.sources_of(session, [entry.id]))
    session.add_all(Source(message_id=key, passage_id=entry.id) for key in sources)
