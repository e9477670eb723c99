"""Tell from a message's words whether it is small talk, asks something, or points back."""

import re
from functools import lru_cache

import regex

from denizen.core.search.words import STOP_WORDS, terms

# These are searched for like any other word. A message that has nothing else is small talk.
_SMALL_TALK_LIST = """
    ok okay k kk yes yeah yep yup ya nah nope sure right alright fine cool nice great good awesome
    amazing perfect lovely wonderful excellent neat sweet wow whoa oh ah aw hm hmm um uh oops ugh
    yay lol lmao rofl omg xd brb gtg ttyl np ty thx gm gn thanks thank cheers please welcome sorry
    hi hey hello hiya howdy yo sup bye goodbye goodnight morning afternoon evening night day today
    tonight tomorrow weekend later soon see take care talk back everyone everybody anyone anybody
    anything something afterward afterwards
    guys folks friend friends mate buddy dude man y got get gotcha understood noted agreed agree
    true exactly indeed totally definitely absolutely really well sounds makes sense fair enough
    point funny interesting love like glad happy hear hope lot much many appreciate appreciated
    helpful helps worries problem mind never going go goes gotta things up new around one way
    congrats congratulations luck done let know think guess maybe anyway thing bad pretty im thats
    hola buenos buenas dias tardes noches gracias muchas vale si claro bien muy bueno genial adios
    hasta luego manana tal estas nada perfecto todos todo y el la los las lo un una al del en con
    mi tu su donde cual cuando quien
    ola oi bom boa dia tarde noite obrigado obrigada valeu sim tudo bem muito legal beleza tchau ate
    salut bonjour bonsoir bonne nuit journee merci beaucoup oui non accord ca va tres super revoir
    bientot mdr comment allez vous tous le les une et est je j l c il elle pas qui quoi ou pour dans
    hallo moin guten gute morgen tag abend nacht danke vielen dank bitte ja nein gut sehr klar alles
    genau geht gehts dir tschuss bis spater schon das die den zusammen
    ciao buongiorno buonasera buonanotte grazie mille prego bene come stai tutti di che
    hoi goedemorgen bedankt dankje hoe gaat het je goed czesc dzien dobry dzieki dziekuje tak
    dobrze hej tack merhaba selam tesekkurler tamam nasılsın halo terima kasih
    привет здравствуйте доброе добрый утро день вечер спокойной ночи спасибо большое пожалуйста да
    нет ок окей хорошо ладно понятно ясно круто отлично пока как дела всем ага и в на не что это у с
    привіт дякую добре مرحبا شكرا نعم تمام صباح الخير नमस्ते धन्यवाद शुक्रिया हाँ ठीक है
    了解です 了解しました お疲れ様です お疲れさまでした お元気ですか
    元気 大丈夫です お願いします 笑 草
    你好吗 您好 大家好 谢谢你 謝謝 好的 早上好 晚上好 早安 晚安 再见 哈哈 嗯嗯 是的 对 收到 明白了
    안녕하세요 감사합니다 고마워요 네 응 알겠습니다 좋아요 สวัสดีครับ สวัสดีค่ะ ขอบคุณครับ ขอบคุณค่ะ
"""
_REPEATED = re.compile(r"(\D)\1+")
_SMALL_TALK = frozenset(terms(_SMALL_TALK_LIST))
_DRAWN_OUT = frozenset(_REPEATED.sub(r"\1", term) for term in _SMALL_TALK)
_NOISE = regex.compile(r"a?(?:[hj][aei]){2,}h?|а?(?:ха){2,}х?|k+|w+|\d|[\p{Hiragana}ーᄀ-ᇿ]+")
_EMOJI_CODE = re.compile(r":[a-z_+][a-z0-9_+-]{1,40}:")
_LONGEST = 2000
_ASKS = re.compile(
    r"[?？؟¿]|[吗呢]|(?:^|[.!:;,\n] ?|@\S{1,80} )\W{0,5}(?:please |now |and |so |just )?"
    r"(?:what|whats|who|whose|where|when|which|why|how(?! (?:nice|cool|funny|lovely))"
    r"|(?:do|does|did|is|are|was|were|can|could|has|have|should) (?:i|we|you|s?he|they|there)"
    r"|any(?:one|body)|tell|give|show|list|remind|summari[sz]e|recap|explain|describe|find|write"
    r"|draft|send|provide|prepare|confirm|compare|recommend|suggest|help|state"
    r"|i (?:need|want|wonder|forg[eo]t)"
    r"|dime|cuéntame|recuérdame|diga|dis-moi|rappelle|sag|erzähl|расскажи|скажи|напомни)\b"
    r"|\b(?:(?:tell|remind|give|show) (?:me|us)|remember)\b|教えて|告诉我"
)
PRONOUN = re.compile(
    r"\b(?:(?P<owning>his|their|theirs|hers|sus?|dele|dela|leurs?|sein(?:e[mnrs]?)?|его|её|их)"
    r"|he|she|they|him|her|them|él|ella|ellos|ele|ela|il|elle|ils|er|sie|lui|lei|он|она|они)\b"
    r"|彼女|彼|她|他",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"\b(?:it|its|that|those|there|then|one|else|after(?:wards?)?|next|too|instead|again"
    r"|eso|esto|isso|ça|cela|dort|это|там)\b|それ|那"
    r"|^\W*(?:and|(?:what|how) about)\b"
)
_POINTED = re.compile(r"\b(?:who|when|where|which)(?:['’]s| is| was| are)\b|\bis there an?\b", re.I)
_YOU = frozenset(["you", "your", "u", "voce", "du", "ihr"])


def subject_terms(text: str) -> list[str]:
    """Return the distinct terms that say what a message is about. Small talk has none."""
    found = dict.fromkeys(terms(_EMOJI_CODE.sub(" ", _ends(text))))
    topics = [term for term in found if term not in STOP_WORDS]
    subject = [term for term in topics if not _is_small_talk(term)]
    # In "when is the talk?", a word of small talk is the subject.
    return subject or (topics if _POINTED.search(text[:100]) and not says_you(text) else [])


def asks(text: str) -> bool:
    """Tell whether a message is a question or a request."""
    return _ASKS.search(_ends(text).casefold()) is not None


def points_back(text: str) -> bool:
    """Tell whether a message has a word, such as "that", for something said before it."""
    return _POINTS_BACK.search(text[:_LONGEST].casefold()) is not None


def says_you(text: str) -> bool:
    return not _YOU.isdisjoint(terms(text[:_LONGEST]))


def is_pleasantry(text: str) -> bool:
    """Tell "how are you?" from "and why?", neither of which has a subject of its own."""
    return any(term in _YOU or _is_small_talk(term) for term in terms(text[:_LONGEST]))


def _ends(text: str) -> str:
    """Leave out the middle of a long text, since its question is at the start or the end."""
    return text if len(text) <= 2 * _LONGEST else f"{text[:_LONGEST]}\n{text[-_LONGEST:]}"


@lru_cache(maxsize=20_000)
def _is_small_talk(term: str) -> bool:
    if term in _SMALL_TALK or _NOISE.fullmatch(term):
        return True
    return bool(re.search(r"(\D)\1\1", term)) and _REPEATED.sub(r"\1", term) in _DRAWN_OUT
