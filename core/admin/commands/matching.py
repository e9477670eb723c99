"""Find the texts that hold what a person describes, whatever the form of the words."""

from collections.abc import Sequence
from itertools import takewhile
from typing import TypeVar

from denizen.core.memory.wording import content_words
from denizen.core.search.words import terms, topic_terms
from denizen.core.store.tables import Entry, Line

Row = TypeVar("Row", bound=Line | Entry)
_ENGLISH_ENDINGS = ("ing", "ed", "es", "s", "e")
_LONGEST_ENDING = 3


def best_matches(description: str, rows: Sequence[Row]) -> list[Row]:
    """Return the rows with the most of a description's words, if that is more than half of them.

    All cannot be required, since a request has words of its own, and we list few languages' stop
    words.
    """
    wanted = set(topic_terms(description) or terms(description))
    if content_words(description):  # a word of two letters is grammar in any language
        wanted = {word for word in wanted if len(word) > 2 or content_words(word)}
    counts = [_count(wanted, row.text or "") for row in rows]
    most = max(counts, default=0)
    return [row for row, count in zip(rows, counts, strict=True) if count == most > len(wanted) / 2]


def _count(wanted: set[str], text: str) -> int:
    starts = {word[:3] for word in wanted}
    held = [word for word in terms(text) if word[:3] in starts]
    return sum(any(_is_same_word(word, other) for other in held) for word in wanted)


def _is_same_word(one: str, other: str) -> bool:
    """Tell whether two words differ only in an ending. It is strict, as its matches get erased."""
    if one == other or not (one.isalpha() and other.isalpha()):
        return one == other
    if _stems(one) & _stems(other):
        return True
    shared = len(list(takewhile(bool, map(str.__eq__, one, other))))
    least = 4 if one.isascii() else 3
    return shared >= max(least, len(one) - _LONGEST_ENDING, len(other) - _LONGEST_ENDING)


def _stems(word: str) -> set[str]:
    return {stem for end in _ENGLISH_ENDINGS if len(stem := word.removesuffix(end)) > 2}
