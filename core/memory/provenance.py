"""Whether the bot's words repeat something else in its prompt, so that forgetting follows them.

A model does not say what it copied, so this goes by words. Only words that the turn's own speaker
did not use count as evidence.
"""

import re
from itertools import pairwise, takewhile

from denizen.core.search.words import terms, topic_terms

MOSTLY = 2 / 3
_DATE = re.compile(r"\b\d{4}-\d\d-\d\d\b|\b(?:19|20)\d\d\b")
_PROPER = re.compile(r"(?<=[\w,] )[A-Z]\w{2,}")
_LONG = 10


def stems(text: str) -> list[str]:
    """A person says "I keep", and a note says "keeps"."""
    return [_stem(term) for term in topic_terms(_DATE.sub(" ", text))]


def _stem(term: str) -> str:
    return term.removesuffix("s") if len(term) > 3 else term


class Wording:
    """A text that the bot wrote in answer to what someone said."""

    def __init__(self, text: str, said: str, speaker: str) -> None:
        named = {_stem(term) for term in terms(speaker)}
        self._text = text
        self._stems = [stem for stem in stems(text) if stem not in named]
        self._own = set(self._stems) & set(stems(said))
        self.borrowed = set(self._stems) - self._own

    def copies(self, other: str, name: str = "") -> bool:
        """Strict, for notes: two people's like facts in like words must not share a fate."""
        theirs = set(stems(other))
        shared, rest = self.borrowed & theirs, set(self._stems) - theirs
        if self._names(name) and theirs.intersection(self._stems):
            return True
        if any(len(stem) >= 3 and _has_digit(stem) for stem in shared):
            return True
        if len(shared) >= 2 and theirs <= set(self._stems):
            return True
        differs = any(stem in self._own or _has_digit(stem) for stem in rest)
        mostly = bool(shared) and len(shared) >= MOSTLY * len(set(self._stems))
        return mostly and not differs and not self._ends_otherwise(other)

    def echoes(self, other: str, name: str = "") -> bool:
        """Lenient, for replies, which lose nobody's own words when they go."""
        theirs = stems(other)
        if self.borrowed.isdisjoint(theirs):
            return self._names(name)
        striking = {stem for stem in theirs if len(stem) >= _LONG}
        striking.update(stems(" ".join(_PROPER.findall(other))))
        phrases = set(pairwise(theirs)) & set(pairwise(self._stems))
        return (
            self._names(name)
            or bool(self.borrowed & striking)
            or any(self.borrowed.issuperset(phrase) for phrase in phrases)
            or self.copies(other)
        )

    def _ends_otherwise(self, other: str) -> bool:
        """Two facts, such as "favourite colour is red" and "favourite colour is green"."""
        theirs = stems(other)
        lead = list(takewhile(theirs.__contains__, self._stems))
        ending = self._stems[len(lead) :]
        if not ending or set(lead) & set(stems(" ".join(_PROPER.findall(other)))):
            return False
        return any(
            theirs[at - len(lead) : at] == lead
            and not any(stem.startswith(word) or word.startswith(stem) for stem in ending)
            for at, word in enumerate(theirs)
        )

    def _names(self, name: str) -> bool:
        """By the first word of a name, as it is spelled there or with a capital."""
        first = next(iter(re.findall(r"\w+", name)), "")
        if not first or not self.borrowed.issuperset(stems(first) or [""]):
            return False
        return first in self._text or first.capitalize() in self._text


def _has_digit(stem: str) -> bool:
    return any(character.isdigit() for character in stem)
