"""Compare the words of what the bot wrote with the words of what people said.

A note's sources are recorded, never found by this. It checks a note against the messages that it
cites, and finds the quotations in a reply, which cites nothing. It needs no stemmer, so it works
alike in every language that `search.words` can split.
"""

import re
from collections.abc import Iterable
from itertools import pairwise, takewhile

import regex

from denizen.core.search.speakers import says_i
from denizen.core.search.words import NEGATIONS, UNSPACED, terms, topic_terms

_CALENDAR = """january february march april may june july august september october november
    december monday tuesday wednesday thursday friday saturday sunday"""
# A note gives the real date for "tomorrow", so its dates need not have been said.
_DATE = re.compile(
    rf"\b(?:\d{{4}}-\d\d-\d\d|(?:19|20)\d\d|{'|'.join(_CALENDAR.split())})\b", re.IGNORECASE
)
_NAME_OR_NUMBER = regex.compile(r"(?<=[\w,] )\p{Lu}\w{2,}|\w*\d\w*")
_UNSPACED = regex.compile(rf"[{UNSPACED}]")
_SENTENCE = re.compile(r"(?:[^.!?。！？؟\n]|[.!?](?=\w))+[.!?。！？؟]*")
_CLAUSE_END = re.compile(
    r"[,;—，、]"
    r"|\s(?:and|but|so|because|y|pero|porque|et|mais|donc|e|mas|und|aber|weil|и|но|а)\s"
)
_DENIALS = NEGATIONS | frozenset(
    terms("ne pas jamais aucun aucune sans sin ni tampoco ningún non niet geen не нет ни никогда")
    + terms("dont doesnt didnt cant cannot isnt arent wasnt wont havent hasnt nobody")
)
_PORTUGUESE = re.compile(r"\b(?:eu|não|meu|minha|moro|estou|você|trabalho|tenho|uma)\b", re.I)
_WONDERS = re.compile(
    r"\W*(?:wh\w+|how|if|suppose|assuming|(?:do|does|did|is|are|am|was|were|can|could|should|would"
    r"|will|have|has|may)(?:n['’]?t)?|si|est-ce|wenn|если)\b",
    re.IGNORECASE,
)
_ASKS_TO_KEEP = re.compile(
    r"\b(?:can|could|will|would) you (?:please )?(?:remember|note) that ", re.I
)
_JOINED_DENIAL = re.compile(r"[不没沒]|\b[nN]['’]\w\w")
_LONG_WORD = 10


def content_words(text: str) -> list[str]:
    """Return the words that carry a text's meaning. Very short ones are grammar in any language."""
    words = topic_terms(_DATE.sub(" ", text))
    return [word for word in words if len(word) > 2 or _has_digit(word) or _UNSPACED.match(word)]


class Said:
    """The words of some texts, in which a word is found whatever its ending."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._by_start: dict[str, set[str]] = {}
        for text in texts:
            for word in terms(text):
                self._by_start.setdefault(word[:3], set()).add(word)

    def __contains__(self, word: str) -> bool:
        return any(_is_same_word(word, heard) for heard in self._by_start.get(word[:3], ()))

    def lacks(self, text: str) -> list[str]:
        """Return the content words of a text that were not said."""
        return [word for word in content_words(text) if word not in self]

    def supports(self, note: str, names: Iterable[str] = ()) -> bool:
        """Tell whether half of a note's words were said, and every name and number in it.

        `names` are those of the people concerned, who seldom say their own.
        """
        known = Said(names)
        claimed = known.lacks(note)
        missing = [word for word in claimed if word not in self]
        return (
            bool(claimed) and 2 * len(missing) <= len(claimed) and _exact(note).isdisjoint(missing)
        )

    def has_names_of(self, text: str) -> bool:
        """Tell whether every name and number in a text was said. Those are what a model invents."""
        return _exact(text).isdisjoint(self.lacks(text))


def dates_in(text: str) -> set[str]:
    return {date.lower() for date in _DATE.findall(text)}


def statements(text: str) -> str:
    """Return a text without its questions, which tell nothing."""
    sentences = (sentence.strip() for sentence in _SENTENCE.findall(text))
    told = (_told_in(one) if re.search("[?？؟][.!]{0,9}$", one) else one for one in sentences)
    return " ".join(filter(None, told))


def _told_in(question: str) -> str:
    """Return what a question tells on the way, as "I run Debian, why does it crash?" does."""
    if kept := _ASKS_TO_KEEP.search(question):
        return f"{question[kept.end() :].rstrip('?!.')}."
    before, mark, _ = question.partition("¿")
    parts = takewhile(lambda part: not _WONDERS.match(part), re.split("[,;，、] ?", question)[:-1])
    # Only of themselves: "Bob was fired, right?" is a guess.
    told = before.rstrip(", ") if mark else ", ".join(filter(says_i, parts))
    return f"{told}." if told else ""


def clauses(text: str) -> list[str]:
    return [part for one in _SENTENCE.findall(text) for part in _CLAUSE_END.split(one)]


def denies(text: str) -> bool:
    return not _DENIALS.isdisjoint(terms(text)) or _JOINED_DENIAL.search(text) is not None


def reverses(note: str, said: str) -> bool:
    """Tell whether a note affirms what was denied, or denies what was affirmed."""
    if _PORTUGUESE.search(said):  # where "no" means "in the"
        note, said = (re.sub(r"\b[Nn]o\b", "", text) for text in (note, said))
    claimed = [word for word in content_words(note) if word not in _DENIALS]
    shared = [(sum(word in Said([clause]) for word in claimed), clause) for clause in clauses(said)]
    most = max((count for count, _ in shared), default=0)
    if denies(note):
        return not any(count and denies(clause) for count, clause in shared)
    return most > 0 and all(denies(clause) for count, clause in shared if count == most)


class Reply:
    """A text that the bot wrote to someone. Only the words that they did not use are evidence."""

    def __init__(self, text: str, said: str, speaker: str) -> None:
        self._text, self._words = text, _singular(text)
        self._borrowed = set(self._words) - set(_singular(f"{said} {speaker}"))

    def quotes(self, other: str, name: str = "") -> bool:
        """Tell whether it names the other text's author, or repeats something telling from it."""
        theirs = _singular(other)
        shared = self._borrowed.intersection(theirs)
        if self._names(name) or not shared:
            return self._names(name)
        telling = {word for word in theirs if len(word) >= _LONG_WORD}
        exact = _singular(" ".join(_NAME_OR_NUMBER.findall(other)))
        telling.update(word for word in exact if len(word) > 2)
        phrases = set(pairwise(theirs)) & set(pairwise(self._words))
        return (
            not shared.isdisjoint(telling)
            or any(shared.issuperset(phrase) for phrase in phrases)
            or 3 * len(shared) >= 2 * len(set(self._words))
        )

    def _names(self, name: str) -> bool:
        """Tell whether it has the first word of a name, as spelled there or with a capital."""
        first = next(iter(re.findall(r"\w+", name)), "")
        if not first or not self._borrowed.issuperset(_singular(first) or [""]):
            return False
        return first in self._text or first.capitalize() in self._text


def _exact(text: str) -> set[str]:
    return set(terms(" ".join(_NAME_OR_NUMBER.findall(text))))


def _singular(text: str) -> list[str]:
    words = topic_terms(_DATE.sub(" ", text))
    return [word.removesuffix("s") if len(word) > 3 else word for word in words]


def _is_same_word(one: str, other: str) -> bool:
    if one == other or _has_digit(one) or _has_digit(other):
        return one == other
    stem = max(3, min(5, len(one) - 2, len(other) - 2))
    return one[:stem] == other[:stem]


def _has_digit(word: str) -> bool:
    return any(character.isdigit() for character in word)
