"""Replace what is erased in a turn's model requests with a marked gap, and keep the rest."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any, TypedDict

from denizen.core.base.redaction import GAP, Redactor

Data = dict[str, Any]
_PLAIN_FIELDS = frozenset(["role", "content", "tool_call_id"])


class Source(TypedDict):
    """The wording of one entry, line or summary, as it was when the turn was shown it."""

    key: str
    account: str
    name: str
    """Of its author or subject, or the label that a block's heading gives."""
    text: str


def with_gaps(
    requests: Sequence[Data],
    sources: Sequence[Source],
    erased: Collection[str],
    output: Sequence[str],
) -> list[Data]:
    """Return the requests without the sources whose keys are `erased`.

    What the model wrote may retell them in any words, so it stays only where it is a copy of a
    source that survives, or of `output`: what the turn said and saved, and is still stored.
    """
    gone = [source for source in sources if source["key"] in erased]
    left = [source for source in sources if source["key"] not in erased]
    kept = [*(source["text"] for source in left), *output, "NO_REPLY"]
    texts: list[str] = []

    def collect(text: str) -> str:
        texts.append(text)
        return text

    for request in requests:
        _rewrite(request, collect, collect, collect)
    redactor = Redactor([source["text"] for source in gone], kept, texts)
    anonymize = _anonymizer(gone, left, redactor)
    retold: list[str] = []

    def given(text: str) -> str:
        return anonymize(redactor.redact(text))

    def written(text: str) -> str:
        lines = given(text).split("\n")
        retold.extend(line for line in lines if line != GAP and not redactor.is_kept(line))
        return "\n".join(line if redactor.is_kept(line) else GAP for line in lines)

    def result(text: str) -> str:
        # A tool may quote the arguments that it was called with.
        text = anonymize(redactor.redact(text, strict=True))
        return Redactor(retold, kept, [text]).redact(text)

    return [_rewrite(request, given, written, result) for request in requests]


def _anonymizer(
    gone: Sequence[Source], left: Sequence[Source], redactor: Redactor
) -> Callable[[str], str]:
    """Return a function that removes the ids and names which only the erased sources brought."""
    still = {part for source in left for part in (source["account"], source["name"])}
    accounts = {source["account"] for source in gone} - still - {""}
    names = {source["name"] for source in gone} - still
    names = {name for name in names if len(name) > 1 and not redactor.is_kept(name)}
    parts = [rf"^.*(?<!\w){re.escape(account)}(?!\w).*$" for account in accounts]
    parts += [rf"(?<!\w){re.escape(name)}(?!\w)" for name in names]
    pattern = re.compile("|".join(parts) or "(?!)", re.M)
    return lambda text: pattern.sub(GAP, text)


def _rewrite(
    request: Data,
    given: Callable[[str], str],
    written: Callable[[str], str],
    result: Callable[[str], str],
) -> Data:
    """Pass each text of a request through the function for its author: us, the model or a tool."""
    messages = request["messages"]
    asked = max((at for at, one in enumerate(messages) if one["role"] == "user"), default=0)

    def rewritten(message: Data, change: Callable[[str], str]) -> Data:
        # Other fields hold reasoning, in the clear or sealed.
        new = {key: item for key, item in message.items() if key in _PLAIN_FIELDS}
        if isinstance(content := new.get("content"), str):
            new["content"] = change(content)
        elif content:
            new["content"] = [
                p | {"text": change(p["text"])} if "text" in p else p for p in content
            ]
        if "error" in message:
            new["error"] = result(message["error"])
        if calls := message.get("tool_calls"):
            new["tool_calls"] = [_rewrite_call(call, request, change) for call in calls]
        return new

    def author(at: int, message: Data) -> Callable[[str], str]:
        return given if at <= asked else result if message["role"] == "tool" else written

    return request | {
        "messages": [rewritten(one, author(at, one)) for at, one in enumerate(messages)],
        "answer": rewritten(request["answer"], written),
    }


def _rewrite_call(call: Data, request: Data, change: Callable[[str], str]) -> Data:
    """Rewrite a call's arguments. Names that no offered tool has are the model's own words."""
    function = call.get("function", {})
    offered = {tool["function"]["name"]: tool["function"] for tool in request.get("tools", [])}
    tool = offered.get(function.get("name"), {})
    keys = tool.get("parameters", {}).get("properties", {})
    arguments = {}
    with suppress(ValueError, TypeError, AttributeError):
        for key, value in json.loads(function.get("arguments")).items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            if key in keys:
                arguments[key] = value if (new := change(text)) == text else new
    named = {"name": tool.get("name", GAP), "arguments": json.dumps(arguments, ensure_ascii=False)}
    return {"id": call["id"], "type": "function", "function": named}
