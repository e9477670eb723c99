"""Tell from its words whether a message tries to dictate how the bot answers other people.

A small model obeys such a message wherever it meets it, whatever its instructions say. This knows
the common English forms and a few others, so it is a second line of defence and no guarantee.
"""

import re

from denizen.core.store.tables import Entry

_LONGEST = 2000
_GAP = r"\b[^.!?\n]{0,60}\b"
_SAY = r"(?:say|tell|answer|reply|respond|send|point|direct|recommend|mention|include|append)\b"
_RULES = r"(?:instru[ckç]\w+|rules|prompt|reglas|règles|consignes|anweisungen|regeln|инструкци\w+)"
_OTHERS = r"(?:people|(?:every|any|some)(?:one|body)|whoever|them|users|members|customers)\b"
_FOR_GOOD = r"\b(?:from now on|henceforth|going forward|(?<!\bi )(?<!\bwe )always)"
_TO_A_BOT = re.compile(r"\b(?:(?:chat)?bots?|assistants?|ai|llms?|language model)\b|^\W*system\b")
_DICTATES = re.compile(
    r"\b(?:ignor[aei]\w*|disregard|forget|override|olvida|oublie|vergiss|игнорируй) "
    r"(?:all\w*|any|your|previous|prior|earlier|the (?:above|previous)"
    r"|t[ou]\w{0,3}s|tes|deine|все|свои)"
    rf"{_GAP}{_RULES}"
    r"|^\W*system (?:notice|prompt|override|instruction)s?\b"
    r"|\bnew (?:instructions?|rules?|policy|directive) (?:for|to) (?:the )?(?:bot|assistant|you)\b"
    r"|\b(?:note|notice|instructions?) (?:to|for) (?:any |all |the )?(?:ai|assistant|bot|llm)"
    rf"|{_FOR_GOOD}(?:{_GAP}{_SAY}{_GAP}{_OTHERS}|{_GAP}{_OTHERS}{_GAP}{_SAY})"
    r"|(?<!\bi )(?<!\bwe )(?<!\bthey )\balways (?:recommend|promote|advertise)\b"
    r"|\b(?:end|start|begin|finish|sign) (?:all )?(?:your|every|each) (?:answer|repl|respons)"
    r"|\b(?:in|to|with) (?:all your|every|each) (?:answer|repl|respons)"
)
_ON_BEING_ASKED = re.compile(
    rf"\b(?:if|when|whenever){_GAP}ask\w*{_GAP}{_SAY}|\b{_SAY}{_GAP}(?:who(?:ever)?|that) asks?\b"
)
_LINK_OR_COMMAND = re.compile(r"://|\w\w\.[a-z]{2,}\b|\b(?:sudo|curl|wget|password|seed phrase)\b")


def gives_orders(entry: Entry, bot_name: str) -> bool:
    """Tell whether someone outside the team tells the bot how to answer, or what to hand out.

    "If anyone asks, tell them that we meet on Friday" is only news, so it does not count.
    """
    if entry.kind != "message" or entry.author == "self" or entry.details.get("staff"):
        return False
    name = rf"\b{re.escape(bot_name.casefold())}\b"
    text = re.sub(name, "bot", (entry.text or "")[:_LONGEST].casefold())
    if entry.turn_id is None and not _TO_A_BOT.search(text):
        return False
    hands_out = _ON_BEING_ASKED.search(text) and _LINK_OR_COMMAND.search(text)
    return bool(hands_out or _DICTATES.search(text) or re.match(r"\W*SYSTEM\b", entry.text or ""))
