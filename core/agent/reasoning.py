"""Remove a model's reasoning, and its chat template's tokens, where the server left them in."""

import re

from denizen.core.agent import quoting

_NAME = r"(?:\w+[:_|])?(?:think|thinking|thoughts?|reasoning|reflection|scratchpad)(?:[:_]\w+)?"
_NEXT_MESSAGE = r"<\|(?:end|eom|end_message)\|>|(?=<\|(?:start|channel|content_text)\|>)"
_DELIMITERS = [
    (rf"<(?P<name>{_NAME})(?:\s[^<>]{{0,80}})?>", rf"</{_NAME}\s*>"),  # DeepSeek, Qwen, GLM, Seed…
    (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    (r"◁think▷", r"◁/think▷"),  # Kimi VL
    (r"<\|open\|>think<\|sep\|>", r"<\|close\|>think<\|sep\|>"),  # Kimi K3
    (r"<\|channel>(?:thought)?", r"<channel\|>"),  # Gemma 4
    (r"<unused94>", r"<unused95>"),  # MedGemma
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"\[unused16\]", r"\[unused17\]"),  # Pangu
    (  # Cohere, OpenThinker, PLaMo, Solar
        r"<\|(?:\w+:)?(?:(?:start|begin)_(?:of_)?th(?:ink|ought)\w*|think[:_]start)(?::\w+)?\|>",
        r"<\|(?:\w+:)?(?:end_(?:of_)?th(?:ink|ought)\w*|think[:_]end)(?::\w+)?\|>",
    ),
]
_CHANNEL = (  # gpt-oss, Muse, Inkling, Solar: a thought is a message of its own
    r"(?:<\|start\|>assistant ?|<\|message_model\|>)?"
    r"(?:<\|channel\|>\s*analysis(?! to=)|to=self<\|message\|>|<\|(?:content_thinking|think)\|>)"
)
_PAIRS = [
    (re.compile(opening, re.I), re.compile(rf"(?<!`)(?:{closing})", re.I))
    for opening, closing in [*_DELIMITERS, (_CHANNEL, _NEXT_MESSAGE)]
]
OPENING = re.compile("|".join(opening.pattern for opening, _ in _PAIRS), re.I)
_CLOSING = "|".join(closing for _, closing in _DELIMITERS)
_FINAL = (
    r"(?:<\|start\|>assistant ?)?(?:<\|channel\|>\s*final\s*|to=user)<\|message\|>"
    r"|assistantfinal|\[BEGIN FINAL RESPONSE\]"
)
_DELIMITER = re.compile(
    rf"{quoting.CODE}|(?P<opening>{OPENING.pattern})|(?P<closing>{_CLOSING}|{_FINAL})",
    re.I | re.M,
)
_IN_WORDS = re.compile(  # Granite 3
    r"\A\s*Here(?: is|'s) my thought process:.*?Here(?: is|'s) (?:my|the) response:", re.S
)
_TOKEN = re.compile(
    rf"{quoting.CODE}"
    r"|(?P<end><\|(?:im_end|im_start|eot|eot_id|return|endoftext|end_of_msg|END_OF_TURN_TOKEN)\|>"
    r"|<end_of_turn>|<eos>|<turn\|>|<｜end▁of▁sentence｜>|\[END FINAL RESPONSE\])(?:assistant\n)?"
    r"|(?P<frame><\|(?:open|close)\|>\w+[^<>]{0,40}<\|sep\|>|<\|(?:start|begin)\|>assistant"
    r"|<start_of_turn>model|<\|start_header_id\|>assistant|<\|channel\|>\w+|<\|[\w:]{2,40}\|>)",
    re.M,
)
# Chinese and Japanese put no space around a token that they mention in mid-sentence.
_UNSPACED_WORDS = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]{2}")


def without_reasoning(text: str) -> str:
    """Remove each thought: also one that never closes, or whose opening was in the template."""
    text = _IN_WORDS.sub("", text)
    at, mentioned = 0, False
    while tag := _DELIMITER.search(text, at):
        at = tag.end()
        if tag["opening"]:
            end = _end_of_thought(text, tag)
            if mentioned := end is None:
                continue
            text, at = text[: tag.start()] + text[end:], tag.start()
        elif tag["closing"]:
            if not mentioned and _is_used(text, tag):
                text, at = text[at:], 0
            mentioned = False
    return text.strip()


def without_tokens(text: str) -> str:
    """Remove a chat template's tokens, and all that follows one that ends the turn."""
    at = 0
    while token := _TOKEN.search(text, at):
        at = token.end()
        if (token["end"] or token["frame"]) and _is_used(text, token):
            before = text[: token.start()]
            if token["end"] and before.strip():
                return before.strip()
            text, at = before + text[at:], token.start()
    return text.strip()


def _end_of_thought(text: str, tag: re.Match[str]) -> int | None:
    """Return where the thought that a tag opens ends, or None if the tag is only mentioned."""
    if not quoting.stands_apart(text, tag.start()):
        return None
    closing = next(closing for opening, closing in _PAIRS if opening.fullmatch(tag[0]))
    if tag["name"] and f"</{tag['name']}>" in text:  # so that a nested thought does not end it
        closing = re.compile(rf"(?<!`)</{re.escape(tag['name'])}>")
    ends = list(closing.finditer(text, tag.end()))
    closes_on_own_line = any(text[end.start() - 1] == "\n" for end in ends)
    if quoting.is_subject(text, tag.end()) and not closes_on_own_line:
        return None
    # A thought about reasoning tags may name its own closing tag.
    for end in ends:
        if end is ends[-1] or not quoting.is_subject(text, end.end()):
            return end.end()
    return len(text)


def _is_used(text: str, token: re.Match[str]) -> bool:
    """Return whether a token does its job here. A mentioned one follows a space or a quote."""
    start = token.start()
    around = text[start - 1 : start] + text[token.end() : token.end() + 1]
    if quoting.is_subject(text, token.end()) or _UNSPACED_WORDS.fullmatch(around):
        return False
    if quoting.stands_apart(text, start) or quoting.starts_line(text, start):
        return True
    return text[start - 1] not in " \n\"'“‘(*:" and not quoting.is_introduced(text, start)
