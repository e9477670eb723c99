"""Unrelated texts, which show what "not alike" looks like to an embedder.

One embedder puts unrelated texts at a cosine of 0.1 and another at 0.75, so no fixed number can
say whether a match means anything. How far it stands above these texts can.
"""

import numpy as np
from numpy.typing import NDArray

from denizen.core.search.vectors import Vectors, dots

UNRELATED = [
    "Sam: The ladder is behind the shed door.",
    "Noor: I finally handed in my tax forms.",
    "Lee: Does this printer take both sizes of paper?",
    "Maria: My umbrella turned inside out on the bridge.",
    "Tom: We repainted the fence in a darker shade.",
    "Yuki: The second chapter of the manual has a typo.",
    "Omar: I left my gloves at the counter.",
    "Ivy: Volcanic rock can be light enough to float.",
    "Ben: that was a lot harder than I expected",
    "Priya: Our neighbour collects old stamps.",
    "Jon: The update changed where the button is.",
    "Ana: I think the queue moves faster on the left.",
    "Kofi: You should sharpen those scissors.",
    "Eva: They are widening the canal next year.",
    "Raj: I can never fold a map back up.",
    "Mia: The committee voted to keep the old logo.",
    "Luc: My candle burned down in an hour.",
    "Zoe: Has anyone seen the blue stapler?",
    "Ali: The tide was out, so we walked across.",
    "Kim: I put the receipts in a shoebox.",
    "Dan: Copper turns green in the rain.",
    "Ola: The lamp in the corridor flickers again.",
    "Sue: I would not have chosen that font.",
    "Max: He won the raffle twice in a row.",
]


def standard_scores(likeness: Vectors, query: Vectors, unrelated: Vectors) -> NDArray[np.float64]:
    """Return how many standard deviations each cosine is above those of the unrelated texts."""
    usual = dots(unrelated, query)
    return np.asarray((likeness - usual.mean()) / max(float(usual.std()), 1e-6), np.float64)
