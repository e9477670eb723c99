"""Made-up people, and talk with the word frequencies of English, though none of its sense."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import accumulate, count
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download

from denizen.config.models import EmbedderSettings

PEOPLE = 3000
YEAR = timedelta(days=365)
_SYLLABLES = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
_OPENINGS = ["", "", "", "I ", "My ", "What ", "Do you "]


@cache
def _vocabulary() -> tuple[list[str], list[float]]:
    """The embedder's whole words, which it lists commonest first, under Zipf's law."""
    listed = Path(hf_hub_download(EmbedderSettings().name, "vocab.txt")).read_text("utf-8").split()
    words = [word for word in listed if len(word) > 1 and word.isascii() and word.isalpha()]
    return words, list(accumulate(1 / (rank + 2.7) for rank in range(len(words))))


class Chatter:
    def __init__(self, seed: object) -> None:
        self._random, self._seed = random.Random(str(seed)), seed
        self._regulars_first = list(accumulate(1 / (rank + 10) for rank in range(PEOPLE)))

    def text(self, shortest: int = 6, longest: int = 24) -> str:
        words, weights = _vocabulary()
        length, opening = self._random.randint(shortest, longest), self._random.choice(_OPENINGS)
        said = " ".join(self._random.choices(words, cum_weights=weights, k=length))
        return opening + said + ("?" if opening in ("What ", "Do you ") else ".")

    def person(self, number: int | None = None) -> dict[str, str]:
        """Return the person of this rank, or a random one, of whom regulars are the likeliest."""
        if number is None:
            (number,) = self._random.choices(range(PEOPLE), cum_weights=self._regulars_first)
        name = "".join(_SYLLABLES[number * 7919 // 70**place % 70] for place in range(3))
        return {"platform": "bluesky", "user": f"did:plc:{number}", "name": name.title()}

    def lines(self, total: int, longest_thread: int = 11) -> Iterator[dict[str, Any]]:
        """A year of message lines, in threads of one person each. One in ten is a DM."""
        numbers, start = iter(range(total)), datetime.now(UTC) - YEAR
        for thread in count():
            place = self.person()
            if self._random.random() < 0.9:
                place |= {"audience": "public", "thread": f"{self._seed}-{thread}"}
            for _ in range(self._random.randint(1, longest_thread)):
                if (number := next(numbers, None)) is None:
                    return
                time = (start + YEAR * number / total).isoformat()
                yield place | {"id": f"{self._seed}-{number}", "time": time, "text": self.text()}
