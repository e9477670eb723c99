"""Decide which ranked candidates bear on a query, so that the rest stay out of a prompt."""

import math
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from denizen.core.search.overlap import Overlap, Signal
from denizen.core.search.pool import BESIDE, Candidate, Steps, beside

_LINK = re.compile(r"://|\.(?:[a-z]{2,}/|(?<=www\.))")
_LINK_MEANING = 3.5  # a chance resemblance must not put a stranger's link in a prompt
_ON_THE_DAY = 0.3
# Full support is this share of the query's subject, or this many standard deviations above the
# last match by meaning. That match is nearer in a larger memory, so the test tightens with size.
_CLEAR_WORDS, _CLEAR_MEANING = 0.6, 3.0
# How many times more probable an entry must be if it has no support, and if the likely ones have
# none. A fact in quite other words has none either, so the likeliest few always pass.
_UNSUPPORTED, _ALL_UNSUPPORTED, _LIKELY = 8, 20, 0.08
_OUTCLASSED, _WINNING_MEANING = 10, 2.0  # the same beside a clear winner, and what that must reach
_TERMS_IN_A_PART, _MOST_PARTS = 5, 3
_MANY_MATCHES = 20


@dataclass(frozen=True)
class Bar:
    """What an entry must reach to count as bearing on a query. Words or meaning will do."""

    words: float
    """The share of the query's subject that it holds, with rare words counting most."""
    meaning: float
    """Standard deviations above unrelated texts."""
    personal_meaning: float
    """The same, for the words of someone whom the query is about."""
    gap: float = math.inf
    """How far its score may fall below the best."""
    probability: float = 0.0
    """The least probability that it is the one sought, if words or meaning clearly support it."""


LOOSE = Bar(words=0.25, meaning=2.0, personal_meaning=0.5, probability=0.0015)
# In a large memory something always resembles a remark, so a stranger's entry needs its words.
STRICT = Bar(words=0.3, meaning=math.inf, personal_meaning=3.5, gap=3)


@dataclass(frozen=True)
class Evidence:
    """What is known of each candidate of one search."""

    entries: list[Candidate]
    at: Steps
    overlap: Overlap
    signals: dict[str, Signal]
    scores: Signal
    meaning: Signal
    """Standard deviations above unrelated texts, or NaN where there is no vector."""
    last_match: float
    """The same for the last of the matches by meaning, or 0 if there are only a few."""


def relevant(bar: Bar, evidence: Evidence, wanted: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Tell which of the wanted candidates reach the bar."""
    share, scores = evidence.overlap.share_of_subject(), evidence.scores
    reaching = _reaches(bar, evidence, share)
    kept: NDArray[np.bool_] = reaching & wanted
    if not kept.any():
        return kept
    # Scores are fitted as log odds. A clear winner leaves little to the others, and so does a
    # crowd of equally poor matches.
    odds = np.exp(scores - scores[wanted].max()) * wanted
    probability = odds / odds.sum()
    needed = bar.probability * _doubt(evidence, share, probability)
    kept &= probability >= needed.clip(max=_LIKELY)
    kept &= scores >= scores[reaching].max() - bar.gap
    return kept


def last_match(meaning: Signal) -> float:
    """Return the meaning of the last of these matches, which is what chance alone would find."""
    return max(float(meaning.min()), 0.0) if len(meaning) >= _MANY_MATCHES else 0.0


def _doubt(evidence: Evidence, share: Signal, probability: Signal) -> Signal:
    """Return how many times the least probability each entry needs, given what supports it.

    A score cannot tell, since it is relative to the best candidate, however poor that is.
    """
    signals, meaning = evidence.signals, np.nan_to_num(evidence.meaning - evidence.last_match)
    clear = [share / _CLEAR_WORDS, meaning / _CLEAR_MEANING, signals["date"] / _ON_THE_DAY]
    support = np.max([*clear, signals["speaker"] > 0], axis=0).clip(0, 1)
    doubt: Signal = _UNSUPPORTED ** (1 - _with_answers(support, evidence))
    doubt *= _ALL_UNSUPPORTED ** (1 - probability @ support)
    size, best = evidence.overlap.subject_size, probability.argmax()
    if size > _TERMS_IN_A_PART:  # the answer to one part must not push out those to the others
        return doubt / min(size / _TERMS_IN_A_PART, _MOST_PARTS) ** 2
    if share[best] >= _CLEAR_WORDS and meaning[best] >= _WINNING_MEANING:
        rivalry = np.maximum(share / share[best], meaning / meaning[best]).clip(0, 1)
        doubt *= _OUTCLASSED ** (1 - _with_answers(rivalry, evidence))
    return doubt


def _with_answers(signal: Signal, evidence: Evidence) -> Signal:
    """Pass a question's signal on to the message after it."""
    return np.maximum(signal, beside(signal * evidence.signals["only_asks"], evidence.at[-1]))


def _reaches(bar: Bar, evidence: Evidence, share: Signal) -> NDArray[np.bool_]:
    """Tell which entries resemble the query: by themselves, or by following one that does."""
    entries, at, overlap = evidence.entries, evidence.at, evidence.overlap
    signals, meaning = evidence.signals, evidence.meaning
    personal = signals["speaker"] > 0
    needed = np.where(personal, bar.personal_meaning, bar.meaning)
    linking = np.array([_LINK.search(entry.text) is not None for entry in entries]) & ~personal
    needed[linking] = np.where(share > 0, needed.clip(_LINK_MEANING), math.inf)[linking]
    reaches = (share >= bar.words) | (meaning >= needed) | ((share > 0) & (meaning >= needed - 1))
    if bar is STRICT:
        return reaches & ~overlap.is_small_talk(reaches)
    # With no vector, or no subject, as in "who is Ada?", there is less to go by.
    reaches |= np.isnan(meaning) & ((share > 0) | personal)
    reaches |= (personal & (not overlap.subject_size)) | (signals["date"] > _ON_THE_DAY)
    accounts = np.array([entry.account or "" for entry in entries])
    found = reaches.astype(float)
    for step in BESIDE:
        reaches |= (beside(found, at[step]) > 0) & (accounts == accounts[at[step]]) & personal
    answers = beside(found * signals["only_asks"], at[-1]) > 0
    return (reaches & ~overlap.is_small_talk(reaches)) | answers
