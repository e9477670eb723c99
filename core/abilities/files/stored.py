"""Write a bot's documents to the store, each under the audience of its folder or site."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlmodel import Session, col, select

from denizen.config.library import FileFolder, Folder
from denizen.core import audience
from denizen.core.abilities.files import chunks, folders
from denizen.core.abilities.files.chunks import Chunk
from denizen.core.agent.readers.documents import Document
from denizen.core.bot import Bot
from denizen.core.store import state
from denizen.core.store.database import batches
from denizen.core.store.tables import State

# The folders and their audiences are stored too. So the process that read the bot's file last
# decides, and one that has an older copy cannot widen an audience again.
PLAN = "library"
FILE, PAGE = "library-file:", "library-page:"
"""What the key of a folder's file, or of a site's page, begins with. Its path follows."""
CRAWL = "library-crawl:"
"""What the key of a site's latest crawl begins with. The site's name follows."""
_AT_ONCE = 40  # chunks in a transaction, which a reply may have to wait behind


def scope_of(folder: Folder) -> str:
    readers = folder.audience
    if readers is None:
        return audience.PUBLIC
    if readers.person:
        return audience.private_scope(readers.person)
    platform, _, community = (readers.community or "").partition(":")
    if readers.room:
        platform, _, room = readers.room.partition(":")
        return audience.room_scope(platform, community, room)
    return audience.community_scope(platform, community)


@dataclass(frozen=True)
class Origin:
    """Where a stored document comes from."""

    kind: str
    """`FILE` or `PAGE`."""
    path: str
    """As it is cited: the name of the folder or site, then the path inside it."""
    source: str
    """The file on disk, or the address that the site is listed by."""
    link: str


def plan_of(bot: Bot) -> dict[str, Any] | None:
    """Return the bot's folders and sites in the form that is stored."""

    def root(folder: Folder) -> str:
        return str(folders.located(bot.config.folder, folder.path))

    def described(folder: FileFolder) -> dict[str, Any]:
        if folder.is_site:
            limits = {"max_pages": folder.max_pages, "refresh_hours": folder.refresh_hours}
            return {"url": folder.path, "scope": scope_of(folder), **limits}
        return {"root": root(folder), "scope": scope_of(folder), "base_url": folder.base_url}

    files, config = bot.settings.files, bot.config
    if not files:
        return None
    own = [str(folders.real(path)) for path in (config.data_dir, config.bots_dir)]
    on_disk = [*(folder for folder in files if not folder.is_site), *bot.settings.skills]
    return {"folders": {f.label: described(f) for f in files}, "apart": [*own, *map(root, on_disk)]}


def adopt(session: Session, bot: str, plan: dict[str, Any] | None) -> None:
    """Save a plan, remove the documents that it no longer covers, and apply its audiences."""
    state.save(session, bot, PLAN, plan)
    for kind in (FILE, PAGE):
        for path, facts in known(session, bot, kind).items():
            if not _scope(plan, path, facts["source"]):
                remove(session, bot, kind, path)
    for name in known(session, bot, CRAWL):
        if name not in listed(plan, "url"):
            state.save(session, bot, CRAWL + name, None)
    for name, folder in (plan["folders"] if plan else {}).items():
        chunks.set_scope(session, bot, name, folder["scope"])


def listed(plan: Any, key: str) -> dict[str, Any]:
    """Return a plan's folders, which have a `root`, or its sites, which have a `url`."""
    return {name: one for name, one in (plan["folders"] if plan else {}).items() if key in one}


def known(session: Session, bot: str, prefix: str) -> dict[str, dict[str, Any]]:
    """Return the records whose keys have a prefix, by the rest of their keys."""
    begins = col(State.key).startswith(prefix, autoescape=True)
    rows = session.exec(select(State.key, State.value).where(State.bot == bot, begins))
    # SQLite's LIKE ignores case.
    return {key.removeprefix(prefix): value for key, value in rows if key.startswith(prefix)}


async def save(bot: Bot, origin: Origin, document: Document | None, **facts: object) -> None:
    """Write only the chunks that changed, so that the rest keep their vectors."""
    new = await asyncio.to_thread(chunks.split, origin.path, document) if document else {}
    old = await bot.db.read(chunks.texts, bot.name, origin.path)
    for refs in batches((ref for ref in new if old.get(ref) != new[ref].text), _AT_ONCE):
        await bot.db.write(_put, bot.name, origin, {ref: new[ref] for ref in refs})
    for refs in batches(old.keys() - new.keys(), 10 * _AT_ONCE):
        await bot.db.write(chunks.drop, bot.name, refs)
    await bot.db.write(note, bot.name, origin, facts)


def note(session: Session, bot: str, origin: Origin, facts: dict[str, object]) -> str | None:
    """Record a document and return its scope, or None if it is no longer one of the bot's."""
    scope = _scope(state.load(session, bot, PLAN), origin.path, origin.source)
    if scope:
        key, source = origin.kind + origin.path, origin.source.encode(errors="replace").decode()
        if (old := state.load(session, bot, key)) and old.get("link", "") != origin.link:
            chunks.set_link(session, bot, origin.path, origin.link)
        state.save(session, bot, key, {**facts, "source": source, "link": origin.link})
    return scope


def remove(session: Session, bot: str, kind: str, path: str) -> None:
    chunks.drop(session, bot, chunks.texts(session, bot, path))
    state.save(session, bot, kind + path, None)


def _put(session: Session, bot: str, origin: Origin, new: dict[str, Chunk]) -> None:
    # A record without facts has the document read again, should this be cut short.
    if scope := note(session, bot, origin, {}):
        chunks.put(session, bot, origin.path, new, scope, origin.link)


def _scope(plan: Any, path: str, source: str) -> str | None:
    if not (folder := plan and plan["folders"].get(path.partition("/")[0])):
        return None
    if "url" in folder:
        belongs = source == folder["url"]
    else:
        belongs = folders.belongs(Path(source), Path(folder["root"]), [*map(Path, plan["apart"])])
    return str(folder["scope"]) if belongs else None
