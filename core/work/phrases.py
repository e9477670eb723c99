"""Tell from wording alone whether a text wants an answer, gives none, or contradicts one.

These run for every message and reply, so they call no model. They only choose what the operator
is shown for review, and never change what the bot does.
"""

import re
import unicodedata

from denizen.core.memory.wording import Said, content_words, reverses
from denizen.core.search import asking

_OPENING = 400
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？؟।])|\n+")
_QUOTED = re.compile(r'"[^"\n]*"|“[^”\n]*”|«[^»\n]*»|`[^`\n]*`|^>.*$', re.MULTILINE)
_APOSTROPHES = str.maketrans("’‘ʼ´", "''''")


def _plain(text: str) -> str:
    """Lower the case, and drop Latin accents and apostrophes, which people often leave out."""
    letters = unicodedata.normalize("NFD", text.translate(_APOSTROPHES).casefold())
    return unicodedata.normalize("NFC", re.sub(r"(?<=[a-z])[\u0300-\u036f]+|['*_]", "", letters))


def _any_of(spaced: str, unspaced: str = "") -> re.Pattern[str]:
    """Compile patterns, one on each line. Those in `spaced` must match whole words."""
    words, rest = ([line.strip() for line in x.strip().splitlines()] for x in (spaced, unspaced))
    return re.compile("|".join([rf"(?<!\w)(?:{'|'.join(words)})(?!\w)", *rest]))


_REALLY = r"(?:(?:really|honestly|actually|currently|just|simply|still|unfortunately|quite) )?"
_KNOWLEDGE = (
    r"(?:\w+ ){0,3}(?:info|information|details|data|records?|answer|idea|clue|knowledge"
    r"|documentation|access|anything|nothing|mention|way (?:of knowing|to know))"
)
_DOES_NOT_KNOW = _any_of(
    rf"""
    (?:i|we) {_REALLY}(?:do not|dont) {_REALLY}(?:know(?! about you)|remember|recall)
    (?:i|we) {_REALLY}(?:do not|dont|didnt|did not) {_REALLY}(?:seem to )?(?:have|see) {_KNOWLEDGE}
    (?:i|we) (?:do not|dont) have (?:that|this|those|it)(?= in| on| here| to hand|\W*$)
    (?:i have|ive|ive got|i found|i see|i can find|i could find) (?:no {_KNOWLEDGE}|nothing)
    (?:i|we) {_REALLY}(?:cannot|cant|can not|couldnt|could not|didnt|did not) (?:seem to )?(?:find|locate|answer|confirm|verify|say(?! enough)|help (?:you )?(?:with|there)|tell(?! you how))
    (?:im|i am|i was) {_REALLY}(?:not able|unable) to (?:find|locate|answer|confirm|say|tell|help)
    i wasnt able to (?:find|locate|answer|confirm)|i wish i knew|i wouldnt know
    (?:im|i am) {_REALLY}(?:not (?:\w+ )?(?:sure|certain|aware|familiar)|unsure|uncertain)
    ^(?:(?:sorry|hm+|honestly)\W+)?(?:not sure|no idea|no clue|dont know)|idk|dunno|beats me
    (?:nobody|no one) (?:has |ever )?told me
    (?:docs|documentation|notes|files) (?:do|does)(?: not|nt) (?:say|cover|mention)
    (?:nothing|no (?:information|mention|record)) (?:\w+ ){{0,4}}in (?:my|the|our) (?:docs|documentation|notes|files|memory)
    (?:not|isnt) (?:something|anything) i (?:know|can answer|have)|(?:beyond|outside) (?:my knowledge|what i know)
    no lo se|no se(?= *[,.!;]|$| (?:si|que|como|cual|cuando|donde|cuanto|nada|la respuesta|decirte))|ni idea|lo desconozco
    no (?:tengo|dispongo de|encuentro|encontre|he encontrado) (?:\w+ ){{0,2}}(?:informacion|datos?|respuesta|nada|idea)|no estoy segur[oa]|no sabria
    nao sei|nao faco ideia|nao (?:tenho|encontrei) (?:\w+ ){{0,2}}(?:informac\w+|certeza|resposta|nada)
    (?:je ne|je|jne) (?:le )?(?:sais|connais) pas|je lignore|aucune idee|je nen sais rien|je ne suis pas (?:sure?|certaine?)
    je (?:nai|ne trouve|ne dispose) (?:pas|rien|aucune) (?:\w+ ){{0,2}}(?:d?informations?|reponse|trouve)
    (?:weiss ich|ich weiss) (?:\w+ ){{0,3}}nicht|keine ahnung|(?:ich bin|bin ich) (?:\w+ ){{0,2}}nicht sicher
    (?:ich habe|habe ich) (?:\w+ ){{0,3}}(?:keine (?:\w+ )?(?:informationen|infos?|angaben|antwort)|nichts gefunden)|kann ich (?:\w+ ){{0,2}}nicht (?:sagen|beantworten)
    non (?:lo )?(?:so|saprei)|non ne ho idea|non sono sicur[oa]|non ho (?:\w+ ){{0,2}}informazion[ei]
    (?:ik weet|weet ik) (?:\w+ ){{0,2}}niet|geen idee|(?:ik heb|heb ik) (?:\w+ ){{0,2}}geen informatie
    nie wiem|nie mam (?:\w+ ){{0,2}}(?:pojecia|informacji)|nie jestem pew\w+|nevim|nu stiu|nem tudom|en tieda
    (?:jag vet|vet jag) (?:\w+ )?inte|(?:jeg (?:vet|ved)|(?:vet|ved) jeg) (?:\w+ )?ikke|ingen aning
    bilmiyorum|bilgim yok|emin degilim|(?:tidak|nggak|gak) tahu|(?:toi|minh) khong (?:biet|ro)
    не знаю|не уверена?|не впевнен\w+|понятия не имею|(?:нет|немає|не маю) (?:\w+ ){{0,2}}(?:[иі]нформац\w+|данных)|не (?:могу|смог\w*) (?:найти|ответить|сказать)
    δεν (?:το )?(?:ξέρω|γνωρίζω)|לא יודעת?|لا [أا]عرف|لا [أا]علم|لا [أا]دري|لست متأكد\w*
    """,  # noqa: E501
    """
    [わ分]かりません|[わ分]からない(?!場合|とき|時|なら)|知りません|存じません|情報[はが](?:ありません|ございません)|見つかりません
    (?<![你您果])不(?:知道|太?清楚|太?[确確]定|了解)|[没沒]有(?:找到|相[关關]|[这這]方面)|[无無]法回答
    모르겠|모릅니다|몰라요|정보가 없|ไม่ทราบ|ไม่รู้|नहीं पता|पता नहीं|नहीं जानत|نمی.?دانم
    """,
)
_ONLY_HEDGES = re.compile(
    r"(?:sure|know) (?:exactly )?why\b.*\bbut\b(?!.*\b(?:ask|contact|staff|team|support)\b)"
)
_PREAMBLE = _any_of(
    r"""
    sorry|apolog\w+|thanks?|question|i(?:ve| have)? (?:searched|looked|checked|understand|see)
    lo siento|gracias|pregunta|desole|merci|danke|frage|leid|obrigad[oa]|спасибо|вопрос
    """,
    "すみません|申し訳|質問|抱歉|对不起|问题|죄송",
)
_TROUBLE = _any_of(
    r"""
    error|errors|broken|crash\w*|fail\w*|stuck|bug|(?:doesnt|does not|wont|isnt|not) (?:work|load|start|open)\w*
    (?:i|we) (?:cant|cannot)(?! wait| believe)|no funciona|nao funciona|ne (?:marche|fonctionne) pas|funktioniert nicht|не работает|ошибк\w+
    """,  # noqa: E501
    "エラー|报错|오류",
)
_CONTRADICTS = _any_of(
    r"""
    (?:thats|that is|this is|its|it is|youre|you are|(?:bot|answer|above)(?:s| is| was)|got (?:it|that|this)) (?:\w+ )?(?:wrong|incorrect|false|mistaken|outdated|out of date|inaccurate)
    (?:not|isnt|no longer) (?:\w+ )?(?:right(?! now| away)|true|correct|accurate|the case)|not quite|not exactly|(?<=, )not \d+
    ^\W*(?:no(?= *[,.!:;—-])|nope|wrong|incorrect|actually|correction)|ignore (?:the bot|that|this|the above)|disregard|hallucinat\w+|made (?:that|it|this) up
    (?:no es|nao e|nao esta) (?:correcto|correto|cierto|verdade?|asi|assim)|incorrect[oa]|incorret[oa]|errad[oa]|se equivoca|en realidad|na verdade
    cest faux|(?:nest|cest) pas (?:vrai|correct|exact|ca)|se trompe|inexact|falsch|stimmt (?:so )?nicht|nicht (?:richtig|korrekt)|^\W*(?:nein|non|nao|нет)(?=[,.!])
    sbagliat[oa]|non e (?:vero|corretto)|klopt niet|nieprawda|неверно|неправильно|это не так|ошиба\w+
    """,  # noqa: E501
    "違います|間違|正しくは|不[对對]|[错錯]了|틀렸|아닙니다",
)
_AGREES = _any_of(
    r"""
    ^\W*(?:yes|yep|yeah|yup|right|correct|exactly|indeed|confirmed|agreed|thanks|thank you|good|nice|great|also|and|plus|si|sim|oui|ja|genau|да|верно)
    (?:thats|that is|this is|bot is|is) (?:right|correct)|spot on|to add|as \w+ (?:\w+ )?said
    """  # noqa: E501
)
_ADVISES = _any_of(
    r"""
    ^\W*(?:yes|yep|yeah|yup|no|nope|sure|si|sim|oui|non|ja|nein|да|нет|try|use|go to|click|open|run|set|check|see|press|restart)
    you (?:can|could|should|need|have to|just)|(?:have|did) you tr(?:y|ied)|(?:its|it is|theyre) (?:in|under|at|on)|https?://\S+
    """  # noqa: E501
)
_NEVER_MIND = _any_of(
    r"""
    never ?mind|nvm|figured it out|found it|fixed it|solved|got it working|that worked|works now
    """
)


def wants_answer(text: str) -> bool:
    """Tell whether a message asks about something or reports a problem. Small talk does neither."""
    if not asking.subject_terms(text):
        return False
    return asking.asks(text) or _TROUBLE.search(_plain(text[:_OPENING])) is not None


def does_not_know(reply: str) -> bool:
    """Tell whether a reply opens by saying that the bot lacks the answer.

    Further on, such words are a caveat to an answer that was given.
    """
    sentences = _SENTENCE_END.split(_QUOTED.sub("", reply[:_OPENING]).strip())
    for sentence in filter(None, map(_plain, sentences)):
        if _DOES_NOT_KNOW.search(sentence):
            return not _ONLY_HEDGES.search(sentence)
        if len(asking.subject_terms(sentence)) > 2 and not _PREAMBLE.search(sentence):
            return False
    return False


def contradicts(remark: str, reply: str) -> bool:
    """Tell whether a remark calls a reply wrong, reverses it, or gives other numbers for it."""
    if _CONTRADICTS.search(_without_mentions(remark)):
        return True
    if agrees(remark) or asking.asks(remark):
        return False
    words, said = content_words(remark[:_OPENING]), Said([reply])
    if 2 * sum(word in said for word in words) < max(2, len(words) - 1):
        return False
    theirs, ours = (set(re.findall(r"\d+", _without_mentions(x))) for x in (remark, reply))
    return bool(ours and theirs - ours) or reverses(remark, reply)


def agrees(remark: str) -> bool:
    """Tell whether a remark confirms what was said, adds to it, or is only small talk."""
    text = _without_mentions(remark)
    return not asking.subject_terms(text) or _AGREES.search(text) is not None


def responds(remark: str, question: str) -> bool:
    """Tell whether a remark that follows someone's question seems to be about it."""
    if _ADVISES.search(_without_mentions(remark)):
        return True
    asked = Said(asking.subject_terms(question))
    return not asking.asks(remark) and any(term in asked for term in asking.subject_terms(remark))


def withdraws(remark: str) -> bool:
    """Tell whether someone says that they no longer need an answer."""
    return _NEVER_MIND.search(_plain(remark[:_OPENING])) is not None


def _without_mentions(text: str) -> str:
    return _plain(re.sub(r"<?@\S+", "", text[:_OPENING])).strip()
