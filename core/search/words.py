"""Turn text in any script into the terms that are indexed and compared."""

import re
import unicodedata

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_RUN = regex.compile(rf"([{UNSPACED}]+)|[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+", regex.V1)
_ASCII_RUN = re.compile("[a-z0-9]+")
_HAN = regex.compile(r"\p{Han}")
_HIRAGANA = regex.compile(r"\p{Hiragana}+")
_LATIN_ACCENT = regex.compile(r"(?<=\p{Latin})\p{M}+")

NEGATIONS = frozenset(
    ["no", "not", "never", "t", "without", "nao", "nunca", "nicht", "kein", "keine", "nie", "ない"]
)
# Words that say nothing of a topic: English, then those of Portuguese and German that are not
# also English words. Leaving them out of a query makes it many times faster.
_STOP_LIST = """
    a about after again all also am an and any are aren as at be because been before being both
    but by can could couldn d did didn do does doesn doing don during each for from had has hasn
    have haven having he her here hers herself him himself his how i if in into is isn it its
    itself just ll m me might mine more most must my myself no nor not now of on once only or other
    our ours own re s same she should so some such t than that the their theirs them themselves
    then there these they this those through to too until us ve very was wasn we were weren what
    when where which while who whom whose why will with would wouldn you your yours yourself
    ao aos com como da das de e ela ele em essa esse esta este eu foi meu minha na nao nas o onde
    os para por qual quando que quem se seu sua um uma voce
    aber auch auf aus bei dem der des du ein eine einem einen einer er es habe haben ich ihr im ist
    mein meine meinem meinen meiner mich mir mit nach nicht oder sich sie sind und von wann warum
    welche wer wie wir wo zu zum zur
"""
STOP_WORDS = frozenset(_STOP_LIST.split())


def terms(text: str) -> list[str]:
    """Split text into lower-case words without accents.

    Scripts with no spaces give overlapping pairs of characters.
    """
    text = text.casefold()
    if text.isascii():
        return _ASCII_RUN.findall(text)
    plain = _LATIN_ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    found = []
    for match in _RUN.finditer(unicodedata.normalize("NFC", plain)):
        run = match[0]
        if match[1] is None or len(run) == 1:
            found.append(run)
        else:
            found += [run[index : index + 2] for index in range(len(run) - 1)]
            found += _HAN.findall(run)  # one character is often a whole word
    return found


def topic_terms(text: str) -> list[str]:
    """Return the terms that carry meaning, in order."""
    return [term for term in terms(text) if term not in STOP_WORDS]


def query_terms(text: str) -> list[str]:
    every = list(dict.fromkeys(terms(text)))
    topical = [term for term in every if term not in STOP_WORDS]
    # Pairs of hiragana are mostly grammar.
    return [term for term in topical if not _HIRAGANA.fullmatch(term)] or topical or every


def share_found(text: str, within: str) -> float:
    """Return the share of one text's topic terms that another text has too."""
    wanted = set(topic_terms(text))
    return len(wanted & set(terms(within))) / len(wanted) if wanted else 0.0
