"""Exponential backoff with jitter, for everything that tries again."""

import random


def backoff(failures: int, *, first: float = 1, longest: float = 30) -> float:
    """Return the seconds to wait after this many failures in a row, give or take a fifth."""
    return float(min(first * 2 ** min(failures - 1, 20), longest) * random.uniform(0.8, 1.2))
