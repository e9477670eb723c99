"""Chroma, as a disposable copy of the vectors in SQL: in a folder, or on a server.

It holds no text. It cannot erase bytes, so forgetting starts a new generation, and the old one is
deleted whole. All here blocks; call it from a thread.
"""

import hashlib
import shutil
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from denizen.core.search.vectors import Vectors, unpack
from denizen.core.store.backend import Locks
from denizen.core.store.sqlite import FileLocks
from denizen.core.store.tables import Vector

_LOCK = "chroma"
# Chroma rewrites its whole map of ids at each save, and replays what came after at each start.
_SAVE_EVERY = 5000
_GREETING_SECONDS, _SERVER_SECONDS = 5, 30


@dataclass(frozen=True)
class Mark:
    """The last vector that Chroma has. SQL has it too, unless the two have parted ways."""

    vector_id: int = 0
    digest: str = ""

    @classmethod
    def of(cls, vector: Vector) -> "Mark":
        return cls(vector.id, hashlib.sha256(vector.data).hexdigest()[:16] + str(vector.entry_id))


@dataclass(frozen=True)
class Edition:
    """The store, generation and embedder whose vectors a copy holds."""

    store: str
    generation: str
    space: str

    @property
    def stem(self) -> str:
        return _digest(self.generation + self.space)


class Chroma(ABC):
    def __init__(self) -> None:
        self._guard = threading.RLock()
        self._client: Any = None
        self._collections: dict[str, tuple[Any, Mark]] = {}

    @abstractmethod
    def open(self, edition: Edition) -> bool:
        """Switch to this edition. True if this process is the one that adds to it."""

    @abstractmethod
    def load(self, bot: str, probe: Vector) -> None:
        """Get ready to search a bot's vectors, of which `probe` is one."""

    @abstractmethod
    def discard(self, store: str) -> None:
        """Delete every edition, unless that is for another process to do."""

    def mark(self, bot: str) -> Mark:
        return self._collections.get(bot, (None, Mark()))[1]

    def add(self, bot: str, rows: Sequence[Vector]) -> None:
        with self._guard:
            if bot not in self._collections:  # it was discarded meanwhile
                return
            collection, mark = self._collections[bot][0], Mark.of(rows[-1])
            collection.upsert(
                ids=[str(row.entry_id) for row in rows],
                embeddings=unpack([row.data for row in rows]),
            )
            collection.modify(metadata={"vector_id": mark.vector_id, "digest": mark.digest})
            self._collections[bot] = (collection, mark)

    def nearest(self, bot: str, query: Vectors, count: int) -> tuple[dict[int, float], Mark]:
        """Return the nearest entries' similarities by id, unfiltered, and the index's mark."""
        collection, mark = self._collections.get(bot, (None, Mark()))
        if not mark.vector_id:
            return {}, mark
        found = collection.query([query], n_results=count, include=["distances"])
        pairs = zip(found["ids"][0], found["distances"][0], strict=True)
        return {int(key): 1 - distance for key, distance in pairs}, mark

    def close(self) -> None:
        with self._guard:
            client, self._client, self._collections = self._client, None, {}
            if client is not None:
                client.close()

    def _fetch(self, name: str) -> tuple[Any, Mark]:
        hnsw = {"space": "ip", "sync_threshold": _SAVE_EVERY}
        collection = self._client.get_or_create_collection(
            name, embedding_function=None, configuration={"hnsw": hnsw}
        )
        return collection, Mark(**(collection.metadata or {}))


class ChromaFolder(Chroma):
    """Chroma in a local folder. Two processes would damage it, so a lock admits only one."""

    def __init__(self, data_dir: Path) -> None:
        super().__init__()
        self._root, self._locks = data_dir / "chroma", FileLocks(data_dir)
        self._folder: Path | None = None

    def open(self, edition: Edition) -> bool:
        with self._guard:
            if not self._locks.take(_LOCK):
                return False
            # A rebuild takes a new name, since Chroma never again opens a path that once failed.
            folder = min(self._root.glob(f"{edition.stem}-*"), default=None)
            folder = folder or self._root / f"{edition.stem}-{uuid.uuid4().hex[:8]}"
            if folder != self._folder or not folder.exists():
                self._delete(keep=folder)
                folder.mkdir(parents=True, exist_ok=True)
                self._folder = folder
            return True

    def discard(self, store: str) -> None:
        with self._guard:
            if self._locks.take(_LOCK):
                self._delete()

    def load(self, bot: str, probe: Vector) -> None:
        """Read the index into memory now, and not in some turn's search, which goes on without."""
        with self._guard:
            if bot in self._collections or self._folder is None:
                return
            if self._client is None:
                import chromadb

                self._client = chromadb.PersistentClient(str(self._folder), _settings())
            collection, mark = self._fetch(f"bot-{_digest(bot)}")
            if mark.vector_id:
                collection.query(unpack([probe.data]), n_results=1, include=[])
                self._blank_unsaved()
            self._collections[bot] = (collection, mark)

    def add(self, bot: str, rows: Sequence[Vector]) -> None:
        with self._guard:
            first = not self.mark(bot).vector_id
            super().add(bot, rows)
            if first:
                self._blank_unsaved()

    def close(self) -> None:
        super().close()
        self._folder = None
        self._locks.close()

    def _blank_unsaved(self) -> None:
        """Zero the files of indexes that were never saved.

        A new index starts as a dump of uncleared memory, which can hold anybody's words.
        """
        for header in self._root.glob("*/*/header.bin"):
            if not header.with_name("index_metadata.pickle").exists():
                for path in map(header.with_name, ("data_level0.bin", "length.bin")):
                    with path.open("rb+") as file:
                        file.write(bytes(path.stat().st_size))

    def _delete(self, keep: Path | None = None) -> None:
        super().close()
        self._folder = None
        for path in self._root.glob("*"):
            if path != keep:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


class ChromaServer(Chroma):
    """Chroma on a server, which all processes search and one adds to. Stores may share it."""

    def __init__(self, url: str, locks: Locks) -> None:
        super().__init__()
        self._url, self._locks = url, locks
        self._prefix = ""
        self._swept = ""

    def open(self, edition: Edition) -> bool:
        with self._guard:
            self._prefix = f"denizen-{edition.store}-{edition.stem}-"
            leads = self._locks.holds(_LOCK) or self._locks.take(_LOCK)
            if leads and self._swept != self._prefix:
                self._delete(edition.store, keep=self._prefix)
                self._swept = self._prefix
            return leads

    def load(self, bot: str, probe: Vector) -> None:
        """Fetch a bot's collection afresh, since it may have grown or been lost."""
        with self._guard:
            self._connect()
            self._collections[bot] = self._fetch(self._prefix + _digest(bot))

    def discard(self, store: str) -> None:
        with self._guard:
            self._collections = {}
            self._delete(store)

    def _delete(self, store: str, keep: str | None = None) -> None:
        self._connect()
        for name in [collection.name for collection in self._client.list_collections()]:
            if name.startswith(f"denizen-{store}-") and not (keep and name.startswith(keep)):
                self._client.delete_collection(name)

    def _connect(self) -> None:
        if self._client is None:
            import chromadb
            import httpx

            # A new client asks its first questions with no time limit.
            httpx.get(f"{self._url.rstrip('/')}/api/v2/heartbeat", timeout=_GREETING_SECONDS)
            address = urlsplit(self._url)
            secure = address.scheme == "https"
            port = address.port or (443 if secure else 80)
            self._client = chromadb.HttpClient(self._url, port, secure, settings=_settings())
            self._client._server._session.timeout = _SERVER_SECONDS  # by default it waits for ever


def _settings() -> Any:
    from chromadb.config import Settings

    return Settings(anonymized_telemetry=False)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
