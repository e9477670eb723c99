"""Compare a query's words with those of its candidates.

A word counts by how rare it is among the candidates, since what they all hold tells none apart.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from denizen.core.search.asking import subject_terms
from denizen.core.search.fulltext import MOST_TERMS, length_factor
from denizen.core.search.words import query_terms, terms

Signal = NDArray[np.float64]

_STEM, _STRONG_PHRASE, _LONGEST_SMALL_TALK = 6, 4, 40
_WHOLE_SUBJECT = 5
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ing|ed|es|[sey])$")
_SPACED = {code: " " for code in range(128) if not chr(code).isalnum()}


class Overlap:
    def __init__(self, query: str, texts: Sequence[str]) -> None:
        self._query, self._texts = query, texts
        self.plain = [f" {_plain(text)} " for text in texts]
        """Each text in lower case, with spaces around every word and no punctuation."""
        self._stems = list(dict.fromkeys(map(_stem, query_terms(query)[:MOST_TERMS])))
        found = [[stem in text for text in self.plain] for stem in self._stems]
        self.holds = np.array(found, float).reshape(len(self._stems), len(texts))
        """For each word of the query, which candidates hold it."""
        uses = self.holds.sum(axis=1)
        self._weights = np.log(1 + (len(texts) - uses + 0.5) / (uses + 0.5))
        subject = set(map(_stem, subject_terms(query)))
        self._is_subject = np.array([stem in subject for stem in self._stems], bool)
        self.subject_size = int(self._is_subject.sum())
        """How many of its words say what the query is about."""

    def scores(self) -> Signal:
        """Return BM25 with each word counted once, as a share of the best."""
        lengths = np.array([len(text) for text in self._texts])
        return _scaled(self._weights @ self.holds * length_factor(lengths))

    def relative(self, holds: Signal) -> Signal:
        """Weigh the words of a matrix like `holds`, as a share of the best."""
        return _scaled(self._weights @ holds)

    def phrases(self) -> Signal:
        """Weigh the pairs of words that stand side by side in both the query and a candidate."""
        signal, row = np.zeros(len(self._texts)), {s: n for n, s in enumerate(self._stems)}
        for one, other in set(pairwise(map(_stem, terms(self._query)[: 4 * MOST_TERMS]))):
            if one in row and other in row:
                both = np.flatnonzero(self.holds[row[one]] * self.holds[row[other]])
                found = [at for at in both.tolist() if _is_pair(self.plain[at], one, other)]
                signal[found] += np.log((len(signal) + 1) / (len(found) + 1))
        return _scaled(signal, _STRONG_PHRASE)

    def share_of_subject(self) -> Signal:
        """Return the share of the query's subject that each holds. Rare words count most."""
        weights = np.sqrt(self._weights) * self._is_subject
        # A long message has several subjects, and no one entry holds them all.
        whole = weights.sum() * min(1, _WHOLE_SUBJECT / max(self.subject_size, 1))
        return np.asarray(weights @ self.holds / (whole or 1))

    def is_small_talk(self, among: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Tell which of some candidates have no subject of their own."""
        found = among.copy()
        for index in np.flatnonzero(among).tolist():
            text = self._texts[index]
            found[index] = len(text) < _LONGEST_SMALL_TALK and not subject_terms(text)
        return found


def _is_pair(plain: str, one: str, other: str) -> bool:
    """Tell whether a word with one stem is followed by a word with the other."""
    following = (rest.partition(" ")[2].lstrip() for rest in plain.split(one.rstrip())[1:])
    return any(rest.startswith(other[1:]) for rest in following)


def _plain(text: str) -> str:
    return text.lower().translate(_SPACED) if text.isascii() else " ".join(terms(text))


def _stem(term: str) -> str:
    """Return what a word's other forms start with. A number or a tiny word must match whole."""
    if term.isdigit() or len(term) < 3:
        return f" {term} "
    return f" {_ENDING.sub('', term)[:_STEM]}"


def _scaled(signal: Signal, least: float = 1e-9) -> Signal:
    return signal / max(float(signal.max()), least)
