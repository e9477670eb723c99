"""The child process that turns a sentence-transformers model into what `converted` runs.

sentence-transformers stays the authority: a graph is kept only if it gives the same vectors.
"""

import logging
import os
import shutil
import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from denizen.core.models import hub
from denizen.core.models.library import first_line
from denizen.core.search.converted import GRAPH, NOT_LOADED, TOKENIZER, Graph, Receipt, origin_of

_SAMPLES = [
    "ok",
    "query: what did Ada say about her garden?",
    "  Spaces, CAPITALS\nand a link: https://example.com/a?b=1 🙂 ",
    "passage: We moved the meeting to Tuesday, since the trains are on strike until then.",
    "Meu avô fez uma cirurgia no coração, und die Schlüssel liegen auf dem Tisch.",
    "来週、家族と京都へ旅行します。Я люблю читать. مرحبا",
    " ".join(f"On day {day} it rained, and {day * 7} boats stayed in." for day in range(45)),
]
_SAME = 0.9999
_NEAR_ENOUGH = 0.995
"""The mean cosine to the model's own vectors at which 8-bit weights are used."""


class _NotLoaded(Exception):
    pass


def _export(model: Any, graph: Path, tokenizer: Path) -> None:
    import torch

    class Whole(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, ids: Any) -> Any:
            features = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
            return self.model(features)["sentence_embedding"][:, : self.model.truncate_dim]

    model.float().transformers_model.set_attn_implementation("eager")  # the leanest graph
    torch.onnx.export(
        Whole().eval(),
        (model.preprocess([_SAMPLES[1]])["input_ids"],),
        str(graph),
        input_names=["ids"],
        dynamic_axes={"ids": {1: "tokens"}},
        opset_version=17,
        dynamo=False,
    )
    words = model.tokenizer.backend_tokenizer
    words.no_padding()
    words.enable_truncation(model.max_seq_length, direction=model.tokenizer.truncation_side)
    words.save(str(tokenizer))


def _quantize(exact: Path, graph: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic  # type: ignore[import-untyped]

    quantize_dynamic(
        exact,
        graph,
        op_types_to_quantize=["MatMul"],
        per_channel=True,
        reduce_range=True,  # or sums overflow on processors without VNNI
        use_external_data_format=True,  # which is mapped, so unused words take no memory
    )


def _convert(model: Any, folder: Path, prompt: str) -> None:
    wanted = model.encode(_SAMPLES, batch_size=1, normalize_embeddings=True)

    def likeness(graph: Path) -> np.ndarray:
        made = np.array(list(map(Graph(graph, folder / TOKENIZER, prompt).embed, _SAMPLES)))
        cosines: np.ndarray = (made * wanted).sum(axis=1) / np.linalg.norm(made, axis=1)
        return cosines

    exact, small = folder / "exact" / GRAPH, folder / "small" / GRAPH
    exact.parent.mkdir()
    small.parent.mkdir()
    _export(model, exact, folder / TOKENIZER)
    if not likeness(exact).min() >= _SAME:
        raise ValueError("its vectors came out differently")
    _quantize(exact, small)
    best = small if likeness(small).mean() >= _NEAR_ENOUGH else exact
    for path in best.parent.iterdir():
        path.rename(folder / path.name)
    shutil.rmtree(exact.parent)
    shutil.rmtree(small.parent)


def _empty(folder: Path) -> None:
    shutil.rmtree(folder)
    folder.mkdir()


def _prepare(source: str, folder: Path) -> None:
    from sentence_transformers import SentenceTransformer
    from torch import cuda

    receipt = Receipt(origin_of(source))
    try:
        model = hub.load(SentenceTransformer, source, device="cpu")
    except Exception as error:  # the edge of a connection
        raise _NotLoaded(first_line(error)) from None
    _empty(folder)
    if cuda.is_available():
        receipt.refusal = "there is a GPU"
    else:
        receipt.prompt = model.prompts.get(model.default_prompt_name) or ""
        try:
            _convert(model, folder, receipt.prompt)
        except (OSError, MemoryError):  # the next start may have more room
            _empty(folder)
            raise
        except Exception as error:  # a model's own code can fail in any way
            _empty(folder)
            receipt.refusal = f"it cannot be converted to ONNX: {first_line(error)}"
    receipt.write(folder)


def main(source: str, folder: Path) -> int:
    """Convert a model into the folder, and return the exit status.

    Only the reason for a failure goes to stdout. A download's progress goes to stderr.
    """
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        with FileLock(f"{folder}.lock"), redirect_stdout(sys.stderr):
            if not Receipt.read(folder, source):  # else another process got there first
                _prepare(source, folder)
    except (_NotLoaded, OSError, MemoryError) as error:
        print(first_line(error))
        return NOT_LOADED if isinstance(error, _NotLoaded) else 1
    return 0


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
