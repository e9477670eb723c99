"""Chroma, as a disposable copy of the vectors in SQL: in a folder, or on a server.

It holds no text. It cannot erase bytes, so a bot's index is replaced by one of a later generation,
and the old one is deleted whole. All here blocks; call it from a thread.
"""

import hashlib
import re
import shutil
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

from denizen.core.search.vectors import Vectors, unpack
from denizen.core.store.backend import Locks
from denizen.core.store.sqlite import FileLocks
from denizen.core.store.tables import Vector

_LOCK = "chroma"
# Chroma rewrites its whole map of ids at each save, and replays what came after at each start.
_SAVE_EVERY = 5000
_GREETING_SECONDS, _SERVER_SECONDS = 5, 30
_NAME = re.compile(r"denizen-(?P<store>\w+)-(?P<stem>\w+)-(?P<bot>\w+)(?:-(?P<generation>\d+))?")


@dataclass(frozen=True)
class Mark:
    """The last vector that Chroma has. SQL has it too, unless the two have parted ways."""

    vector_id: int = 0
    digest: str = ""

    @classmethod
    def of(cls, vector: Vector) -> "Mark":
        return cls(vector.id, hashlib.sha256(vector.data).hexdigest()[:16] + str(vector.entry_id))


class Batch(NamedTuple):
    """Vectors in the form in which Chroma takes them."""

    ids: list[str]
    vectors: Vectors
    mark: Mark

    @classmethod
    def of(cls, rows: Sequence[Vector]) -> "Batch":
        ids = [str(row.entry_id) for row in rows]
        return cls(ids, unpack([row.data for row in rows]), Mark.of(rows[-1]))


@dataclass(frozen=True)
class Editions:
    """Says which index is the current one of each bot of a store."""

    store: str
    space: str
    epoch: str
    """The one generation that release 0.1.0 kept for all bots. It no longer changes."""
    generations: Mapping[str, int]
    """How often each bot's index has been replaced."""

    @property
    def stem(self) -> str:
        return _digest(self.epoch + self.space)

    def name(self, bot: str) -> str:
        generation = f"-{self.generations[bot]}" if bot in self.generations else ""
        return f"denizen-{self.store}-{self.stem}-{_digest(bot)}{generation}"

    def after(self, bots: Sequence[str]) -> Self:
        """Return the editions that follow when these bots' indexes are replaced."""
        later = {bot: self.generations.get(bot, 0) + 1 for bot in bots}
        return replace(self, generations={**self.generations, **later})

    def is_replaced(self, name: str) -> bool:
        """Tell whether an index may hold erased vectors, and has a successor."""
        age = self._age(name)
        return bool(self.generations) if age is None else age > 0

    def is_unused(self, name: str) -> bool:
        """Tell whether an index is neither current nor being built, as after a new embedder."""
        if (age := self._age(name)) is None:
            return bool(self.generations) or not self.is_shared(name)
        return age > 0 or (age == 0 and f"-{self.stem}-" not in name)

    def is_in_the_way(self, name: str, bot: str) -> bool:
        """Tell whether an index is this bot's, and of its current generation or a later one."""
        age = self._age(name)
        return age is not None and age <= 0 and f"-{_digest(bot)}" in name

    def is_shared(self, name: str) -> bool:
        """Tell whether this is the folder in which release 0.1.0 kept all bots' indexes."""
        return name.startswith(f"{self.stem}-") and not self.generations

    def _age(self, name: str) -> int | None:
        """Count the generations that an index is behind, if its name is one of this store's."""
        parts = _NAME.match(name)
        if not parts or parts["store"] != self.store:
            return None
        current = {_digest(bot): count for bot, count in self.generations.items()}
        return current.get(parts["bot"], 0) - int(parts["generation"] or 0)


class Index:
    """One bot's collection. Its `place` is the name of that collection, or of its folder."""

    def __init__(self, client: Any, collection: str, place: str) -> None:
        hnsw = {"space": "ip", "sync_threshold": _SAVE_EVERY}
        self._collection = client.get_or_create_collection(
            collection, embedding_function=None, configuration={"hnsw": hnsw}
        )
        self.place, self.mark = place, Mark(**(self._collection.metadata or {}))

    def add(self, batch: Batch) -> None:
        mark = batch.mark
        self._collection.upsert(ids=batch.ids, embeddings=batch.vectors)
        self._collection.modify(metadata={"vector_id": mark.vector_id, "digest": mark.digest})
        self.mark = mark

    def nearest(self, query: Vectors, count: int) -> dict[int, float]:
        found = self._collection.query([query], n_results=count, include=["distances"])
        pairs = zip(found["ids"][0], found["distances"][0], strict=True)
        return {int(key): 1 - distance for key, distance in pairs}

    def close(self) -> None:
        """Let go of what this index alone holds."""


class FolderIndex(Index):
    """An index in a folder of its own, so that it can be deleted without the others."""

    def __init__(self, folder: Path, bot: str) -> None:
        import chromadb

        self._folder, self._guard = folder, threading.Lock()
        self._client: Any = chromadb.PersistentClient(str(folder), _settings())
        super().__init__(self._client, f"bot-{_digest(bot)}", folder.name)

    def warm_up(self, probe: Vector) -> None:
        """Read the index into memory now, and not in some turn's search."""
        if self.mark.vector_id:
            self.nearest(unpack([probe.data])[0], 1)
            self._blank_unsaved()

    def add(self, batch: Batch) -> None:
        with self._guard:
            is_first = not self.mark.vector_id
            super().add(batch)
            if is_first:
                self._blank_unsaved()

    def close(self) -> None:
        with self._guard:
            self._client.close()

    def _blank_unsaved(self) -> None:
        """Zero the files of indexes that were never saved.

        A new index starts as a dump of uncleared memory, which can hold anybody's words.
        """
        for header in self._folder.glob("*/header.bin"):
            if not header.with_name("index_metadata.pickle").exists():
                for path in map(header.with_name, ("data_level0.bin", "length.bin")):
                    with path.open("rb+") as file:
                        file.write(bytes(path.stat().st_size))


class Chroma(ABC):
    """All the indexes of a store, and those among them that this process searches."""

    def __init__(self) -> None:
        self._guard = threading.RLock()
        self.loaded: dict[str, Index] = {}

    @abstractmethod
    def leads(self) -> bool:
        """Try to become the process that adds to the current indexes, and tell if this one is."""

    @abstractmethod
    def places(self, store: str) -> list[str]:
        """List the store's indexes, current or not."""

    @abstractmethod
    def find(self, editions: Editions, bot: str) -> str | None:
        """Return the place of a bot's current index, or None if that is yet to be made."""

    @abstractmethod
    def open(self, place: str, bot: str) -> Index:
        """Open an index, which is made if there is none in that place."""

    @abstractmethod
    def load(self, editions: Editions, bot: str, probe: Vector) -> None:
        """Search a bot's current index from now on. `probe` is one of the bot's vectors."""

    @abstractmethod
    def _new_place(self, name: str) -> str: ...

    @abstractmethod
    def _remove(self, place: str) -> None: ...

    def make_room(self, editions: Editions, bot: str) -> str:
        """Return an empty place for a bot's index, and delete what a crash or a restore left."""
        for place in self.places(editions.store):
            if editions.is_in_the_way(place, bot):
                self.delete(place)
        return self._new_place(editions.name(bot))

    def mark(self, bot: str) -> Mark:
        index = self.loaded.get(bot)
        return index.mark if index else Mark()

    def nearest(self, bot: str, query: Vectors, count: int) -> tuple[dict[int, float], Mark]:
        """Return the nearest entries' similarities by id, unfiltered, and the index's mark."""
        index = self.loaded.get(bot)
        if index is None or not (mark := index.mark).vector_id:
            return {}, Mark()
        return index.nearest(query, count), mark

    def unload(self, bot: str) -> None:
        with self._guard:
            if index := self.loaded.pop(bot, None):
                index.close()

    def delete(self, place: str) -> None:
        with self._guard:
            for bot in [bot for bot, index in self.loaded.items() if index.place == place]:
                self.unload(bot)
            self._remove(place)

    def discard(self, bot: str) -> None:
        """Delete the index that is loaded for a bot."""
        with self._guard:
            if index := self.loaded.get(bot):
                self.delete(index.place)

    def close(self) -> None:
        with self._guard:
            for bot in list(self.loaded):
                self.unload(bot)


class ChromaFolder(Chroma):
    """Chroma in local folders. Two processes would damage an index, so only one loads them."""

    def __init__(self, data_dir: Path) -> None:
        super().__init__()
        self.root, self._locks = data_dir / "chroma", FileLocks(data_dir)

    def leads(self) -> bool:
        return self._locks.take(_LOCK)

    def places(self, store: str) -> list[str]:
        return sorted(path.name for path in self.root.glob("*"))

    def find(self, editions: Editions, bot: str) -> str | None:
        places, name = self.places(editions.store), editions.name(bot)
        own = [place for place in places if place.partition(".")[0] == name]
        return next(iter(own or filter(editions.is_shared, places)), None)

    def open(self, place: str, bot: str) -> FolderIndex:
        return FolderIndex(self.root / place, bot)

    def load(self, editions: Editions, bot: str, probe: Vector) -> None:
        with self._guard:
            if not self._locks.holds(_LOCK):
                return
            place = self.find(editions, bot) or self._new_place(editions.name(bot))
            if (old := self.loaded.get(bot)) and old.place == place:
                return
            try:
                (new := self.open(place, bot)).warm_up(probe)
            except Exception:  # a damaged folder fails in many ways
                self.delete(place)
                raise
            self.loaded[bot] = new  # only now, so that the old one answers until then
            if old:
                old.close()

    def close(self) -> None:
        super().close()
        self._locks.close()

    def _new_place(self, name: str) -> str:
        # A new name each time, since Chroma never again opens a path that once failed.
        return f"{name}.{uuid.uuid4().hex[:8]}"

    def _remove(self, place: str) -> None:
        path = self.root / place
        with suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


class ChromaServer(Chroma):
    """Chroma on a server, which all processes search and one adds to. Stores may share it."""

    def __init__(self, url: str, locks: Locks) -> None:
        super().__init__()
        self._url, self._locks = url, locks
        self._client: Any = None

    def leads(self) -> bool:
        return self._locks.holds(_LOCK) or self._locks.take(_LOCK)

    def places(self, store: str) -> list[str]:
        names = [collection.name for collection in self._connected().list_collections()]
        return [name for name in names if name.startswith(f"denizen-{store}-")]

    def find(self, editions: Editions, bot: str) -> str:
        return editions.name(bot)

    def open(self, place: str, bot: str) -> Index:
        return Index(self._connected(), place, place)

    def load(self, editions: Editions, bot: str, probe: Vector) -> None:
        """Fetch a bot's collection afresh, since it may have grown or been lost."""
        with self._guard:
            self.loaded[bot] = self.open(editions.name(bot), bot)

    def close(self) -> None:
        with self._guard:
            super().close()
            client, self._client = self._client, None
            if client is not None:
                client.close()

    def _new_place(self, name: str) -> str:
        return name

    def _remove(self, place: str) -> None:
        from chromadb.errors import NotFoundError

        with suppress(NotFoundError):  # another process was quicker
            self._connected().delete_collection(place)

    def _connected(self) -> Any:
        with self._guard:
            if self._client is None:
                import chromadb
                import httpx

                # A new client asks its first questions with no time limit.
                httpx.get(f"{self._url.rstrip('/')}/api/v2/heartbeat", timeout=_GREETING_SECONDS)
                address = urlsplit(self._url)
                secure = address.scheme == "https"
                port = address.port or (443 if secure else 80)
                self._client = chromadb.HttpClient(self._url, port, secure, settings=_settings())
                self._client._server._session.timeout = _SERVER_SECONDS  # by default, for ever
            return self._client


def _settings() -> Any:
    from chromadb.config import Settings

    return Settings(anonymized_telemetry=False)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
