"""Order candidates by their words and meaning, their neighbours, the speaker and the date.

A score is a weighted sum of signals, each of which is about 1 at its strongest.
"""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from denizen.core.search.dates import asks_when, named_span, tells_when
from denizen.core.search.fulltext import MOST_TERMS
from denizen.core.search.pool import Candidate, Pool
from denizen.core.search.speakers import says_i
from denizen.core.search.vectors import Vectors, dots, unpack
from denizen.core.search.words import query_terms, terms

Signal = NDArray[np.float64]

WEIGHTS = {
    "words": 1.5,
    "meaning": 1.2,
    "distinct_meaning": 2.2,
    "topic": 4.0,  # the best match within a few messages, itself included
    "answers": 1.8,  # it follows a question that matches
    "continues": 0.8,  # the message two before matches: often the same speaker's
    "echoed": 0.7,  # the next message matches
    "speaker": 1.8,
    "about_self": 0.5,  # that speaker, saying "I" or "my"
    "staff": 1.5,  # a match among the words of the community's staff
    "date": 5.0,
    "tells_when": 2.0,
    "opens": 1.0,  # people begin with their news
    "length": 0.3,
    "only_asks": -2.0,
    "own_reply": -1.5,  # it retells what a person said, or guesses
    "repeats": -2.5,  # a better result says much the same
}
_SEEDS = 0.4  # of the candidates, whose neighbours are fetched
_REACH = 5
_DAY = 86400
_PAUSE = 3600
_DAYS_BEFORE, _DAYS_AFTER = 2, 7  # an event is told of afterwards more than beforehand
_SHRINKAGE, _STEPS = 3, 8
_SAMPLE, _TOO_FEW = 100, 10
_ALIKE = 0.4
_STEM = 5
_SENTENCE = re.compile(r"[^.!?。！？\n]+([?？]?)")


@dataclass(frozen=True)
class Question:
    text: str
    asked: datetime
    speakers: dict[str, float]
    vector: Vectors | None


class _Embedded(NamedTuple):
    """The entries that have a vector yet."""

    rows: NDArray[np.intp]
    vectors: Vectors
    likeness: Vectors
    nearest: NDArray[np.intp]
    """Those of them that were found by meaning, best first."""


def rank(
    pool: Pool, question: Question, by_words: dict[int, float], by_meaning: list[int], count: int
) -> list[tuple[int, float]]:
    """Entry ids with their scores, best first; of equals, the newer. `count` were sought."""
    if not pool.entries:
        return []
    entries, vector = pool.entries, question.vector
    signals = _matching(entries, question, by_words, _embedded(entries, vector, by_meaning))
    pool.add_neighbours(
        [
            entries[index]
            for index in np.argsort(-_total(signals))[: int(min(count, _SAMPLE) * _SEEDS)]
        ]
    )
    embedded = _embedded(entries, vector, by_meaning)
    signals = _matching(entries, question, by_words, embedded)
    signals |= _in_context(pool, question, (signals["words"] + signals["meaning"].clip(0)) / 2)
    signals["words"] *= _share_of_terms(entries, question, by_words)
    signals["about_self"] = signals["speaker"].copy()
    for index in np.flatnonzero(signals["speaker"]):
        signals["about_self"][index] *= says_i(entries[index].text)
    if vector is not None and embedded:
        signals["distinct_meaning"] = _distinct_meaning(len(entries), vector, embedded)
        signals["repeats"] = _repeats(embedded, _total(signals))
    scores = (_total(signals) / 10).round(5).tolist()
    ranked = sorted(zip(scores, (entry.id for entry in entries), strict=True), reverse=True)
    return [(key, score) for score, key in ranked]


def _total(signals: dict[str, Signal]) -> Signal:
    return np.asarray(sum(WEIGHTS[name] * signal for name, signal in signals.items()))


def _matching(
    entries: list[Candidate],
    question: Question,
    by_words: dict[int, float],
    embedded: _Embedded | None,
) -> dict[str, Signal]:
    """What an entry earns by itself."""
    words = np.array([by_words.get(entry.id, 0.0) for entry in entries])
    meaning = np.zeros(len(entries))
    if embedded:
        likeness = embedded.likeness
        # Embedders differ in their range, so the scale runs from the last match to the first.
        low, high = likeness[embedded.nearest].min(), likeness[embedded.nearest].max()
        scale = max(high - low, 0.4 * (1 - high), 0.01)  # near ties stay near ties
        meaning[embedded.rows] = (1 - (high - likeness) / scale).clip(-1, 1)
    own_reply = np.array([e.author == "self" and e.place is not None for e in entries], float)
    speaker = np.array([question.speakers.get(entry.account or "", 0.0) for entry in entries])
    speaker *= 1 - own_reply  # a reply carries the account that it was for
    return {
        "words": words / (words.max() or 1),
        "meaning": meaning,
        "speaker": speaker * _crowding(entries),
        "own_reply": own_reply,
        "date": _near_named_date(entries, question),
    }


def _crowding(entries: list[Candidate]) -> float:
    """1 for two people. Among more, the speaker says more, and a neighbouring message less."""
    people = len({entry.account for entry in entries if entry.author != "self"})
    return 1 + math.log(max(people - 1, 1)) / 2


def _share_of_terms(
    entries: list[Candidate], question: Question, by_words: dict[int, float]
) -> Signal:
    """The best word match is a poor one if it has one word of five."""
    stems = [term[:_STEM] for term in query_terms(question.text)[:MOST_TERMS]]
    shares = np.zeros(len(entries))
    for index, entry in enumerate(entries):
        if entry.id in by_words:
            text = entry.text.lower() if entry.text.isascii() else " ".join(terms(entry.text))
            shares[index] = max(1, sum(stem in text for stem in stems)) / len(stems)
    return shares


def _in_context(pool: Pool, question: Question, match: Signal) -> dict[str, Signal]:
    """What an entry earns by its neighbours, and by the kind of message that it is."""
    entries, at = pool.entries, pool.neighbours(_REACH)

    def beside(signal: Signal, step: int) -> Signal:
        return np.where(at[step] >= 0, signal[at[step]], 0.0)

    asking = np.array([_asking(entry.text) for entry in entries])
    times = np.array([entry.time for entry in entries])
    opens = np.array([(entry.place or 0) <= 2 for entry in entries])
    for step in (-1, -2):
        opens |= (at[step] >= 0) & (times - times[at[step]] > _PAUSE)
    when, nearby = asks_when(question.text), match / _crowding(entries) ** 2
    return {
        "topic": np.max([beside(nearby, step) for step in at], axis=0),
        "answers": beside(match * (asking > 0), -1),
        "continues": beside(nearby, -2),
        "echoed": beside(nearby, 1),
        "staff": np.array([bool(entry.staff) for entry in entries])
        * np.maximum(match, beside(match, -1)),
        "tells_when": np.array([when and tells_when(entry.text) for entry in entries], float),
        "opens": opens.astype(float),
        "length": np.log([min(len(entry.text), 300) / 100 + 0.3 for entry in entries]),
        "only_asks": asking,
    }


def _asking(text: str) -> float:
    """The share of a text that is questions."""
    if "?" not in text and "？" not in text:
        return 0.0
    return sum(len(match[0]) for match in _SENTENCE.finditer(text) if match[1]) / len(text)


def _distinct_meaning(count: int, query: Vectors, embedded: _Embedded) -> Signal:
    """Similarity, less what the best matches all share: for vectors, what idf is for words."""
    signal, (rows, vectors, _, top) = np.zeros(count), embedded
    if len(top := top[:_SAMPLE]) >= _TOO_FEW:
        centre = vectors[top].mean(axis=0)
        whitened = dots(vectors - centre, _whiten(query - centre, vectors[top] - centre))
        signal[rows] = (whitened / max(whitened[top].max(), 1e-3)).clip(-1, 1.5)
    return signal


def _whiten(query: Vectors, spread: Vectors) -> Vectors:
    """Solve (I + covariance / shrinkage) x = query, by conjugate gradients."""
    shrinkage = _SHRINKAGE * (spread**2).sum() / len(spread) + 1e-6
    solution, residual, direction = np.zeros_like(query), query, query
    across = np.ascontiguousarray(spread.T)
    for _ in range(_STEPS):
        moved = direction + dots(across, dots(spread, direction)) / shrinkage
        size = residual @ residual + 1e-20
        step = size / (direction @ moved + 1e-20)
        solution, residual = solution + step * direction, residual - step * moved
        direction = residual + (residual @ residual) / size * direction
    return solution


def _repeats(embedded: _Embedded, scores: Signal) -> Signal:
    """How alike an entry is to a better one. The first of a kind loses nothing."""
    signal, (rows, vectors, *_) = np.zeros(len(scores)), embedded
    if len(rows) >= _TOO_FEW:
        order = np.argsort(-scores[rows], kind="stable")
        spread = (vectors - vectors.mean(axis=0))[order]
        spread /= np.sqrt(np.vecdot(spread, spread))[:, None] + 1e-6
        likeness = np.tril(dots(spread, spread[:_SAMPLE]), -1).max(axis=1)
        signal[rows[order]] = ((likeness - _ALIKE) / (1 - _ALIKE)).clip(0)
    return signal


def _embedded(
    entries: list[Candidate], query: Vectors | None, by_meaning: list[int]
) -> _Embedded | None:
    if query is None:
        return None
    size, found = query.nbytes, set(by_meaning)
    blobs = {at: e.vector for at, e in enumerate(entries) if e.vector and len(e.vector) == size}
    offered = np.flatnonzero([entries[at].id in found for at in blobs])
    if not len(offered):
        return None
    vectors = unpack(list(blobs.values()))
    likeness = dots(vectors, query)
    nearest = offered[np.argsort(-likeness[offered], kind="stable")]
    return _Embedded(np.array(list(blobs)), vectors, likeness, nearest)


def _near_named_date(entries: list[Candidate], question: Question) -> Signal:
    span = named_span(question.text, question.asked)
    if span is None:
        return np.zeros(len(entries))
    times = np.array([entry.time for entry in entries])
    early, late = (span[0].timestamp() - times) / _DAY, (times - span[1].timestamp()) / _DAY
    days = min(_DAYS_AFTER, max(1, (question.asked - span[0]).days / 4))
    near: Signal = np.exp(-early.clip(0) / min(days, _DAYS_BEFORE) - late.clip(0) / days)
    near *= [entry.kind != "file" for entry in entries]  # its time is only when it was saved
    # "Today" and "yesterday" are mostly said in passing, and not to point at a message.
    return near / 3 if (question.asked - span[1]).days < 1 else near
