"""Find the tool calls that a model wrote as text, because its server did not parse them.

Open models differ in the tags around a call, but write the call itself in one of a few ways: as a
JSON object, or as a name followed by JSON, Python arguments or parameter elements.
"""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from denizen.core.agent import quoting

Schemas = Mapping[str, Mapping[str, Any]]
"""The JSON Schema of each known tool's arguments, by its name."""

_WRAPPER = (
    r"</?[|｜]?(?:\w+[:_|｜] ?)?(?:tool[_▁]?(?:calls?|use|code)|function_?calls?)[\w▁:]*[|｜]?>"
    r"|<\|(?:python_(?:tag|start|end)|(?:start|end)_action|action_(?:start|end)|plugin"
    r"|tools_(?:prefix|suffix)|call)\|>|<\|(?:open|close)\|>(?:tools|call)<\|sep\|>"
    r"|\[/?(?:END_)?TOOL_(?:CALLS?|REQUEST)\]|functools(?=\[\{)|function<｜tool▁sep｜>"
    r"|</(?:[\w:｜ ]{0,12}invoke|function)>|<tools?>(?=\s*\{)|(?<=\})\s{0,4}</tools?>"
    r"|(?<![^\n])(?:Tool|Function) call:(?=\s*\{)"
)
_HEADER = (
    r"<function(?:=| name=\")([\w.-]+)\"?>|<[\w:｜ ]{0,12}invoke name=\"([\w.-]+)\">"
    r"|<\|open\|>call tool=\"([\w.-]+)\"[^<>]*<\|sep\|>"
    r"|(?:<\|start\|>assistant ?)?(?:<\|channel\|>\w+ )?to=(?:functions\.)?([\w.-]+)"
    r"[^{\n]{0,60}?<\|message\|>|\bAction: *([\w.-]+)\s+Action Input:"
)
_WRAPPERS = re.compile(rf"(?:\s*(?:{_WRAPPER}))+", re.I)
_HEADED = re.compile(_HEADER)
_NAMED = re.compile(
    r"(?:print\()?(?:call:|default_api\.|functions\.|<)?([\w-]+)(?::\d+)?>?(?:\[CALL_ID\]\w+)?"
    r"(?:\[ARGS\]|<｜tool▁sep｜>|<\|(?:tool_call_argument_begin|content_invoke_tool_json)\|>)?"
)
_PARAMETER = re.compile(
    r"\s*(?:<[\w:｜ ]{0,12}param(?:eter)?(?:=| name=\")([\w.-]+)[^<>]*>(.*?)"
    r"</[\w:｜ ]{0,12}param(?:eter)?>|<arg_key>(.*?)</arg_key>\s*<arg_value>(.*?)</arg_value>"
    r"|<\|open\|>argument key=\"([\w.-]+)\"[^<>]*<\|sep\|>(.*?)<\|close\|>argument<\|sep\|>)",
    re.S,
)
_GEMMA_PART = re.compile(r"(<\|\"\|>|<escape>)(.*?)\1|(?<=[{,])\s*(\w+):", re.S)
_GEMMA_OBJECT = re.compile(r"\{\w+:.*?\}(?=\s*(?:<tool_call\|>|<end_function_call>|\Z))", re.S)
_BEFORE_JSON = re.compile(r"\s*(```(?:json)?\s*)?(?=\{)")
_BETWEEN = re.compile(r"[\s,;]*(?:\[(?=\w+\())?")
_LOOKS_LIKE_A_CALL = re.compile(
    r"[\[\s]*\{\s*[\"'](?:name|tool|tool_name)[\"']\s*:\s*[\"']([\w.-]+)[\"']"
    r"|([\w-]+)\((?:\w+=|[\"'{])|<([\w-]+)[\s>]"
)
_END_OF_BROKEN = re.compile(rf"(?:{_WRAPPER})|\n\n|\Z", re.I)
_INTENDS = re.compile(
    r"\b(?:let me|i(?:['’]ll| will)) (?:now )?(?:call|use|write)\b(?!.*\b(?:example|like)\b)", re.I
)
_ABOUT_SYNTAX = re.compile(
    r"\b(?:tool|function|json|syntax|format|example|e\.g|looks? like|like (?:this|so)|such as"
    r"|calls?\b|writes?\b|emits?\b|outputs?\b)",
    re.I,
)
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "action_input")
_MOST_CANDIDATES = 500
_decode = json.JSONDecoder(strict=False).raw_decode


@dataclass(frozen=True)
class Call:
    name: str
    """Empty if it could not be read."""
    arguments: Any = None
    """None if the call is malformed."""


@dataclass
class _Run:
    """Calls that follow each other, with the tags around them."""

    end: int
    calls: list[Call] = field(default_factory=list)


def extract(text: str, tools: Schemas) -> tuple[str, list[Call]]:
    """Return the text without the calls that it makes, and those calls. Quoted ones stay in it."""
    names = "|".join(map(re.escape, tools)) or "(?!)"
    candidate = re.compile(
        rf"(?P<quote>{quoting.CODE})|{_WRAPPER}|{_HEADER}|(?:\[\s*)?\{{\s*[\"']"
        rf"|(?<![\w.])(?:\[|<|call:|(?:print\()?default_api\.|functions\.)?(?:{names})\b",
        re.I | re.M,
    )
    calls: list[Call] = []
    at = 0
    for _ in range(_MOST_CANDIDATES):
        if not (found := candidate.search(text, at)):
            break
        start = found.start()
        if found["quote"]:
            run = _Run(found.end(), _fenced_calls(text, found, tools))
        else:
            run = _read_run(text, start, tools)
            if run.calls and _is_quoted(text, start, run, tools):
                run.calls = []
        at = max(run.end, found.end())
        if run.calls:
            calls += run.calls
            text, at = _without(text, start, at)
    return text.strip(), calls


def _without(text: str, start: int, end: int) -> tuple[str, int]:
    before, after = text[:start].rstrip(), text[end:].lstrip()
    gap = text[len(before) : start] + text[end : len(text) - len(after)]
    return before + ("\n\n" if "\n" in gap else " ") + after, len(before)


def _is_quoted(text: str, start: int, run: _Run, tools: Schemas) -> bool:
    if quoting.is_subject(text, run.end):
        return True
    if quoting.stands_apart(text, start):
        return False
    sentence_goes_on = re.match(r"[.,;:?!)\"'”*]| +[a-z(]", text[run.end : run.end + 9])
    known = all(call.name in tools for call in run.calls)
    before = quoting.lead_in(text, start)
    explains = _ABOUT_SYNTAX.search(before) and not _INTENDS.search(before)
    return bool(sentence_goes_on or not known or explains)


def _fenced_calls(text: str, found: re.Match[str], tools: Schemas) -> list[Call]:
    """Return the calls of known tools that fill a fence, unless the answer presents that fence."""
    if not found["fence"]:
        return []
    rest, calls = extract(found["code"], tools)
    before, after = text[: found.start()].strip(), text[found.end() :].strip()
    prose = f"{before} {after}"
    presented = (
        (before and after)
        or (after and found["language"].strip() == "python")
        or (quoting.is_introduced(text, found.start()) and "tool_" not in found["language"])
        or _ABOUT_SYNTAX.search(prose)
        or any(call.name in prose for call in calls)
    )
    return [] if rest or presented or any(call.name not in tools for call in calls) else calls


def _read_run(text: str, start: int, tools: Schemas) -> _Run:
    run, at = _Run(start), start
    while True:
        wrapper = _WRAPPERS.match(text, at)
        if wrapper:
            run.end = at = wrapper.end()
        at = _skip(_BETWEEN, text, at)
        calls, end = _read_calls(text, at, tools, wrapped=bool(wrapper))
        if not calls:
            break
        run.calls += calls
        run.end = at = end + (text[end : end + 1] == "]")
    if run.calls and not _LOOKS_LIKE_A_CALL.match(text, at):
        return run
    if end > at:  # JSON that is no call, in which nothing more is looked for
        return run if run.calls else _Run(end)
    like = _LOOKS_LIKE_A_CALL.match(text, at) or _HEADED.match(text, at)
    name = _first_group(like) if like else ""
    opened = not run.calls and (wrapper or _HEADED.match(text, at))
    # A lone tag in mid-sentence is only a word.
    is_used = opened and quoting.stands_apart(text, start) and not quoting.is_subject(text, run.end)
    if name not in tools and not is_used:
        return run
    is_empty = not name and wrapper and re.search(r"</[^<>]*>\Z", wrapper[0])
    return _Run(run.end if is_empty else _end_of_broken(text, at, name), [*run.calls, Call(name)])


def _end_of_broken(text: str, at: int, name: str) -> int:
    """Return where a malformed call ends: at its closing tag, or else with its paragraph."""
    stop = re.compile(f"</{re.escape(name)}>").search(text, at) or _END_OF_BROKEN.search(text, at)
    return _skip(_WRAPPERS, text, stop.end()) if stop else len(text)


def _read_calls(text: str, at: int, tools: Schemas, *, wrapped: bool) -> tuple[list[Call], int]:
    """Read one call, or a JSON list of them. Return where it ends, which is `at` if it is none."""
    if text[at : at + 1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            value, end = _decode(text, at)
            return _json_calls(value, tools, wrapped), end
        return [], at
    header = _HEADED.match(text, at)
    named = header or _NAMED.match(text, at)
    name = _first_group(named) if named else ""
    if not named or not (header or wrapped or name in tools):
        return [], at
    properties = tools.get(name, {}).get("properties") or {}
    for read in (_parameter_elements, _json_arguments, _gemma_arguments, _python_arguments):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            arguments, end = read(text, named.end(), properties)
            closing = re.compile(rf"\s*</{re.escape(name)}>|\)")
            return [Call(name, arguments)], _skip(closing, text, end)
    if (header or (wrapped and name in tools)) and _WRAPPERS.match(text, named.end()):
        return [Call(name, {})], named.end()
    return [], at


def _json_calls(value: Any, tools: Schemas, wrapped: bool) -> list[Call]:
    if isinstance(value, list):
        return [call for item in value for call in _json_calls(item, tools, wrapped)]
    if not isinstance(value, dict):
        return []
    for key in ("tool_calls", "tool_call", "function_call", "function"):
        if isinstance(value.get(key), dict | list):
            return _json_calls(value[key], tools, wrapped)
    if len(value) == 1 and (only := next(iter(value))) in tools and isinstance(value[only], dict):
        return [Call(only, value[only])]
    name_key = next((key for key in _NAME_KEYS if isinstance(value.get(key), str)), None)
    if name_key is None or ("description" in value and "parameters" in value):  # a definition
        return []
    name = value[name_key].removeprefix("functions.")
    given = next((key for key in _ARGUMENT_KEYS if key in value), None)
    if not (name in tools or wrapped or given in ("arguments", "parameters")):
        return []
    rest = {key: item for key, item in value.items() if key != name_key}
    return [Call(name, value[given] or {} if given else rest)]


def _parameter_elements(text: str, at: int, properties: Mapping[str, Any]) -> tuple[Any, int]:
    arguments = {}
    while found := _PARAMETER.match(text, at):
        key, value = (group for group in found.groups() if group is not None)
        arguments[key], at = value.strip("\n"), found.end()
        about = properties.get(key)
        if not (isinstance(about, dict) and about.get("type") == "string"):
            with suppress(ValueError):
                arguments[key] = json.loads(value)
    if not arguments:
        raise ValueError("no parameter elements")
    return arguments, at


def _json_arguments(text: str, at: int, _: Mapping[str, Any]) -> tuple[Any, int]:
    if not (opening := _BEFORE_JSON.match(text, at)):
        raise ValueError("no JSON object")
    arguments, end = _decode(text, opening.end())
    return arguments, _skip(re.compile(r"\s*```"), text, end) if opening[1] else end


def _gemma_arguments(text: str, at: int, _: Mapping[str, Any]) -> tuple[Any, int]:
    """Read Gemma's form of JSON, which has bare keys, and a token in place of each quote."""
    if not (found := _GEMMA_OBJECT.match(text, at)):
        raise ValueError("no object")
    as_json = _GEMMA_PART.sub(lambda p: json.dumps(p[2]) if p[1] else f'"{p[3]}":', found[0])
    return json.loads(as_json), found.end()


def _python_arguments(text: str, at: int, properties: Mapping[str, Any]) -> tuple[Any, int]:
    """Read `(key="value")`. Only literals are accepted, and nothing is executed."""
    ends = re.compile(r"\)").finditer(text, at) if text[at : at + 1] == "(" else ()
    for _, end in zip(range(50), ends, strict=False):
        with suppress(SyntaxError):
            call = ast.parse(f"f{text[at : end.end()]}", mode="eval").body
            if isinstance(call, ast.Call):
                values = [_literal(node) for node in call.args]
                whole = len(values) == 1 and isinstance(values[0], dict)
                arguments = values[0] if whole else dict(zip(properties, values, strict=False))
                arguments |= {word.arg: _literal(word.value) for word in call.keywords}
                return json.loads(json.dumps(arguments)), end.end()
    raise ValueError("no Python arguments")


def _literal(node: ast.expr) -> Any:
    return json.loads(node.id) if isinstance(node, ast.Name) else ast.literal_eval(node)


def _first_group(match: re.Match[str]) -> str:
    return next(filter(None, match.groups()), "")


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at
