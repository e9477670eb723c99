"""Keep a bot's stored files the same as its folders."""

import asyncio
import logging
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlmodel import Session, col, select

from denizen.config.library import Folder
from denizen.core import audience
from denizen.core.abilities.files import chunks, folders
from denizen.core.abilities.files.chunks import Chunk
from denizen.core.agent.readers.text import Unreadable
from denizen.core.base.progress import progress
from denizen.core.bot import Bot
from denizen.core.store import state
from denizen.core.store.database import batches
from denizen.core.store.tables import State, now

log = logging.getLogger(__name__)

# The folders and their audiences are stored too. So the process that read the bot's file last
# decides, and one that has an older copy cannot widen an audience again.
_PLAN, _FILE = "library", "library-file:"
_AT_ONCE = 40  # chunks in a transaction, which a reply may have to wait behind
_REST = 50  # times the CPU time of a scan, so that a huge folder is looked at less often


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
class Found:
    path: str
    """As it is cited: the folder's name, then the path inside it."""
    source: Path
    stamp: list[int]


class Library:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._adopted: object = "nothing yet"
        self._adopting, self._syncing = asyncio.Lock(), asyncio.Lock()
        self._problems: set[str] = set()
        self._next_scan = 0.0
        self.is_synced = False
        """Whether all of the folders, as they are now set, have been read once."""

    async def adopt_settings(self) -> None:
        """Apply the bot file at once, so that the next turn cannot read a narrowed folder."""
        async with self._adopting:
            bot, plan = self._bot, _plan(self._bot)
            if self._adopted != plan:
                if plan != await bot.db.read(state.load, bot.name, _PLAN):
                    await bot.db.write(_adopt, bot.name, plan)
                self._adopted, self.is_synced, self._next_scan = plan, False, 0

    async def tend(self) -> None:
        await self.adopt_settings()
        db, due = self._bot.db, self._bot.settings.files and time.monotonic() >= self._next_scan
        # Each machine's copy of a file has its own stamp, so only one may compare them.
        if due and (not db.is_shared or await db.leads(f"files of {self._bot.name}")):
            await self.sync()

    async def sync(self) -> None:
        await self.adopt_settings()
        async with self._syncing:
            bot, adopted = self._bot, self._adopted
            known = await bot.db.read(_known, bot.name)
            plan = await bot.db.read(state.load, bot.name, _PLAN)
            found, problems = await asyncio.to_thread(self._scan, plan)
            for path in known.keys() - {file.path for file in found}:
                await bot.db.write(_remove, bot.name, path)
            changed = [f for f in found if known.get(f.path, {}).get("stamp") != f.stamp]
            changed.sort(key=lambda file: file.stamp)  # small files do not wait for a large one
            with progress(f"Reading {bot.name}'s files", len(changed)) as advance:
                for file in changed:
                    await self._store(file)
                    advance(1)
            known = await bot.db.read(_known, bot.name)
            problems.update(file["problem"] for file in known.values() if file.get("problem"))
            for problem in sorted(problems - self._problems):
                log.warning("%s", problem)
            self._problems, self.is_synced = problems, adopted is self._adopted

    def _scan(self, plan: Any) -> tuple[list[Found], set[str]]:
        started, problems = time.thread_time(), set[str]()
        found = [
            Found(f"{name}/{inside}", source, folders.stamp(source))
            for name, folder in (plan["folders"] if plan else {}).items()
            for inside, source in folders.documents(
                Path(folder["root"]), set(map(Path, plan["apart"])), problems.add
            ).items()
        ]
        self._next_scan = time.monotonic() + _REST * (time.thread_time() - started)
        return found, problems

    async def _store(self, file: Found) -> None:
        """Read a file, and write only the chunks that changed, so the rest keep their vectors."""
        db, bot, stop = self._bot.db, self._bot.name, threading.Event()
        new: dict[str, Chunk] = {}
        problem = None
        try:
            pages = await asyncio.to_thread(folders.read_pages, file.source, stop)
            new = await asyncio.to_thread(chunks.split, file.path, pages)
        except Unreadable as error:
            problem = f"{file.path}: skipped, as {error}"
        finally:
            stop.set()  # if this is a shutdown, the parser must not hold it up
        old = await db.read(chunks.texts, bot, file.path)
        for refs in batches((ref for ref in new if old.get(ref) != new[ref].text), _AT_ONCE):
            await db.write(_put, bot, file, {ref: new[ref] for ref in refs})
        for refs in batches(old.keys() - new.keys(), 10 * _AT_ONCE):
            await db.write(chunks.drop, bot, refs)
        await db.write(_note, bot, file, stamp=file.stamp, problem=problem)


def _plan(bot: Bot) -> dict[str, Any] | None:
    def root(folder: Folder) -> str:
        return str(folders.located(bot.config.folder, folder.path))

    files, config = bot.settings.files, bot.config
    if not files:
        return None
    own = [str(folders.real(path)) for path in (config.data_dir, config.bots_dir)]
    named = {folder.label: {"root": root(folder), "scope": scope_of(folder)} for folder in files}
    apart = [*own, *map(root, [*files, *bot.settings.skills])]
    return {"folders": named, "apart": apart}


def _scope(plan: Any, path: str, source: Path) -> str | None:
    """Return a file's scope, or None if it is no longer one of the bot's."""
    folder = plan and plan["folders"].get(path.partition("/")[0])
    if folder and folders.belongs(source, Path(folder["root"]), list(map(Path, plan["apart"]))):
        return str(folder["scope"])
    return None


def _adopt(session: Session, bot: str, plan: dict[str, Any] | None) -> None:
    state.save(session, bot, _PLAN, plan)
    for path, file in _known(session, bot).items():
        if not _scope(plan, path, Path(file["source"])):
            _remove(session, bot, path)
    for name, folder in (plan["folders"] if plan else {}).items():
        chunks.set_scope(session, bot, name, folder["scope"])


def _known(session: Session, bot: str) -> dict[str, dict[str, Any]]:
    query = select(State.key, State.value).where(State.bot == bot, col(State.key).startswith(_FILE))
    return {key.removeprefix(_FILE): value for key, value in session.exec(query)}


def _note(session: Session, /, bot: str, file: Found, **facts: object) -> str | None:
    """Record a file and return its scope. Without a stamp, it is read again after a restart."""
    scope = _scope(state.load(session, bot, _PLAN), file.path, file.source)
    if scope:
        source = str(file.source).encode(errors="replace").decode()
        state.save(session, bot, _FILE + file.path, {"source": source, **facts})
    return scope


def _put(session: Session, bot: str, file: Found, new: dict[str, Chunk]) -> None:
    if scope := _note(session, bot, file):
        chunks.put(session, bot, file.path, new, scope, now())


def _remove(session: Session, bot: str, path: str) -> None:
    chunks.drop(session, bot, chunks.texts(session, bot, path))
    state.save(session, bot, _FILE + path, None)
