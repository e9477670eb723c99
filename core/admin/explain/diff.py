"""Compare two turns, part by part."""

import difflib
import json
import re
from collections.abc import Sequence

from sqlmodel import Session

from denizen.core.admin.explain import turns
from denizen.core.admin.explain.turns import Data
from denizen.core.agent.prompt import MEMORY_READ

# People's text is escaped in a prompt, so it cannot pass for one of these elements.
_ELEMENT = re.compile(
    r"<(block|about|now|due|digests|recalled|summary_so_far|in_reply_to)\b([^>]*)>.*?</\1>\n*",
    re.DOTALL,
)
_NAMES = {"summary_so_far": "summary", "in_reply_to": "quoted"}
OUTPUT = ("tool calls", "answer")
"""The parts that the model wrote. It was given all the others."""


def diff(session: Session, bot: str, first: str, second: str) -> Data:
    ids = [turns.find(session, bot, reference).id for reference in (first, second)]
    one, other = (turns.requests(session, turn_id) for turn_id in ids)
    return {
        "bot": bot,
        "first": {"turn": ids[0], **turns.totals(one)},
        "second": {"turn": ids[1], **turns.totals(other)},
        "parts": compare(one, other),
    }


def compare(first: Sequence[Data], second: Sequence[Data]) -> list[Data]:
    one, other = parts_of(first), parts_of(second)
    names = sorted({**one, **other}, key=lambda name: (name in OUTPUT, name == "answer"))
    return [_compared(name, one.get(name), other.get(name)) for name in names]


def parts_of(requests: Sequence[Data]) -> dict[str, str]:
    """Split the prompt that a turn began with into named parts, and add what the model did."""
    if not requests:
        return {}
    request = requests[0]
    parts = {"model": request["model"], "bot file": request["bot_version"] or ""}

    def add(name: str, text: str) -> None:
        parts[name] = "\n".join(filter(None, [parts.get(name), text.strip()]))

    def lift(match: re.Match[str]) -> str:
        which = re.search(r' (?:label|person)="([^"]*)"', match[2])
        add(_NAMES.get(match[1], match[1]) + (f" {which[1]}" if which else ""), match[0])
        return ""

    messages = request["messages"]
    has_memory = len(messages) > 2 and turns.text_of(messages[-2]) == MEMORY_READ
    for at, message in enumerate(messages, start=1):
        role, text = message["role"], turns.text_of(message)
        if role != "assistant":  # its own words are not escaped
            text = _ELEMENT.sub(lift, text)
        if role == "system" or at == len(messages):
            add("instructions" if role == "system" else "message", text)
        elif has_memory and at >= len(messages) - 2:
            add("other memory", text if role == "user" else "")
        elif text.strip():
            add("history", f"{role}: {text}")
    add("tools", "\n".join(_json(tool["function"]) for tool in request.get("tools", [])))
    add("options", _options(request["body"]))
    for call in turns.tool_calls(requests):
        add("tool calls", f"{call['name']} {call['arguments']}\n-> {call['result']}")
    add("answer", turns.text_of(requests[-1]["answer"]))
    return {name: text for name, text in parts.items() if text}


def _options(body: str | None) -> str:
    """Return a request's options, such as the temperature, one on each line."""
    prompt = ("model", "messages", "system", "input", "contents", "tools", "system_instruction")
    whole = json.loads(body or "{}")
    return "\n".join(f"{key}: {_json(whole[key])}" for key in sorted(whole) if key not in prompt)


def _compared(name: str, one: str | None, other: str | None) -> Data:
    status = "added" if one is None else "removed" if other is None else "changed"
    before, after = (text.split("\n") if text else [] for text in (one, other))
    lines = list(difflib.unified_diff(before, after, n=1, lineterm=""))[3:]
    return {
        "part": name,
        "status": "same" if one == other else status,
        "lines": ["…" if line.startswith("@@") else line for line in lines],
    }


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
