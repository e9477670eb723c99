"""One YAML file, with the line numbers that its errors need."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent, Event
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from denizen.config.bot import LABEL_PATTERN
from denizen.config.errors import OperatorError
from denizen.config.lost_text import KeyPath, find_losses
from denizen.config.section import NUMBER_ADVICE, Section

__all__ = ["Document", "KeyPath", "S"]

S = TypeVar("S", bound=Section)

MOST_VALUES = 20_000
MOST_CHARACTERS = 2_000_000
DEEPEST = 30
_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")
_PLAIN_WORDS = {
    "missing": "is required; add it",
    "model_type": "should be a mapping of keys to values",
    "dict_type": "should be a mapping of keys to values",
    "list_type": "should be a list, such as [a, b]",
    "string_type": "should be text; put it in quotes",
    "int_parsing": f"should be a valid integer; {NUMBER_ADVICE}",
    "int_from_float": f"should be a whole number; {NUMBER_ADVICE}",
    "float_parsing": f"should be a valid number; {NUMBER_ADVICE}",
    "path_type": "should be a path; put it in quotes",
}
_PATTERNS = {
    r"\S": "is empty; write something",
    r"^https?://\S+$": "should start with http(s)://",
    LABEL_PATTERN: "should be one word of up to 100 letters, digits, _, - and /",
}


class _PastLimit(Exception):
    """Signals that a file is too large. Its arguments are the line, from 0, and the problem."""


class _Composer(Composer):
    """A YAML composer that stops at a size limit. An alias counts as if it were written out."""

    values = characters = level = 0

    def compose_node(self, parent: Node | None, index: Any) -> Node:
        event = self.parser.peek_event()
        self._check(event, self.level)
        self.level += 1
        node: Node = super().compose_node(parent, index)
        self.level -= 1
        pending = [(node, self.level)]
        while pending:
            part, level = pending.pop()
            self.values += 1
            if isinstance(part, ScalarNode):
                self.characters += len(part.value)
            elif isinstance(event, AliasEvent):
                inside = chain(*part.value) if isinstance(part, MappingNode) else part.value
                pending += [(child, level + 1) for child in inside]
                if part.end_mark is None:  # an alias inside its own anchor has no end
                    level = DEEPEST + 1
            self._check(event, level)
        return node

    def _check(self, event: Event, level: int) -> None:
        if level > DEEPEST:
            problem = f"nested over {DEEPEST} deep; flatten it"
        elif self.values > MOST_VALUES:
            problem = f"over {MOST_VALUES:,} values, aliases included; trim it"
        elif self.characters > MOST_CHARACTERS:
            problem = f"over {MOST_CHARACTERS:,} characters, aliases included; trim it"
        else:
            return
        raise _PastLimit(event.start_mark.line, problem)


class _Decimal(float):
    """Keeps a decimal's spelling, so that a key that wants text gets 1.50 as it was written."""

    written = ""

    def __str__(self) -> str:
        return self.written


class _Integer(int):
    """Keeps an integer's spelling, so that a key that wants text gets +4930123 with its plus."""

    written = ""

    def __str__(self) -> str:
        return self.written


class _Constructor(SafeConstructor):
    def text(self, node: ScalarNode) -> str:
        """Build a string, joining the two escapes with which JSON spells an emoji."""
        written: str = self.construct_scalar(node)
        joined = written.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return joined.replace("\0", "")

    def whole_number(self, node: ScalarNode) -> Any:
        """Build an integer. One such as 007 stays text, which a numeric key still accepts."""
        if re.match("0.", node.value):
            return node.value
        value = self.construct_yaml_int(node)
        if str(value) == node.value:
            return value
        number = _Integer(value)
        number.written = node.value
        return number

    def decimal(self, node: ScalarNode) -> float:
        number = _Decimal(self.construct_yaml_float(node))
        number.written = node.value
        return number

    def unknown(self, node: Node) -> None:
        raise ConstructorError(problem="found a tag", problem_mark=node.start_mark)


_Constructor.add_constructor("tag:yaml.org,2002:str", _Constructor.text)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.text)  # no key takes one
_Constructor.add_constructor("tag:yaml.org,2002:int", _Constructor.whole_number)
_Constructor.add_constructor("tag:yaml.org,2002:float", _Constructor.decimal)
for _tag in ("binary", "omap", "pairs", "set"):  # what JSON lacks, no key takes
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", _Constructor.unknown)


@dataclass(frozen=True)
class Document:
    """A parsed YAML file, which validates its data and reports mistakes by line."""

    path: Path
    data: dict[str, Any]
    root: Node | None
    env: Mapping[str, str]
    source: str = field(repr=False)

    @classmethod
    def parse(cls, text: str, path: Path, env: Mapping[str, str]) -> "Document":
        yaml = YAML(typ="safe", pure=True)
        yaml.Composer, yaml.Constructor = _Composer, _Constructor
        yaml.composer.warn_double_anchors = False  # the warning quotes the file
        try:
            root = yaml.compose(text)
            data = root and yaml.constructor.construct_document(root)
        except _PastLimit as limit:
            raise OperatorError(f"{path}:{limit.args[0] + 1}: {limit.args[1]}") from None
        except MarkedYAMLError as error:
            raise OperatorError(_syntax_error(error, text, path)) from None
        except (YAMLError, ValueError, TypeError, LookupError, OverflowError, AssertionError):
            raise OperatorError(
                f"{path}: not valid YAML; remove any control character, tag or directive"
            ) from None
        if not isinstance(data, dict | None):
            raise OperatorError(f"{path}:1: expected lines of the form 'key: value'")
        return cls(path, data or {}, root, env, text)

    def validate(self, section: type[S], data: Any, at: KeyPath = ()) -> S:
        """Return `data`, which stands at `at`, as a section. Text that YAML cut is refused."""
        for where, problem in self._losses:
            if list(where[: len(at)]) == list(at):
                raise self.error(where, problem)
        try:
            return section.model_validate(data)
        except ValidationError as error:
            raise self._explain(error.errors()[0], at) from None

    @cached_property
    def _losses(self) -> list[tuple[KeyPath, str]]:
        return list(find_losses(self.source, self.root))

    def expand(self, value: Any, at: KeyPath = ()) -> Any:
        """Replace each `${NAME}`. It happens after parsing, so a value cannot become YAML."""
        if isinstance(value, dict):
            return {key: self.expand(item, [*at, key]) for key, item in value.items()}
        if isinstance(value, list):
            return [self.expand(item, [*at, index]) for index, item in enumerate(value)]

        def lookup(match: re.Match[str]) -> str:
            escaped, name = match.groups()
            if escaped:
                return match[0][1:]
            if not self.env.get(name, "").strip():
                raise self.error(at, f"${{{name}}} is not set; export it, or put it in .env")
            return self.env[name].strip()

        return _VARIABLE.sub(lookup, value) if isinstance(value, str) else value

    def error(self, at: KeyPath, problem: str) -> OperatorError:
        """Return an error that names the file, the line and the key."""
        key = ".".join(str(part) for part in at)
        return OperatorError(f"{self.path}:{self.line(at)}: {key + ': ' if key else ''}{problem}")

    def _explain(self, detail: ErrorDetails, at: KeyPath) -> OperatorError:
        where, context = [*at, *detail["loc"]], detail.get("ctx", {})
        if detail["type"] == "unknown_key":
            return OperatorError(
                f"{self.path}:{self.line([*where, context['key']])}: {detail['msg']}"
            )
        words = _PLAIN_WORDS.get(detail["type"]) or _PATTERNS.get(context.get("pattern", ""))
        return self.error(where, words or re.sub("^(Value error, |Input )", "", detail["msg"]))

    def line(self, at: KeyPath) -> int:
        """Return the line, from 1, of the key or item at this path, or of its nearest parent."""
        node, line = self.root, 0
        for part in at:
            if isinstance(node, SequenceNode) and isinstance(part, int):
                node = node.value[part]
                line = node.start_mark.line
            elif isinstance(node, MappingNode):
                for key, value in node.value:
                    if key.value == str(part):
                        node, line = value, key.start_mark.line
                        break
        return line + 1


def _syntax_error(error: MarkedYAMLError, text: str, path: Path) -> str:
    """Describe a syntax error and its fix without quoting the file, which may hold secrets."""
    number = error.problem_mark.line if error.problem_mark else 0
    line = "".join(text.split("\n")[number : number + 1])
    problem = str(error.problem)
    if duplicate := re.match(r'found duplicate key "(.*?)"', problem):
        advice = f"the key '{duplicate[1]}' is given twice; keep one"
    elif "\t" in line and "'\\t'" in problem:
        advice = "YAML does not allow a tab here; use spaces"
    elif pasted := re.search(r"^```|^ *\xa0|: *\xa0", text, re.MULTILINE):
        line_number = text.count("\n", 0, pasted.start()) + 1
        what = "code fence; remove it" if "`" in pasted[0] else "no-break space; type a plain one"
        return f"{path}:{line_number}: this line was pasted with a {what}"
    elif "another document" in problem:
        advice = "a second YAML document starts here; remove this --- line"
    elif re.match(r"[^{\[,]*[{\[,](.*[^\"'])?\$\{", line):
        advice = 'inside braces, a variable needs quotes: "${NAME}"'
    elif re.search(r"(:|-) +[!*&@`%]", line):
        advice = "not valid YAML; put text that begins with ! * & @ ` or % in quotes"
    else:
        problem = re.sub(r"(alias|tag|handle) .*", r"\1", problem)
        advice = f"not valid YAML ({problem}); check the indentation, and quote text with ': '"
    if error.context_mark and re.search("quoted scalar|simple key", error.context or ""):
        number = error.context_mark.line  # where it began, and not where the parser gave up
    return f"{path}:{number + 1}: {advice}"
