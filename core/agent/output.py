"""Read a model's text: what may be posted, and what is reasoning, tool syntax or silence."""

import json
import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

SILENCE = "NO_REPLY"

_THOUGHT = "think|thinking|thought|thoughts|reasoning|reflection|scratchpad|seed:think"
_OPEN = rf"<(?:{_THOUGHT})(?:\s[^<>]*)?>|\[THINK\]|◁think▷|<\|begin_of_thought\|>"
_CLOSE = rf"</(?:{_THOUGHT})\s*>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>"
_TAG = re.compile(rf"(?<!`)(?:({_OPEN})|{_CLOSE})(?!`)", re.IGNORECASE)
_FINAL_CHANNEL = re.compile(r"<\|channel\|>\s*final\s*<\|message\|>|assistantfinal")
_OTHER_CHANNEL = re.compile(r"<\|channel\|>\s*analysis")
_END_OF_TURN = re.compile(r"<\|(?:im_end|im_start|eot_id|end|return|endoftext)\|>|<end_of_turn>")
_WRAPPER = re.compile(r"\A<(reply|answer|response|message)\b[^<>]*>(.*)</\1>\Z", re.DOTALL)
_CALL_SYNTAX = re.compile(
    r"</?(?:\w+:)?(?:tool_calls?|tool_use|tool_code|function_calls?|invoke)\b|<function[=\s>]"
    r"|\[TOOL_(?:CALLS|REQUEST)\]|<[|｜](?:python_tag|tool|channel|DSML)|```tool_(?:code|call)"
    r"|\bto=functions\.|\"(?:tool_calls|function_call)\"\s*:"
    r"|\A[\s`\[]*(?:json\s*)?\{\s*\"name\"\s*:\s*\"\w+\"\s*,\s*\"(?:arguments|parameters)\"",
    re.IGNORECASE,
)
_UNFINISHED_TAG = re.compile(r"[<\[◁][^\s>\]]{0,40}\Z")
_PROMPT_ECHO = re.compile(r"</(?:memory|recalled|block|summary_so_far)>|<block label=")
_SILENT = re.compile(r"\A[\W_]*no[_-]reply[\W_]*\Z|\A\s*[\[(<*]+(no reply|silen(t|ce))\W*\Z", re.I)


def without_reasoning(text: str) -> str:
    """Handles a thought that never closes, and one whose opening tag was in the template."""
    text = _FINAL_CHANNEL.split(text)[-1]
    text = _OTHER_CHANNEL.split(text)[0]
    kept, depth, at = "", 0, 0
    for tag in _TAG.finditer(text):
        if tag[1]:
            kept += "" if depth else text[at : tag.start()]
            depth += 1
        elif depth:
            depth -= 1
        else:
            kept = ""
        at = tag.end()
    kept = _END_OF_TURN.split(kept if depth else kept + text[at:])[0].strip()
    return _WRAPPER.sub(r"\2", kept).strip()


def is_silence(text: str) -> bool:
    """Text beside the marker is the model's account of why it says nothing."""
    return SILENCE in text or _SILENT.match(text) is not None


def has_machinery(text: str, tool_names: Iterable[str]) -> bool:
    """Whether the text holds a tool call written out, or a piece of the prompt."""
    names = "|".join(map(re.escape, tool_names))
    called = (
        rf"\b(?:{names})\s*[({{]|[\"'](?:{names})[\"']\s*[,:}}]|<(?:{names})\b|Action: (?:{names})"
    )
    return bool(
        _CALL_SYNTAX.search(text)
        or _PROMPT_ECHO.search(text)
        or (names and re.search(called, text))
    )


def so_far(text: str, tool_names: Iterable[str]) -> str:
    """What can be shown of an answer that is still arriving."""
    text = _UNFINISHED_TAG.sub("", without_reasoning(text))
    undecided = SILENCE.startswith(text) or text.startswith("{")
    return "" if undecided or is_silence(text) or has_machinery(text, tool_names) else text


def find_object(text: str, key: str) -> dict[str, Any] | None:
    """The first JSON object with this key, wherever it stands in the text."""
    decoder = json.JSONDecoder(strict=False)
    for start in islice(re.finditer(r"\{\s*\"", text), 200):
        try:
            value = decoder.raw_decode(text, start.start())[0]
        except (ValueError, RecursionError):
            continue
        if key in value:
            return dict(value)
    return None
