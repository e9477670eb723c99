"""Count tokens on the high side, for a model whose tokenizer is not known."""

import json
import math
from functools import lru_cache
from typing import Any

from denizen.core.models.library import load_litellm

CUT = "\n[… cut to fit …]\n"
IMAGES = "_images"
"""The key under which a chat message carries data URLs."""
IMAGE = 1600  # about the most that providers charge for one, once they have scaled it down
_MARGIN = 1.1
_PER_MESSAGE = 6
_PIECE = 1000  # the tokenizer is quadratic in the length of one unbroken run


@lru_cache(maxsize=8192)
def _count_piece(text: str) -> int:
    exact = len(load_litellm().encoding.encode_ordinary(text))
    return math.ceil(max(exact * _MARGIN, len(text) / 3.6))


def count(text: str) -> int:
    return sum(_count_piece(text[at : at + _PIECE]) for at in range(0, len(text), _PIECE))


def count_json(value: dict[str, Any]) -> int:
    """Estimate the tokens of a chat message or a tool's schema."""
    rest = {key: item for key, item in value.items() if key not in ("role", "content") and item}
    pictures = IMAGE * len(rest.pop(IMAGES, ()))
    extra = count(json.dumps(rest, ensure_ascii=False)) if rest else 0
    return _PER_MESSAGE + count(value.get("content") or "") + extra + pictures


def clip(text: str, budget: int) -> str:
    """Cut the middle out of a text that is too long: the question is often at the end."""
    clipped, keep = text, len(text)
    while keep and (size := count(clipped)) > budget:
        keep = max(0, int(keep * min(0.9, budget / size)))
        tail = keep // 3
        clipped = text[: keep - tail] + CUT + text[len(text) - tail :] if keep else ""
    return clipped
