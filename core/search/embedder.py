"""Text to unit vectors, by a sentence-transformers model or through litellm."""

import asyncio
import logging
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from denizen.config.models import EmbedderSettings
from denizen.core.base.errors import TryLater
from denizen.core.models import hub, metering
from denizen.core.models.library import connection, first_line, ready_litellm
from denizen.core.search import calibration, converted
from denizen.core.search.vectors import Vectors

log = logging.getLogger(__name__)

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_LITELLM_PREFIXES = re.compile(
    r"(openai|azure|gemini|vertex_ai|bedrock|cohere|mistral|voyage|ollama)/"
)
_LONGEST, _SHORTEST = 2000, 100
_ANSWER_SECONDS, _REST_SECONDS = 30, 60
# These embed a query and a passage differently, and must be told which they are given.
_INPUT_TYPES = {"cohere": ("search_document", "search_query"), "voyage": ("document", "query")}
_ENCODING = threading.Lock()


@cache
def _load(source: str) -> Any:
    with hub.IMPORTING:
        from sentence_transformers import SentenceTransformer

    return hub.load(SentenceTransformer, source)


def encode(source: str, texts: list[str]) -> Any:
    """Embed texts with plain sentence-transformers."""
    with _ENCODING:  # a tokenizer cannot be shared by two threads at once
        return _load(source).encode(texts, batch_size=16, show_progress_bar=False)


def _readable(text: str) -> str:
    """Return the text, cut to length, in a form that every embedder takes.

    Tokenizers refuse half of a surrogate pair, and providers an empty text.
    """
    return text[:_LONGEST].encode(errors="replace").decode() or "."


class Embedder:
    """Turns text into vectors. It loads on first use, and every bot in the process shares it."""

    def __init__(self, settings: EmbedderSettings, folder: Path) -> None:
        self._settings = settings
        self.name = MULTILINGUAL if settings.name == "multilingual" else settings.name
        hosted = settings.api_base or settings.api_key or _LITELLM_PREFIXES.match(self.name)
        self._hosted = settings.provider == "litellm" or (not settings.provider and bool(hosted))
        e5 = re.search(r"(^|[/-])e5-", self.name) is not None
        query, passage = settings.query_prefix, settings.passage_prefix
        self._query_prefix = "query: " * e5 if query is None else query
        self._passage_prefix = "passage: " * e5 if passage is None else passage
        self.space = f"{self.name}|{self._passage_prefix}"
        self._source = str(folder / self.name) if (folder / self.name).is_dir() else self.name
        # Apart, so that a query never waits behind an import's passages.
        self._query_threads = ThreadPoolExecutor(2, "denizen-embed-query")
        self._passage_thread = ThreadPoolExecutor(1, "denizen-embed")
        self._graph: asyncio.Task[converted.Graph | None] | None = None
        self._unrelated: Vectors | None = None
        self._calibrating = asyncio.Lock()
        self._failure = ""
        self._rest_until = 0.0

    async def load(self) -> None:
        """Load a local model ahead of the first query. A failure is logged, and retried on use."""
        if not self._hosted:
            with suppress(TryLater):
                await self.unrelated(len(await self.query("hello")))

    async def query(self, text: str) -> Vectors:
        made = await self._embed([self._query_prefix + _readable(text)], query=True)
        vector: Vectors = made[0]
        return vector

    async def passages(self, texts: list[str]) -> Vectors:
        texts = [self._passage_prefix + _readable(text) for text in texts]
        return await self._embed(texts, query=False)

    async def unrelated(self, width: int) -> Vectors:
        """Return the vectors of `calibration.UNRELATED`, made again if a server swaps its model."""
        async with self._calibrating:
            if self._unrelated is None or self._unrelated.shape[1] != width:
                self._unrelated = await self.passages(calibration.UNRELATED)
            return self._unrelated

    async def _embed(self, texts: list[str], query: bool) -> Vectors:
        if time.monotonic() < self._rest_until:
            raise TryLater(self._failure)
        try:
            rows = await (self._ask_litellm if self._hosted else self._run)(texts, query)
            made = np.asarray(rows, dtype=np.float32)
            if made.ndim != 2 or len(made) != len(texts) or not np.isfinite(made).all():
                raise ValueError("it did not give one vector for each text")
        except Exception as error:  # the edge of a connection
            self._failure = (
                f"embedder {self.name} failed ({first_line(error)}); check `embedder` and the "
                "network. Search uses words alone until it works"
            )
            if time.monotonic() >= self._rest_until:  # calls in flight fail together
                log.warning(self._failure)
            self._rest_until = time.monotonic() + _REST_SECONDS
            raise TryLater(self._failure) from None
        unit: Vectors = made / np.maximum(np.linalg.norm(made, axis=1, keepdims=True), 1e-12)
        return unit

    async def _run(self, texts: list[str], query: bool) -> Any:
        loading = self._graph
        if not loading or (loading.done() and (loading.cancelled() or loading.exception())):
            loading = self._graph = asyncio.create_task(self._load_graph())
        threads = self._query_threads if query else self._passage_thread
        run = asyncio.get_running_loop().run_in_executor
        if graph := await asyncio.shield(loading):  # it outlasts a caller who gives up
            return await asyncio.gather(*(run(threads, graph.embed, text) for text in texts))
        return await run(threads, encode, self._source, texts)

    async def _load_graph(self) -> converted.Graph | None:
        try:
            return await converted.load(self._source)
        except converted.Unconverted as reason:
            log.info("The embedder %s runs on torch (%s).", self.name, reason)
            return None

    async def _ask_litellm(self, texts: list[str], query: bool) -> Any:
        litellm = await ready_litellm()
        options = connection(self.name, self._settings.api_base, self._settings.api_key)
        if types := _INPUT_TYPES.get(self.name.partition("/")[0]):
            options["input_type"] = types[query]
        try:  # litellm tries three times whatever it is told, and a reply waits for a query
            async with asyncio.timeout(_ANSWER_SECONDS if query else None):
                response = await litellm.aembedding(input=texts, timeout=_ANSWER_SECONDS, **options)
        except Exception as error:
            # Some servers refuse a text past their model's limit, where others cut it. It would
            # hold up every later passage for ever.
            half = max(map(len, texts)) // 2
            if getattr(error, "status_code", None) not in (400, 413, 422) or half < _SHORTEST:
                raise
            return await self._ask_litellm([text[:half] for text in texts], query)
        await metering.report_response("embedding", self.name, self._settings.api_base, response)
        rows = sorted(response.data, key=lambda row: row.get("index") or 0)
        return [row["embedding"] for row in rows]
