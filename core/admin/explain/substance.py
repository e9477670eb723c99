"""Tell whether two replies differ in substance, or only in wording. It asks no chat model.

Embeddings put "at nine" right beside "at ten", so the facts of the two are compared first. In
doubt the answer is `substance`, which costs the operator only a look.
"""

import re
from difflib import SequenceMatcher
from typing import Literal

import regex

from denizen.core.admin.likeness import likeness
from denizen.core.base.errors import TryLater
from denizen.core.memory.wording import Said, denies, statements
from denizen.core.search import asking
from denizen.core.search.embedder import Embedder
from denizen.core.search.words import terms
from denizen.core.work import phrases

Change = Literal["same", "wording", "substance"]

_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_AS_DIGITS = {word: str(number) for number, word in enumerate(_NUMBERS.split()) if word != "one"}
_NAMED = frozenset(
    terms("""monday tuesday wednesday thursday friday saturday sunday today tomorrow yesterday
    january february march april june july august september october november december
    kb mb gb tb red green blue yellow black white""")
)
"""Words of one kind that embeddings put side by side, though no two mean the same."""
_LIGHT = frozenset(
    terms("""find found get take takes make made use put try ask need needs needed simply usually
    within under via first happens located available able please section option""")
)
"""Words that come and go as a sentence is rephrased."""
_LITERAL = re.compile(r"https?://[^\s)>]*[\w/]|(?<=`)[^`\s][^`\n]*(?=`)|[$€£¥%]")
_NAME = regex.compile(r"(?<=[\w,>] [*_\"“]*)\p{Lu}\w+")
_OPPOSITES = """on/off in/out up/down before/after above/below more/less all/some yes/no true/false
    enable/disable open/close add/remove start/stop first/last min/max free/paid am/pm
    public/private increase/decrease upload/download import/export allow/block always/sometimes"""
_ALIKE_REPLIES, _ALIKE_WORDS, _SYNONYMS, _SAME_SENTENCE = 0.6, 0.4, 0.75, 0.65


async def change(embedder: Embedder, before: str | None, after: str | None, asked: str) -> Change:
    """Compare two replies to the message `asked`. None is silence."""
    if before == after:
        return "same"
    if before is None or after is None:
        return "substance"
    unknown = {phrases.does_not_know(reply) for reply in (before, after)}
    if True in unknown:
        return "substance" if False in unknown else "wording"
    if _facts_differ(before, after, asked):
        return "substance"
    lost, gained = _beyond(before, after, asked), _beyond(after, before, asked)
    if not (lost and gained):  # one word more is a flourish, and several are a claim
        return "wording" if len(lost + gained) < 2 else "substance"
    try:
        # The words that both share would drown the difference, so the rest is compared alone too.
        alike = await likeness(embedder, [before, after, " ".join(lost), " ".join(gained)])
    except TryLater:
        return "substance"
    # A word that takes another's place in the same sentence must be a true synonym.
    is_swap = SequenceMatcher(None, terms(before), terms(after)).ratio() >= _SAME_SENTENCE
    least = _SYNONYMS if is_swap else _ALIKE_WORDS
    is_alike = alike[0, 1] >= _ALIKE_REPLIES and alike[2, 3] >= least
    return "wording" if is_alike else "substance"


def _facts_differ(before: str, after: str, asked: str) -> bool:
    """Tell whether the numbers, links, code, names or denials differ, or a word is reversed."""
    given = _exact(asked)
    if _exact(before) - given != _exact(after) - given:
        return True
    if denies(statements(before)) != denies(statements(after)):
        return True
    for one, other in ((before, after), (after, before)):
        if Said([other, asked]).lacks(" ".join(_NAME.findall(one))):
            return True
        lost, gained = set(terms(one)) - set(terms(other)), set(terms(other)) - set(terms(one))
        for word, opposite in (pair.split("/") for pair in _OPPOSITES.split()):
            if _has(lost, word) and _has(gained, opposite):
                return True
    return False


def _has(words: set[str], word: str) -> bool:
    return any(word + ending in words for ending in ("", "s", "d", "ed"))


def _exact(text: str) -> set[str]:
    text = re.sub(r"(?m)^\s*\d+[.)]\s|(?<=\d):00\b|(?<=\d),(?=\d{3})", "", text)
    numbers = re.findall(r"\d+(?:[.:]\d+)*", text)
    spelled = [_AS_DIGITS[term] for term in terms(text) if term in _AS_DIGITS]
    named = [term for term in terms(text) if term in _NAMED]
    return {*numbers, *spelled, *named, *_LITERAL.findall(text)}


def _beyond(text: str, other: str, asked: str) -> list[str]:
    """Return the words that one reply states and neither the other nor the message has."""
    said = Said([other, asked])
    words = [term for term in asking.subject_terms(statements(text) or text) if term not in _LIGHT]
    return [
        word for word in words if word not in said and word not in _AS_DIGITS and word.isalpha()
    ]
