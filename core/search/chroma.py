"""Chroma, as a disposable copy of the vectors in SQL.

It holds no text. Two processes on one folder damage it, so only the holder of a lock opens it.
It cannot erase bytes, so forgetting starts a new generation, and the old one's folder is deleted.
"""

import hashlib
import shutil
import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from denizen.core.search.vectors import Vectors, unpack
from denizen.core.store.tables import Vector

# Chroma rewrites its whole map of ids at each save, and replays what came after at each start.
_SAVE_EVERY = 5000


@dataclass(frozen=True)
class Mark:
    """The last vector that Chroma has. SQL has it too, unless the two have parted ways."""

    vector_id: int = 0
    digest: str = ""

    @classmethod
    def of(cls, vector: Vector) -> "Mark":
        return cls(vector.id, hashlib.sha256(vector.data).hexdigest()[:16] + str(vector.entry_id))


class ChromaIndex:
    """Blocking; call it from a thread."""

    def __init__(self, data_dir: Path) -> None:
        self._root = data_dir / "chroma"
        self._lock = FileLock(data_dir / "chroma.lock", thread_local=False)
        self._guard = threading.RLock()
        self._client: Any = None
        self._folder: Path | None = None
        self._collections: dict[str, Any] = {}

    def open(self, generation: str, space: str) -> bool:
        """Switch to this generation, dropping any other. False if another process has Chroma."""
        with self._guard:
            # A rebuild takes a new name, since Chroma never again opens a path that once failed.
            stem = _digest(generation + space)
            folder = min(self._root.glob(f"{stem}-*"), default=None)
            folder = folder or self._root / f"{stem}-{uuid.uuid4().hex[:8]}"
            if folder != self._folder or not folder.exists():
                if not self.discard(keep=folder):
                    return False
                folder.mkdir(parents=True, exist_ok=True)
                self._folder = folder
            return True

    def discard(self, keep: Path | None = None) -> bool:
        """Delete the files. False if another process has them, and so must do it."""
        with self._guard:
            if not self._lock.is_locked:
                try:
                    self._lock.acquire(blocking=False)
                except Timeout:
                    return False
            self._disconnect()
            for path in self._root.glob("*"):
                if path != keep:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
            return True

    def mark(self, bot: str) -> Mark:
        with self._guard:
            if self._folder is None:
                return Mark()
            metadata = self._collection(bot).metadata or {}
            return Mark(metadata.get("vector_id", 0), metadata.get("digest", ""))

    def add(self, bot: str, rows: Sequence[Vector]) -> None:
        with self._guard:
            if self._folder is None:
                return
            collection, mark = self._collection(bot), Mark.of(rows[-1])
            collection.upsert(
                ids=[str(row.entry_id) for row in rows],
                embeddings=unpack([row.data for row in rows]),
            )
            collection.modify(metadata={"vector_id": mark.vector_id, "digest": mark.digest})

    def nearest(self, bot: str, query: Vectors, count: int) -> tuple[list[int], Mark]:
        """Entry ids, unfiltered, and how far the index reached when it gave them."""
        with self._guard:
            mark = self.mark(bot)
            if not mark.vector_id:
                return [], mark
            found = self._collection(bot).query([query], n_results=count, include=[])
            return [int(entry_id) for entry_id in found["ids"][0]], mark

    def close(self) -> None:
        with self._guard:
            self._disconnect()
            self._lock.release(force=True)

    def _collection(self, bot: str) -> Any:
        if self._client is None:
            import chromadb
            from chromadb.config import Settings

            settings = Settings(anonymized_telemetry=False)
            self._client = chromadb.PersistentClient(str(self._folder), settings)
        if bot not in self._collections:
            self._collections[bot] = self._client.get_or_create_collection(
                f"bot-{_digest(bot)}",
                embedding_function=None,
                configuration={"hnsw": {"space": "ip", "sync_threshold": _SAVE_EVERY}},
            )
        return self._collections[bot]

    def _disconnect(self) -> None:
        client, self._client, self._folder, self._collections = self._client, None, None, {}
        if client is not None:
            client.close()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
