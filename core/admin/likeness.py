"""Compare texts by meaning, on one scale whatever the embedder."""

import numpy as np

from denizen.core.search.embedder import Embedder
from denizen.core.search.vectors import Vectors


async def likeness(embedder: Embedder, texts: list[str]) -> Vectors:
    """Return the likeness of each pair: about 0 if they are unrelated, and 1 if they are equal."""
    made = await embedder.passages(texts)
    usual = float((made @ (await embedder.unrelated(made.shape[1])).T).mean())
    return np.asarray((made @ made.T - usual) / max(1 - usual, 1e-6), np.float32)
