"""Read a model's text: what may be posted, which tools it calls, and whether it chose silence."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from denizen.core.agent import quoting, reasoning, text_calls
from denizen.core.agent.prompt import MEMORY_READ
from denizen.core.agent.text_calls import Call, Schemas
from denizen.core.base.message import storable

SILENCE = "NO_REPLY"

_ONLY_SILENCE = re.compile(
    r"\A[\W_]*no\\?[_-]reply[\W_]*\Z|\A\s*[\[(<*]+(no reply|silen(t|ce))\W*\Z", re.I
)
_MARKER = re.compile(
    rf"{quoting.CODE}|(?P<marker>[\[(<*]{{0,3}}(?<![\w@/-]){SILENCE}(?![\w@/=-])[\])>*]{{0,3}}\.?)",
    re.M,
)
_LAST_LINE_MARKER = re.compile(
    r"(?<=[^:\s])\s*\n(?:-{3,}\s+)?"
    r"(?:```\nNO_REPLY\n```|NO REPLY|[`\"'_*<\[(]{0,3}(?i:no\\?_reply)[`\"'_*/>\])]{0,3}\.?)\Z"
)
_WHY_SILENT = re.compile(
    r"\A[(\[][^()\[\]]*[)\]]\Z|\bno need (?:to|for a) (?:reply|respon)"
    r"|\bno (?:reply|response|answer) (?:is )?(?:needed|necessary|required|called)(?! from you)"
    r"|(?:\bI\b[\w'’ ]{0,20}(?:stay|remain)|\b(?:stay|remain)ing) (?:silent|quiet)"
    r"|\bnot (?:addressed|directed) (?:to|at) me|n(?:'|o)t (?:need|require) a (?:reply|response)",
    re.I,
)
_WRAPPERS = "message|reply|answer|response|final|final_answer|output"
_IN_JSON = re.compile(
    rf'\{{\s*"(?:{_WRAPPERS}|text|content)"\s*:\s*(?P<text>"(?:[^"\\]|\\.)*+")\s*\}}', re.I | re.S
)
# No common format has these tags, so a reply that shows one has taken it from its prompt.
_ONLY_OURS = "reply|now|about|due|digests|recalled|summary_so_far|in_reply_to"
_TAGS = (
    f"{_WRAPPERS}|{_ONLY_OURS}|memory|block|note|passage|result|tool_response|new_messages"
    "|tools|open_files|open_incidents|earlier_calls|skills|loaded_skill|reminder"
)
# A bare tag that is never closed ends with its line, unless its body begins on the next one.
_ELEMENT = re.compile(
    rf"{quoting.CODE}|</(?P<stray>{_TAGS})>|<(?P<tag>{_TAGS})(?P<attributes>\s[^<>]{{0,400}}?)?"
    r"(?:/>|>(?:(?P<body>(?s:.*?))</(?P=tag)>|(?P<unclosed>(?(attributes)|\n)(?s:.*)|.*)))",
    re.I | re.M,
)
_FOREIGN_CHILD = re.compile(rf"\s*<(?!(?:{_TAGS}|file|skill|call|incident)\b)\w+[\s>]", re.I)
_DAY = r"\d{4}-\d\d-\d\d"
_TELLER = rf"{_DAY}, (?:from|learned|according to|by the)\b"
_ANNOTATION = re.compile(
    rf"{quoting.CODE}|(?P<ours>(?:^|(?<=^[-*] )|(?<=[.!?] ))"
    rf"(?:\[{_TELLER}[^\]\n]*\]:?|Note \({_TELLER}[^)\n]*\):"
    rf"|{re.escape(MEMORY_READ.rstrip('.'))}(?:[.:!]|$))\s*| \[{_TELLER}[^\]\n]*\](?=[.!]?$))",
    re.M,
)
_STAMP = re.compile(rf"^(?:## \w{{3}} {_DAY}.*|\[{_DAY}[^\]\n]{{0,40}}\]:?)\s+", re.M)
_TRAILING_BLOCK = re.compile(r"\n\n(?:human|emotion):\n(?! )[^`]*\Z")
_INTENSITY = r"(?:0?\.\d\d?|1\.0)(?![\d%]|\.\d)"
_UNFINISHED_TAG = re.compile(r"[<\[◁][^\s>\]]{0,40}\Z|\[\d{4}-[^\]\n]{0,90}\Z")

_SENTENCES = re.compile(r"(?<=[.!?…])\s+|(?<=[。！？])|\n+")
_ANNOUNCES = re.compile(
    r"\b(?:let me(?! know)|let['’]s|i(?:['’]ll| will)(?! remember| keep| bear)"
    r"|i(?:['’]m| am) going to|i need to|i should"
    r"|déjame|voy a|je vais|laisse[sz]?-moi|lass mich|ich werde|vou|deixa eu|fammi|сейчас|давай)\b"
    r"|^\W*(?:checking|looking|searching|saving|noting|updating)\b|让我|我来|我先|(?:確認|調べ|メモ|記録)\w*ます",
    re.I,
)
_PROMISES_MORE = re.compile(
    r"\b(?:let me(?! know)|i['’]ll|i will)\b.{0,200}"
    r"\b(?:check|look|search|find|see|first|then|before)\b"
    r"|\b(?:one|a|un|um|einen) (?:moment|sec|second|instant)o?\W*\Z|\b(?:hold|hang) on\b"
    r"|(?:[:：…]|\.\.\.)\Z|稍等|お待ち|секунд|минутк",
    re.I,
)
_LONGEST_INTERJECTION = 16


@dataclass(frozen=True)
class Output:
    text: str
    """What may be posted."""
    calls: Sequence[Call] = ()
    """The tool calls that were written in the text."""
    silent: bool = False
    """Whether the model chose to say nothing."""


@dataclass(frozen=True)
class OutputParser:
    """Parses the answers of one turn."""

    tools: Schemas = field(default_factory=dict)
    bot_name: str = ""
    """Empty for background work, whose text is not posted and keeps its dates."""
    moods: Sequence[str] = ()
    addressed: bool = True
    """If nobody asked the bot, words beside the silence marker only say why it is silent."""
    asked: str = ""
    """The message that is being answered."""
    speakers: Sequence[str] = ()
    """What the prompt calls the people in it."""

    def parse(self, raw: str) -> Output:
        text, calls = text_calls.extract(reasoning.without_reasoning(raw), self.tools)
        text = self._without_echoes(self._without_json(reasoning.without_tokens(text)))
        text = self._without_annotations(self._without_label(self._without_annotations(text)))
        text, silent = self._without_marker(self._without_mood(text))
        return Output(text, calls, silent)

    def parse_partial(self, raw: str) -> str:
        """Return what can be shown of an answer that is still arriving."""
        text = self.parse(_UNFINISHED_TAG.sub("", raw)).text
        if undecided := reasoning.OPENING.search(text) or re.search(r"(?m)^\{|\{\s*\"", text):
            text = text[: undecided.start()]
        rest, _, line = text.rpartition("\n")
        unsure = any(x.startswith(line) for x in (SILENCE, MEMORY_READ, self.bot_name.title()))
        return (rest if unsure else text).rstrip()

    def _without_json(self, text: str) -> str:
        """Unwrap an answer that came as `{"response": "…"}`, unless JSON was asked for."""
        found = _IN_JSON.fullmatch(text.strip())
        if not (found and self.bot_name) or re.search(r"json|\{", self.asked, re.I):
            return text
        try:
            return storable(json.loads(found["text"], strict=False))
        except ValueError:
            return text

    def _without_marker(self, text: str) -> tuple[str, bool]:
        """Return the text without a silence marker that stands apart, and whether it is silence."""
        if _ONLY_SILENCE.match(text):
            return "", True
        rest = text = _LAST_LINE_MARKER.sub(f"\n{SILENCE}", text)
        for found in reversed([found for found in _MARKER.finditer(text) if found["marker"]]):
            after = text[found.end() :].partition("\n")[0].strip()
            gives_reason = not found.start() and after.startswith(("-", "–", "—", ":", "("))
            if not self.addressed or gives_reason:
                return "", True
            if quoting.stands_apart(text, found.start()) and not after[:1].islower():
                rest = rest[: found.start()] + rest[found.end() :]
        if rest != text and (not (rest := rest.strip()) or _WHY_SILENT.search(rest)):
            return "", True
        return rest, False

    def _without_echoes(self, text: str) -> str:
        """Remove the prompt's elements, and unwrap one that holds the bot's own answer."""
        at = 0
        while found := _ELEMENT.search(text, at):
            start, at = found.span()
            if not _is_echo(text, found):
                continue
            author = re.search(r"from=[\"']([^\"'(]*)", found["attributes"] or "")
            names = ("you", "assistant", self.bot_name.casefold())
            ours = not author or author[1].strip().casefold() in names
            wraps = ours and re.fullmatch(_WRAPPERS, found["tag"] or "", re.I)
            kept = (found["body"] or found["unclosed"] or "").strip() if wraps else ""
            text, at = text[:start] + kept + text[at:], start
        return _TRAILING_BLOCK.sub("", text).strip()

    def _without_annotations(self, text: str) -> str:
        """Remove what the prompt puts around messages and notes: dates, tellers and `MEMORY_READ`.

        A dated line of someone's that is copied ahead of the answer goes whole. Other dates that
        start several lines are left alone, as those of a log or an agenda.
        """
        if not self.bot_name:
            return text
        text = _ANNOTATION.sub(lambda found: "" if found["ours"] else found[0], text).strip()
        if not _STAMP.match(text):
            return text
        who = "|".join(map(re.escape, self.speakers)) or "(?!)"
        copied = rf"\A(?:{_STAMP.pattern}(?:{who})(?: \([^()\n]*\))?: .*\n\s*)+"
        text = re.sub(copied, "", text, flags=re.M)
        first = _STAMP.match(text)
        return text[first.end() :] if first and not _STAMP.search(text, first.end()) else text

    def _without_label(self, text: str) -> str:
        """Remove a leading "Moss:", and the question if that is echoed before it.

        A dialogue in which the label recurs is left alone.
        """
        name = re.sub(r"\\?[-_]", "[-_ ]", re.escape(self.bot_name)) or "assistant"
        label = re.compile(
            rf"^(?:\[[\w :,-]{{1,30}}\] )?(?:\d\d:\d\d )?[*_\[]{{0,2}}(?:{name}|assistant)\]?"
            r"(?: \([^()\n]{1,60}\))?[*_]{0,2}[:：](?:\*\*|__)?\s*(?!//)",
            re.I | re.M,
        )
        line, _, below = text.partition("\n")
        if self.asked and line.partition(": ")[2].strip() == self.asked.strip() and below.strip():
            text = below.lstrip()
        first = label.match(text)
        return text[first.end() :] if first and not label.search(text, first.end()) else text

    def _without_mood(self, text: str) -> str:
        """Remove the mood's intensity, and a line that only reports the mood."""
        if not self.moods:
            return text
        mood = rf"\b(?:{'|'.join(map(re.escape, self.moods))})\b"
        copied = rf"(?im)^[*_(\[]*mood[*_]*:[*_ ]*{mood}[*_)\].]*$\n?"
        text = re.sub(copied, "", text).strip() or text
        if not re.search(_INTENSITY, text):
            return text
        named = r"(?:(?:my |current )*(?:mood|emotion|feeling)(?: intensity)?\W{1,4})?"
        report = rf"{named}{mood}\W{{1,4}}(?:intensity\W{{1,3}})?{_INTENSITY}"
        line = rf"^[*_(\[]*{report}[*_)\].]*(?:[:,] [^\n]*| [-–—] [^\n]*)?$\n?"
        prefix = rf"^[*_]*{report}[*_)]*: *| ?[(\[]{report}[^()\[\]\n]{{0,80}}[)\]]"
        number = (
            rf"({mood}),? (?:\((?:intensity\W{{1,3}})?{_INTENSITY}\)"
            rf"|(?:(?:with|at) (?:an? )?)?intensity(?: level)?(?: of|:)? {_INTENSITY})"
        )
        flags = re.I | re.M
        text = re.sub(line, "", text, flags=flags).strip() or re.sub(
            rf"\A[*_(\[]*{report}[*_)\].]*\Z", "", text, flags=flags
        )
        return re.sub(number, r"\1", re.sub(prefix, "", text, flags=flags), flags=flags).strip()


def _is_echo(text: str, element: re.Match[str]) -> bool:
    """Return whether an element is the prompt's markup, and not something that the answer shows."""
    start, end = element.span()
    if element["stray"]:
        is_last = not text[end:].strip() and text[start - 1 : start] != " "
        return is_last and f"<{element['stray']}" not in text
    if not element["tag"] or _FOREIGN_CHILD.match(element["body"] or ""):
        return False
    opened = text.index(">", start) + 1
    if quoting.is_subject(text, opened) or quoting.is_subject(text, end):
        return False
    if element["unclosed"] is not None and not element["attributes"]:
        return quoting.stands_apart(text, start) and not re.match(r" [a-z]", element["unclosed"])
    ends_line = not text[end:].partition("\n")[0].strip()
    only_ours = element["body"] and re.fullmatch(_ONLY_OURS, element["tag"])
    return quoting.stands_apart(text, start) or bool(only_ours and ends_line)


def is_preamble(text: str) -> bool:
    """Return whether words beside a tool call only announce it, as "Let me check." does."""
    sentences = [sentence for sentence in _SENTENCES.split(text) if sentence.strip()]
    if not sentences or _PROMISES_MORE.search(sentences[-1]):
        return True
    others = [sentence for sentence in sentences if not _ANNOUNCES.search(sentence)]
    return len(others) < len(sentences) and len("".join(others)) <= _LONGEST_INTERJECTION


def without_reasoning(text: str) -> str:
    """Return an answer that is not for posting, such as JSON, without thoughts or tokens."""
    return reasoning.without_tokens(reasoning.without_reasoning(text))
