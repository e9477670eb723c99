"""Whose words a query is about: the people whom it names, and the asker if it says "I"."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import groupby, islice
from typing import NamedTuple

import regex
from sqlalchemy import event
from sqlmodel import Session, col, select

from denizen.core.search.dates import tells_when
from denizen.core.search.pool import BESIDE, Pool, neighbours
from denizen.core.search.words import STOP_WORDS, UNSPACED, terms, topic_terms
from denizen.core.store.prepared import Filter, Prepared, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Account, Entry

_LONGEST = 500
_MOST, _MOST_NAMESAKES, _MOST_READ = 20, 10, 60
_SECONDARY, _ALIKE = 0.5, 0.75
_TIMES_GREETED = 2
_GREETED = re.compile(r"\b(?:hey|hi|hello|morning|night|thanks|thank you|bye),? (?=(\w+))")
_VOWEL_OR_DOUBLE = re.compile(r"(?<=.)[aeiouy]|(.)(?=\1)")
_CAPITALIZED = regex.compile(r"\b\p{Lu}\p{L}{3,}")
_FIRST_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]{2,}")
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]"
# Words that are also English, or a name, such as "yo" and "mia", count only in a phrase.
_FIRST_PERSON = re.compile(
    r"\b(?:i|me|my|mine|myself|we|our|eu|meus?|minhas?|ich|mich|mir|mein(?:e[mnrs]?)?"
    r"|mis?(?!-)|mí|mí[oa]s?|tengo|estoy|nosotr[oa]s|nuestr[oa]s?|yo (?:no|vivo|trabajo|quiero)"
    r"|soy(?= (?!milk|sauce|bean|and|is|or)\w)|je|j(?=['’]\w)|moi|mes|nous|notre"
    r"|(?:mon|ma)(?= (?!and|the|through|morning|night)[^\W\d]{3})"
    r"|(?<!\.)io|mio|mie|miei|(?:la|della|alla) mia|nostr[oa]|ik|mij|mijn|wij|onze"
    r"|я|меня|мне|мной|мо(?:й|я|ё|е|и|ю|его|ей|их)|мы|наш[аеи]?"
    r"|나는|나의|내가|난|내|저는|저의|제가|제|우리\w*)\b|[私僕俺我]"
)
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}.-]*[\p{L}\p{M}\p{N}]")
_ACCOUNTS = select(Account.key, Account.name).where(Account.bot == given("bot"))
_CALLED = _ACCOUNTS.where(one_of(Account.called, given("terms")))
_BY_FIRST_TERM = Prepared(_CALLED.limit(given("most")))
_BY_FULL_NAME = Prepared(_CALLED.where(one_of(Account.name, given("names"))).limit(given("most")))
_BY_KEY = Prepared(_ACCOUNTS.where(one_of(Account.key, given("keys"))))
_LAST_NAME = Prepared(
    select(Entry.name)
    .where(Entry.bot == given("bot"), Entry.account == given("account"))
    .where(col(Entry.kind) + "" == "message", col(Entry.author) != "self")
    .order_by(col(Entry.id).desc())
    .limit(1)
)


class Mention(NamedTuple):
    start: int
    end: int
    account: str
    name: str
    """The account's name, or its first word, whichever the text has."""


@dataclass(frozen=True)
class Speakers:
    weights: dict[str, float]
    """By account. The first who is named is usually the subject, and counts most."""
    direct: str
    """The query as it would be put to them, since people seldom say their own name."""
    names: dict[str, float]
    """By lowered name, which also covers the namesakes who are too many to list."""

    def weight(self, account: str | None, name: str = "") -> float:
        """Return how far the query is about one person."""
        if account in self.weights or not self.names:
            return self.weights.get(account or "", 0.0)
        lowered = name.casefold()
        return self.names.get(lowered) or self.names.get(lowered.partition(" ")[0], 0.0)

    def guessed(self, pool: Pool) -> tuple[list[str], str]:
        """Find the candidates' speakers whom the query calls by another spelling or name.

        Also return the query without a nickname, which would match only the greetings.
        """
        found, text = list[str](), self.direct
        written = {word.casefold() for word in _CAPITALIZED.findall(text[:_LONGEST])} - STOP_WORDS
        people = {e.account: e.name for e in pool.entries if e.account and e.author != "self"}
        # "Sunday" is no way to spell Sandy.
        for word in sorted(word for word in written if not tells_when(word))[:_MOST]:
            if alike := [key for key, name in people.items() if _is_spelling(word, name)]:
                found += alike[:_MOST_NAMESAKES]
            elif account := _greeted_as(word, pool):
                found.append(account)
                text = _as_word(word).sub("you", text)
        unlisted = [key for key in dict.fromkeys(found) if key not in self.weights]
        return unlisted[:_MOST], text if topic_terms(text) else self.direct


def _is_spelling(word: str, name: str) -> bool:
    """Tell whether a word is nearly the first word of a name, or has the same consonants."""
    if name[:1].casefold() != word[0]:
        return False
    first = name.casefold().partition(" ")[0]
    consonants = _VOWEL_OR_DOUBLE.sub("", first)
    if len(consonants) > 2 and _VOWEL_OR_DOUBLE.sub("", word) == consonants:
        return True
    return bool(get_close_matches(first, [word], 1, _ALIKE))


def _greeted_as(word: str, pool: Pool) -> str | None:
    """Return the account that people keep greeting with a word, as in "thanks, Kate"."""
    entries, addressed = pool.entries, Counter[str | None]()
    greetings = [
        index
        for index, entry in enumerate(entries)
        if word in (text := entry.text.casefold()) and word in _GREETED.findall(text)
    ]
    if len(greetings) < _TIMES_GREETED:
        return None
    at = neighbours(pool.positions(), BESIDE[-1])
    for index in greetings:
        near = [entries[at[step][index]] for step in BESIDE if at[step][index] >= 0]
        addressed.update({one.account for one in near} - {entries[index].account})
    (account, times), (_, others), *_ = [*addressed.most_common(2), (None, 0), (None, 0)]
    return account if times >= _TIMES_GREETED and times > others else None


def find(
    session: Session,
    bot: str,
    readable: Filter,
    query: str,
    asker: Sequence[str],
    present: Sequence[str] = (),
) -> Speakers:
    """Find whom a query is about. Of many namesakes, those who are `present` are listed first."""
    named = [
        one
        for one in mentions(session, bot, query, present)
        if _is_known_as(session, bot, readable, one)
    ]
    weighed = [(one, 1.0 if one.start == named[0].start else _SECONDARY) for one in named]
    weights = {one.account: weight for one, weight in weighed}
    if says_i(query):
        weights = dict.fromkeys(asker, _SECONDARY if named else 1.0) | weights
    direct = query
    for name in sorted({one.name for one in named}, key=len, reverse=True):
        direct = _as_word(name).sub(lambda match: "your" if match[1] else "you", direct)
    names = {one.name.casefold(): weight for one, weight in weighed}
    return Speakers(weights, direct if topic_terms(direct) else query, names)


def _is_known_as(session: Session, bot: str, readable: Filter, one: Mention) -> bool:
    """Tell whether the reader may link a name to its account, which may use it only in a DM."""
    heard = _LAST_NAME.value(session, readable, bot=bot, account=one.account)
    return not heard or is_called(heard, one.name)


def is_called(name: str, written: str) -> bool:
    """Tell whether someone of this name could be meant by what a text calls them."""
    return set(terms(written)) <= set(terms(name))


def says_i(text: str) -> bool:
    return _FIRST_PERSON.search(text[:_LONGEST].lower()) is not None


def mentions(session: Session, bot: str, text: str, present: Sequence[str] = ()) -> list[Mention]:
    """Return the people whom a text names, earliest first."""
    text = text[:_LONGEST]
    lowered, found = text.casefold(), []
    for key, chosen in _likely(session, bot, text, present).items():
        full = _label(key, chosen)
        for name in [full, *_FIRST_WORD.findall(full)[:1]]:
            usable = len(name) > 1 and name.casefold() not in STOP_WORDS
            if usable and name.casefold() in lowered and (match := _as_word(name).search(text)):
                found.append(Mention(match.start(), match.end(), key, name))
                break
    # "Ada Byron" means her, and not every Ada.
    end = {one.start: one.end for one in sorted(found)}
    found = [one for one in found if one.end == end[one.start]]
    # Whoever writes one name with a capital means the word, and not the person, by "sunny".
    if any(text[one.start].isupper() for one in found if one.start):
        found = [one for one in found if not text[one.start].islower()]
    found.sort(key=lambda one: (one.start, one.account not in present, one.account))
    by_place = groupby(found, key=lambda one: one.start)
    return [one for _, namesakes in by_place for one in islice(namesakes, _MOST_NAMESAKES)][:_MOST]


def _likely(session: Session, bot: str, text: str, present: Sequence[str]) -> dict[str, str]:
    """Return the names that start with a term of the text, by account, in bounded time."""
    wanted = set(terms(text))
    rows = _BY_FIRST_TERM.all(session, bot=bot, terms=wanted, most=_MOST_READ)
    if len(rows) == _MOST_READ:  # one common name may have taken every place
        words = _WORD.findall(text)
        runs = {" ".join(words[at : at + n]) for at in range(len(words)) for n in (2, 3)}
        names = runs | {run.title() for run in runs} | {run.lower() for run in runs}
        rows = _BY_KEY.all(session, bot=bot, keys=present)
        for term in wanted - STOP_WORDS:
            one = {"bot": bot, "terms": [term], "most": _MOST}
            if namesakes := _BY_FIRST_TERM.all(session, **one):
                rows += namesakes + _BY_FULL_NAME.all(session, **one, names=names)
    return dict(rows)


def _label(key: str, name: str) -> str:
    return name or key.partition(":")[2]


@event.listens_for(Account, "before_insert")
@event.listens_for(Account, "before_update")
def _index_name(_: object, __: object, account: Account) -> None:
    account.called = next(iter(terms(_label(account.key, account.name)[:100])), "")


def _as_word(name: str) -> regex.Pattern[str]:
    pattern = rf"(?<!{_LETTER})@?{regex.escape(name)}(['’]s)?(?!{_LETTER})"
    return regex.compile(pattern, regex.V1 | regex.IGNORECASE)
