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

from denizen.core.search.calibration import standard_scores
from denizen.core.search.dates import asks_for_the_latest, named_span, tells_when
from denizen.core.search.overlap import Overlap
from denizen.core.search.pool import Candidate, Pool
from denizen.core.search.speakers import Speakers, says_i
from denizen.core.search.vectors import Vectors, dots, unpack

Signal = NDArray[np.float64]
Steps = dict[int, NDArray[np.intp]]

WEIGHTS = {
    "words": 1.6,
    "phrase": 2.0,  # two of the query's words, side by side as they are there
    "meaning": 5.6,
    "distinct_meaning": 2.5,
    "topic": 3.5,  # the best match within a few messages, itself included
    "nearby": 2.7,  # the same, itself left out
    "nearby_words": 2.4,  # the query's words that it and its neighbours hold between them
    "answers": 2.7,  # it follows a question that matches
    "speaker": 1.4,
    "about_self": 1.9,  # that speaker, saying "I" or "my"
    "staff": 2.5,  # a match among the words of the community's staff
    "date": 5.0,
    "recent": 4.0,  # if the query asks how things stand now
    "tells_when": 1.5,
    "opens": 0.8,  # people begin with their news
    "short": -2.0,
    "only_asks": -3.8,
    "own_reply": -3.0,  # it retells what a person said, or guesses
    "repeats": -1.8,  # a better result says much the same
}
_SEEDS = 0.4  # of the candidates, whose neighbours are fetched
_REACH, _BESIDE = 5, (-2, -1, 1, 2)
_DAY = 86400
_PAUSE = 3600
_DAYS_BEFORE, _DAYS_AFTER = 2, 7  # an event is told of afterwards more than beforehand
_SHRINKAGE, _STEPS = 3, 8
_SAMPLE, _TOO_FEW = 100, 10
_ALIKE, _ON_THE_DAY = 0.4, 0.3
_SHORT, _BARE_ANSWER = 25, 60
_SENTENCE = re.compile(r"[^.!?。！？\n]+([?？]?)")
_LINK = re.compile(r"://|\.(?:[a-z]{2,}/|(?<=www\.))")


@dataclass(frozen=True)
class Bar:
    """What an entry must reach to count as bearing on a query. Words or meaning will do."""

    words: float
    """The share of the query's subject that it holds, with rare words counting most."""
    meaning: float
    """Standard deviations above unrelated texts."""
    personal_meaning: float
    """The same, for the words of someone whom the query is about."""
    gap: float
    """How far its score may fall below the best."""


LOOSE = Bar(words=0.25, meaning=2.0, personal_meaning=0.5, gap=14)
# In a large memory something always resembles a remark, so a stranger's entry needs its words.
STRICT = Bar(words=0.3, meaning=math.inf, personal_meaning=3.5, gap=6)
_LINK_MEANING = 3.5  # a chance resemblance must not put a stranger's link in a prompt


@dataclass(frozen=True)
class Question:
    asked: datetime
    about: Speakers
    vector: Vectors | None
    bar: Bar | None = None
    unrelated: Vectors | None = None
    """The vectors of unrelated texts, against which the bar measures meaning."""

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
    pool: Pool, question: Question, by_words: dict[int, float], by_meaning: list[int], count: int
) -> list[Ranked]:
    """Return the entries that reach the question's bar, best first; of equals, the newer.

    `count` is how many candidates were sought each way.
    """
    if not pool.entries:
        return []
    entries, vector = pool.entries, question.vector
    signals = _matching(entries, question, by_words, _embedded(entries, vector, by_meaning))
    promise = signals["words"] + signals["meaning"] + signals["speaker"] + 3 * signals["date"]
    seeds = np.argsort(-promise)[: int(min(count, _SAMPLE) * _SEEDS)]
    pool.add_neighbours([entries[index] for index in seeds])
    embedded, at = _embedded(entries, vector, by_meaning), pool.neighbours(_REACH)
    overlap = Overlap(question.text, [entry.text for entry in entries])
    signals = _signals(entries, question, by_words, embedded, at, overlap)
    scores = _total(signals)
    kept = np.ones(len(entries), bool)
    if bar := question.bar:
        kept = _reaches(bar, entries, question, signals, embedded, at, overlap)
        kept &= scores >= scores[kept].max(initial=-math.inf) - bar.gap
    asked = _beside(signals["only_asks"], at[-1]) > 0
    ranked = [
        Ranked(
            round(float(scores[index]) / 20, 5),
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


def _beside(signal: Signal, neighbour: NDArray[np.intp]) -> Signal:
    """Return each entry's neighbour's signal, or 0 where that is not among the candidates."""
    return np.where(neighbour >= 0, signal[..., neighbour], 0.0)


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
) -> dict[str, Signal]:
    signals = _matching(entries, question, by_words, embedded) | _kind_of_message(entries, at)
    match, crowding = (signals["words"] + signals["meaning"].clip(0)) / 2, _crowding(entries)
    distinct = np.zeros(len(entries))
    if question.vector is not None and embedded:
        distinct = _distinct_meaning(len(entries), question.vector, embedded)
    speaker = signals["speaker"]
    if not speaker.any():
        speaker = question.about.misspelt([e.name for e in entries]) * (1 - signals["own_reply"])
    # A note on someone counts as their own words about themselves.
    is_own = [w and (e.subject or says_i(e.text)) for w, e in zip(speaker, entries, strict=True)]
    nearby = np.max([_beside(match, at[step]) for step in at if step], axis=0)
    held = np.max([_beside(overlap.holds, at[step]) for step in (0, *_BESIDE)], axis=0)
    recency = np.unique([entry.time for entry in entries], return_inverse=True)[1]
    signals |= {
        "words": overlap.scores(),
        "phrase": overlap.phrases(),
        "distinct_meaning": distinct,
        "topic": np.maximum(match, nearby) / crowding**2,
        "nearby": nearby / crowding,
        "nearby_words": overlap.relative(held) / crowding,
        "answers": _beside(match * (signals["only_asks"] > 0), at[-1]),
        "speaker": speaker * crowding,
        "about_self": speaker * np.array(is_own, bool),
        "staff": np.array([bool(entry.staff) for entry in entries])
        * np.maximum(match, _beside(match, at[-1])),
        "recent": recency / max(recency.max(), _TOO_FEW) * asks_for_the_latest(question.text),
    }
    if embedded:
        signals["repeats"] = _repeats(embedded, _total(signals))
    return signals


def _kind_of_message(entries: list[Candidate], at: Steps) -> dict[str, Signal]:
    """Return the signals that do not depend on the query."""
    times = np.array([entry.time for entry in entries])
    opens = np.array([(entry.place or 0) <= 2 for entry in entries])
    for step in (-1, -2):
        opens |= (at[step] >= 0) & (times - times[at[step]] > _PAUSE)
    return {
        "tells_when": np.array([tells_when(entry.text) for entry in entries], float),
        "opens": opens.astype(float),
        "short": np.array([len(entry.text.encode()) < _SHORT for entry in entries], float),
        "only_asks": np.array([_asking(entry.text) for entry in entries]),
    }


def _reaches(
    bar: Bar,
    entries: list[Candidate],
    question: Question,
    signals: dict[str, Signal],
    embedded: _Embedded | None,
    at: Steps,
    overlap: Overlap,
) -> NDArray[np.bool_]:
    """Tell which entries bear on the query: by themselves, or by following one that does."""
    personal, share = signals["speaker"] > 0, overlap.share_of_subject()
    meaning = np.full(len(entries), math.nan)  # it passes no comparison
    if embedded and question.vector is not None and question.unrelated is not None:
        meaning[embedded.rows] = standard_scores(
            embedded.likeness, question.vector, question.unrelated
        )
    needed = np.where(personal, bar.personal_meaning, bar.meaning)
    linking = np.array([_LINK.search(entry.text) is not None for entry in entries]) & ~personal
    needed[linking] = np.where(share > 0, needed.clip(_LINK_MEANING), math.inf)[linking]
    reaches = (share >= bar.words) | (meaning >= needed) | ((share > 0) & (meaning >= needed - 1))
    if bar is STRICT:
        return reaches & ~overlap.is_small_talk(reaches)
    # With no vector, or no subject, as in "who is Ada?", there is less to go by.
    reaches |= np.isnan(meaning) & ((share > 0) | personal)
    reaches |= (personal & (not overlap.has_subject)) | (signals["date"] > _ON_THE_DAY)
    accounts = np.array([entry.account or "" for entry in entries])
    found = reaches.astype(float)
    for step in _BESIDE:
        reaches |= (_beside(found, at[step]) > 0) & (accounts == accounts[at[step]]) & personal
    answers = _beside(found * signals["only_asks"], at[-1]) > 0
    return (reaches & ~overlap.is_small_talk(reaches)) | answers


def _crowding(entries: list[Candidate]) -> float:
    """Return 1 for two people. Among more, the speaker says more, and a neighbour less."""
    people = len({entry.account for entry in entries if entry.author != "self"})
    return 1 + math.log(max(people - 1, 1)) / 2


def _asking(text: str) -> float:
    """Return the share of a text that is questions."""
    if "?" not in text and "？" not in text:
        return 0.0
    return sum(len(match[0]) for match in _SENTENCE.finditer(text) if match[1]) / len(text)


def _distinct_meaning(count: int, query: Vectors, embedded: _Embedded) -> Signal:
    """Return similarity less what the best matches all share, as idf does for words."""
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
    """Return how alike each entry is to a better one. The first of a kind loses nothing."""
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
