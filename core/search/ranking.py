"""Order candidates by their words and meaning, their neighbours, the speaker and the date.

A score is a weighted sum of signals, each of which is about 1 at its strongest. The weights are
fitted so that a difference in score is the log of the odds between two candidates.
"""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from denizen.core.search import relevance
from denizen.core.search.calibration import standard_scores
from denizen.core.search.dates import asks_for_the_latest, named_span, tells_when
from denizen.core.search.overlap import Overlap, Signal
from denizen.core.search.pool import (
    BESIDE,
    Candidate,
    Pool,
    Steps,
    beside,
    conversations,
    neighbours,
)
from denizen.core.search.relevance import Bar, Evidence
from denizen.core.search.speakers import Speakers, says_i
from denizen.core.search.vectors import Vectors, dots, unpack

WEIGHTS = {
    "words": 0.8,
    "phrase": 0.7,  # two of the query's words, side by side as they are there
    "meaning": 3.1,
    "distinct_meaning": 1.0,
    "generic": -1.0,  # it is near to all the other matches, as it would be for any query
    "topic": 1.4,  # the best match within a few messages, itself included
    "stretch": 1.7,  # how many of the messages around it match
    "nearby_words": 1.2,  # the query's words that it and its neighbours hold between them
    "answers": 1.6,  # it follows a question that matches
    "same_conversation": 0.8,  # as the other good candidates
    "same_speaker": 1.2,
    "speaker": 0.7,
    "about_self": 0.7,  # that speaker, saying "I" or "my"
    "staff": 1.3,  # a match among the words of the community's staff
    "date": 3.5,
    "recent": 3.4,  # if the query asks how things stand now
    "tells_when": 0.8,
    "reports": 0.5,  # what its speaker did
    "opens": 0.6,  # people begin with their news
    "short": -1.4,
    "only_asks": -2.6,
    "own_reply": -1.5,  # it retells what a person said, or guesses
}
SCORE_SCALE = 10
"""A result's score is its weighted sum divided by this, so that a good one is about 1."""
_SEEDS = 0.4  # of the candidates, whose neighbours are fetched
_REACH, _FAR, _FADING = 5, 18, 6  # messages
_SOFTENING = 1.5  # so that the best candidate alone does not decide whose company is good
_LEAST_STRETCH, _SECOND_GUESS = 1.0, 0.5
_DAY = 86400
_PAUSE = 3600
_DAYS_BEFORE, _DAYS_AFTER = 2, 7  # an event is told of afterwards more than beforehand
_SHRINKAGE, _STEPS = 3, 8
_SAMPLE, _MANY, _TOO_FEW = 100, 40, 10
_SHORT, _BARE_ANSWER = 25, 60
_SENTENCE = re.compile(r"[^.!?。！？\n]+([?？]?)")
_REPORTS = re.compile(
    r" (?:i|we)(?: ve| have)?(?: \w+)? (?:\w+ed|went|had|got|made|saw|took|was|been|bought|did) "
)


@dataclass(frozen=True)
class Question:
    asked: datetime
    about: Speakers
    vector: Vectors | None
    bar: Bar | None = None
    unrelated: Vectors | None = None
    """The vectors of unrelated texts, against which the bar measures meaning."""
    skip: frozenset[int] = frozenset()
    """Entries that count as neighbours, and are not wanted as results."""

    @property
    def text(self) -> str:
        return self.about.direct


class Ranked(NamedTuple):
    score: float
    id: int
    question: int | None
    """The id of the question just before it, if it is a bare answer."""
    is_personal: bool


class _Embedded(NamedTuple):
    """The entries that have a vector yet."""

    rows: NDArray[np.intp]
    vectors: Vectors
    likeness: Vectors
    nearest: NDArray[np.intp]
    """Those of them that were found by meaning, best first."""


def rank(
    pool: Pool,
    question: Question,
    by_words: dict[int, float],
    by_meaning: list[int],
    count: int,
    of_people: Callable[[Collection[str]], list[int]],
) -> list[Ranked]:
    """Return the entries that reach the question's bar, best first; of equals, the newer.

    `count` is how many candidates were sought each way, and `of_people` finds more by accounts.
    """
    if not pool.entries:
        return []
    entries, vector = pool.entries, question.vector
    if question.bar is not relevance.STRICT:  # which no entry reaches by its neighbour's words
        signals = _matching(entries, question, by_words, _embedded(entries, vector, by_meaning))
        promise = signals["words"] + signals["meaning"] + signals["speaker"] + 3 * signals["date"]
        seeds = np.argsort(-promise)[: int(min(count, _SAMPLE) * _SEEDS)]
        pool.add_neighbours([entries[index] for index in seeds])
    guessed, text = question.about.guessed(pool)
    pool.add(of_people(guessed))
    embedded, positions = _embedded(entries, vector, by_meaning), pool.positions()
    at = neighbours(positions, _FAR)
    overlap = Overlap(text, [entry.text for entry in entries])
    signals = _signals(entries, question, by_words, embedded, at, overlap, guessed)
    signals |= _company(entries, positions, at, signals, embedded)
    scores, kept = _total(signals), np.array([entry.id not in question.skip for entry in entries])
    if question.bar:
        meaning = _standard_meaning(len(entries), question, embedded)
        evidence = Evidence(entries, at, overlap, signals, scores, *meaning)
        kept = relevance.relevant(question.bar, evidence, kept)
    asked = beside(signals["only_asks"], at[-1]) > 0
    ranked = [
        Ranked(
            round(float(scores[index]) / SCORE_SCALE, 5),
            entry.id,
            entries[at[-1][index]].id if asked[index] and len(entry.text) < _BARE_ANSWER else None,
            bool(signals["speaker"][index]),
        )
        for index, entry in enumerate(entries)
        if kept[index]
    ]
    return sorted(ranked, reverse=True)


def _total(signals: dict[str, Signal]) -> Signal:
    return np.asarray(sum(WEIGHTS[name] * signal for name, signal in signals.items()))


def _matching(
    entries: list[Candidate],
    question: Question,
    by_words: dict[int, float],
    embedded: _Embedded | None,
) -> dict[str, Signal]:
    """Return the signals that are cheap enough to choose whose neighbours to fetch."""
    words = np.array([by_words.get(entry.id, 0.0) for entry in entries])
    meaning = np.zeros(len(entries))
    if embedded:
        likeness = embedded.likeness
        # Embedders differ in their range, so the scale runs from the last match to the first.
        low, high = likeness[embedded.nearest].min(), likeness[embedded.nearest].max()
        scale = max(high - low, 0.4 * (1 - high), 0.01)  # near ties stay near ties
        meaning[embedded.rows] = (1 - (high - likeness) / scale).clip(-1, 1)
    own_reply = np.array([e.author == "self" and e.place is not None for e in entries], float)
    weight = question.about.weight
    speaker = [weight(e.subject) if e.subject else weight(e.account, e.name) for e in entries]
    return {
        "words": words / (words.max() or 1),
        "meaning": meaning,
        "speaker": speaker * (1 - own_reply),  # a reply carries the account that it was for
        "own_reply": own_reply,
        "date": _near_named_date(entries, question),
    }


def _signals(
    entries: list[Candidate],
    question: Question,
    by_words: dict[int, float],
    embedded: _Embedded | None,
    at: Steps,
    overlap: Overlap,
    guessed: list[str],
) -> dict[str, Signal]:
    signals = _matching(entries, question, by_words, embedded) | _kind_of_message(
        entries, overlap.plain, at
    )
    match, crowding = (signals["words"] + signals["meaning"].clip(0)) / 2, _crowding(entries)
    distinct = np.zeros(len(entries))
    if question.vector is not None and embedded and len(embedded.nearest) >= _TOO_FEW:
        distinct = _distinct_meaning(len(entries), question.vector, embedded)
    speaker = signals["speaker"]
    likely = [(e.subject or e.account) in guessed for e in entries] * (1 - signals["own_reply"])
    speaker = np.where(speaker > 0, speaker, likely * (_SECOND_GUESS if speaker.any() else 1))
    # A note on someone counts as their own words about themselves.
    is_own = [w and (e.subject or says_i(e.text)) for w, e in zip(speaker, entries, strict=True)]
    held = np.max([beside(overlap.holds, at[step]) for step in (0, *BESIDE)], axis=0)
    recency = np.unique([entry.time for entry in entries], return_inverse=True)[1]
    return signals | {
        "words": overlap.scores(),
        "phrase": overlap.phrases(),
        "distinct_meaning": distinct,
        "topic": beside(match, np.array([at[n] for n in at if abs(n) <= _REACH])).max(axis=0)
        / crowding**2,
        "nearby_words": overlap.relative(held) / crowding,
        "answers": beside(match * (signals["only_asks"] > 0), at[-1]),
        "speaker": speaker * crowding,
        "about_self": speaker * np.array(is_own, bool),
        "staff": np.array([bool(entry.staff) for entry in entries])
        * np.maximum(match, beside(match, at[-1])),
        "recent": recency / max(recency.max(), _TOO_FEW) * asks_for_the_latest(question.text),
    }


def _company(
    entries: list[Candidate],
    positions: NDArray[np.int64],
    at: Steps,
    signals: dict[str, Signal],
    embedded: _Embedded | None,
) -> dict[str, Signal]:
    """Return the signals that an entry gets from the other good candidates around it."""
    own = [signals[name].clip(0) for name in ("words", "meaning", "distinct_meaning")]
    match = np.sum(own, axis=0) ** 2
    steps = np.array([step for step in at if step])
    around = beside(match, np.array([at[step] for step in steps]))
    stretch = np.vecdot(around.T, np.exp(-abs(steps) / _FADING))
    # A note has no neighbours, and stands for the stretch of talk that it was taken from.
    stretch += match * [entry.place is None for entry in entries]
    scores, crowding = _total(signals), _crowding(entries)
    odds = np.exp((scores - scores.max()) / _SOFTENING)
    people = np.unique([e.subject or e.account or "" for e in entries], return_inverse=True)[1]
    return {
        "stretch": np.sqrt(stretch / max(stretch.max(), _LEAST_STRETCH)) / crowding,
        "same_conversation": _of_the_others(odds, conversations(positions)) * (crowding - 1),
        "same_speaker": _of_the_others(odds, people),
        "generic": _generic(scores, embedded),
    }


def _of_the_others(odds: Signal, groups: NDArray[np.int64]) -> Signal:
    """Return how good the rest of each entry's group is, against the best group."""
    totals = np.bincount(groups, odds)
    return np.asarray(np.sqrt((totals[groups] - odds).clip(0) / totals.max()))


def _kind_of_message(entries: list[Candidate], plain: list[str], at: Steps) -> dict[str, Signal]:
    """Return the signals that do not depend on the query."""
    times = np.array([entry.time for entry in entries])
    opens = np.array([(entry.place or 0) <= 2 for entry in entries])
    for step in (-1, -2):
        opens |= (at[step] >= 0) & (times - times[at[step]] > _PAUSE)
    return {
        "tells_when": np.array(list(map(tells_when, plain)), float),
        "reports": np.array(list(map(_reports, plain)), float),
        "opens": opens.astype(float),
        "short": np.array([len(entry.text.encode()) < _SHORT for entry in entries], float),
        "only_asks": np.array([_asking(entry.text) for entry in entries]) ** 2,
    }


def _standard_meaning(
    count: int, question: Question, embedded: _Embedded | None
) -> tuple[Signal, float]:
    """Measure each entry's meaning against unrelated texts, and that of the last match."""
    meaning = np.full(count, math.nan)  # it passes no comparison
    if not embedded or question.vector is None or question.unrelated is None:
        return meaning, 0.0
    measured = standard_scores(embedded.likeness, question.vector, question.unrelated)
    meaning[embedded.rows] = measured
    return meaning, relevance.last_match(measured[embedded.nearest])


def _crowding(entries: list[Candidate]) -> float:
    """Return 1 for two people. Among more, the speaker says more, and a neighbour less."""
    people = len({entry.account for entry in entries if entry.author != "self"})
    return 1 + math.log(max(people - 1, 1)) / 2


def _reports(plain: str) -> bool:
    """Tell whether a text says what its speaker did, as "I finally moved" does."""
    return (" i " in plain or " we " in plain) and _REPORTS.search(plain) is not None


def _asking(text: str) -> float:
    """Return the share of a text that is questions."""
    if "?" not in text and "？" not in text:
        return 0.0
    return sum(len(match[0]) for match in _SENTENCE.finditer(text) if match[1]) / len(text)


def _generic(scores: Signal, embedded: _Embedded | None) -> Signal:
    """Return how near each entry is to the centre of the best candidates."""
    signal = np.zeros(len(scores))
    if embedded and len(embedded.rows) >= _MANY:
        best = np.argsort(-scores[embedded.rows], kind="stable")[:_SAMPLE]
        central = dots(embedded.vectors, embedded.vectors[best].mean(axis=0))
        signal[embedded.rows] = (central - central.mean()) / (3 * central.std() + 1e-3)
    return signal


def _distinct_meaning(count: int, query: Vectors, embedded: _Embedded) -> Signal:
    """Return similarity less what the best matches all share, as idf does for words."""
    signal, (rows, vectors, _, top) = np.zeros(count), embedded
    centre = vectors[top := top[:_SAMPLE]].mean(axis=0)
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
