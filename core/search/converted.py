"""A sentence-transformers model as an ONNX graph in the user's cache, run without torch.

torch takes 15 s to import and 400 MB to hold, so only the child process in `converting` loads it.
"""

import asyncio
import hashlib
import json
import logging
import os
import sys
import zlib
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path

import numpy as np

from denizen.core.base.processes import output_of

log = logging.getLogger(__name__)

GRAPH, TOKENIZER = "graph.onnx", "tokenizer.json"
NOT_LOADED = 3
"""The child's exit status when sentence-transformers itself cannot load the model."""
_RECEIPT = "receipt.json"
_FORMAT = 1


class Unconverted(Exception):
    """The model has to run on sentence-transformers."""


class Graph:
    """An ONNX model that embeds one text at a time, from any thread.

    On a CPU a batch is hardly quicker, and its padding and shared rounding would make a text's
    vector depend on its neighbours.
    """

    def __init__(self, graph: Path, tokenizer: Path, prompt: str) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(4, max(1, (os.cpu_count() or 1) // 2))
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_mem_pattern = False  # it would keep a plan for each length of text
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._prompt = prompt

    def embed(self, text: str) -> np.ndarray:
        ids = np.array([self._tokenizer.encode(self._prompt + text).ids], dtype=np.int64)
        vector: np.ndarray = self._session.run(None, {"ids": ids})[0][0]
        return vector


@dataclass
class Receipt:
    """The record of a finished conversion.

    It is written last, so a folder without a matching one holds a killed or damaged conversion.
    """

    origin: str
    prompt: str = ""
    refusal: str = ""
    """Why there is no graph. It is kept so that each start need not find out again."""
    checksums: dict[str, int] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        self.checksums = _checksums(folder)
        (folder / _RECEIPT).write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, folder: Path, source: str) -> "Receipt | None":
        try:
            receipt = cls(**json.loads((folder / _RECEIPT).read_bytes()))
            whole = receipt.origin == origin_of(source) and receipt.checksums == _checksums(folder)
        except (OSError, ValueError, TypeError):
            return None
        return receipt if whole else None


def _checksums(folder: Path) -> dict[str, int]:
    sums = {path.name: 0 for path in folder.iterdir() if path.name != _RECEIPT}
    for name in sums:
        with (folder / name).open("rb") as file:
            while block := file.read(1 << 20):
                sums[name] = zlib.crc32(block, sums[name])
    return sums


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def origin_of(source: str) -> str:
    """Return a digest of all that a conversion depends on.

    A hub model is fetched once, so its name is enough.
    """
    files = sorted(path for path in Path(source).rglob("*") if path.is_file())
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    libraries = [version(name) for name in ("sentence-transformers", "torch", "onnxruntime")]
    gpu = Path("/dev/nvidiactl").exists(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return _digest((_FORMAT, stamps, libraries, gpu))


def folder_of(source: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "denizen" / "embedders" / f"{Path(source).name}-{_digest(source)}"


async def load(source: str) -> Graph:
    """Load a model's graph, converting it the first time, or raise `Unconverted`."""
    try:
        folder = folder_of(source)
        if not (receipt := await asyncio.to_thread(Receipt.read, folder, source)):
            folder.mkdir(parents=True, exist_ok=True)
            if not os.access(folder, os.W_OK):
                raise PermissionError(folder)
    except (OSError, RuntimeError) as error:  # the latter: a user with no home
        raise Unconverted(f"set XDG_CACHE_HOME to a folder that can be written: {error}") from None
    receipt = receipt or await _convert(source, folder)
    if receipt.refusal:
        raise Unconverted(receipt.refusal)
    return await asyncio.to_thread(Graph, folder / GRAPH, folder / TOKENIZER, receipt.prompt)


async def _convert(source: str, folder: Path) -> Receipt:
    log.info("Preparing the embedder %s. This happens once, and takes about a minute.", source)
    command = [sys.executable, "-P", "-m", "denizen.core.search.converting", source, str(folder)]
    said, status = await output_of(command, b"", 100_000)
    reason = said.decode(errors="replace").strip()
    if status == NOT_LOADED:
        raise ValueError(reason)
    if receipt := await asyncio.to_thread(Receipt.read, folder, source):
        return receipt
    raise Unconverted(reason or f"its conversion ended with status {status}")
