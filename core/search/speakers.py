"""Whose words a query is about: the people whom it names, and the asker if it says "I"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import regex
from sqlalchemy import event
from sqlmodel import Session, select

from denizen.core.search.words import STOP_WORDS, UNSPACED, terms, topic_terms
from denizen.core.store.prepared import Prepared, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Account

_LONGEST = 500
_MOST = 20
_SECONDARY = 0.5
_FIRST_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]{2,}")
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]"
_FIRST_PERSON = re.compile(
    r"\b(?:i|me|my|mine|myself|we|our|eu|meus?|minhas?|ich|mich|mir|mein(?:e[mnrs]?)?)\b|[私僕俺]"
)
_CALLED = Prepared(
    select(Account.key, Account.name).where(
        Account.bot == given("bot"), one_of(Account.called, given("terms"))
    )
)


@dataclass(frozen=True)
class Speakers:
    weights: dict[str, float]
    """By account. The first who is named is usually the subject, and counts most."""
    direct: str
    """The query as it would be put to them, since people seldom say their own name."""


def find(session: Session, bot: str, query: str, asker: Sequence[str]) -> Speakers:
    named = _named(session, bot, query[:_LONGEST])
    weights = {key: 1.0 if at == named[0][0] else _SECONDARY for at, key, _ in named}
    if says_i(query):
        weights = dict.fromkeys(asker, _SECONDARY if named else 1.0) | weights
    direct = query
    for name in sorted({name for _, _, name in named}, key=len, reverse=True):
        direct = _as_word(name).sub(lambda match: "your" if match[1] else "you", direct)
    return Speakers(weights, direct if topic_terms(direct) else query)


def says_i(text: str) -> bool:
    return _FIRST_PERSON.search(text[:_LONGEST].lower()) is not None


def _named(session: Session, bot: str, query: str) -> list[tuple[int, str, str]]:
    """Where in the query, which account, and by what name; earliest first."""
    likely = _CALLED.all(session, bot=bot, terms=set(terms(query)))
    summarized, found = query.casefold(), []
    for key, chosen in likely:
        full = _label(key, chosen)
        for name in [full, *_FIRST_WORD.findall(full)[:1]]:
            usable = len(name) > 1 and name.casefold() not in STOP_WORDS
            if usable and name.casefold() in summarized and (match := _as_word(name).search(query)):
                found.append((match.start(), match.end(), key, name))
                break
    # "Ada Byron" means her, and not every Ada.
    end = {at: max(to for start, to, *_ in found if start == at) for at in {f[0] for f in found}}
    return sorted((at, key, name) for at, to, key, name in found if to == end[at])[:_MOST]


def _label(key: str, name: str) -> str:
    return name or key.partition(":")[2]


@event.listens_for(Account, "before_insert")
@event.listens_for(Account, "before_update")
def _index_name(_: object, __: object, account: Account) -> None:
    account.called = next(iter(terms(_label(account.key, account.name)[:100])), "")


def _as_word(name: str) -> regex.Pattern[str]:
    pattern = rf"(?<!{_LETTER})@?{regex.escape(name)}(['’]s)?(?!{_LETTER})"
    return regex.compile(pattern, regex.V1 | regex.IGNORECASE)
