"""Change the data of a YAML text, and rewrite only the values that differ.

A YAML library that keeps comments still writes the whole file again, with its own indentation.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from denizen.config.document import Document
from denizen.config.errors import OperatorError

_PLAIN = re.compile(r"(?!(?i:true|false|null)$)[^\W\d]([\w ./@'!?()-]|:(?=\w))*(?<! )")
_AFTER_KEY = re.compile(r"\s*:([ \t]*\*[^\s,}]+)?")  # the colon, and an alias if one follows
_COMMENT_LINES = re.compile(r"([ \t]*(#.*)?\n)*")


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def with_data(text: str, data: Mapping[str, Any], path: Path) -> str:
    """Return the text, changed so that it reads as `data`. Every comment is kept."""
    text += "\n" * (text[-1:] not in ("", "\n"))
    old = Document.parse(text, path, {}).data
    root = YAML(typ="safe", pure=True).compose(text)
    for literals in (True, False):  # a quoted string is less readable, but fits anywhere
        editor = _Editor(text, literals)
        changed = editor.apply(root, old, data)
        try:
            if Document.parse(changed, path, {}).data == data:
                return changed
        except OperatorError:
            continue
    raise OperatorError(
        f"{path.name}: this change would alter other keys too, as with an anchor and its alias; "
        "make it in the file"
    )


class _Editor:
    def __init__(self, text: str, literals: bool) -> None:
        self.text, self.literals = text, literals

    def apply(self, root: Node | None, old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
        if not isinstance(root, MappingNode):
            return self.text + self._entries(new, 0)
        text = self.text
        edits = list(self._value(root, (root.start_mark.index, self._end(root)), old, new, 0))
        for edit in sorted(edits, key=lambda edit: edit[:2])[::-1]:
            text = text[: edit.start] + edit.text + text[edit.end :]
        return text

    def _value(
        self, node: Node, span: tuple[int, int], old: Any, new: Any, column: int
    ) -> Iterator[_Edit]:
        """Yield the edits of a value. `span` starts after the colon or dash in `column`."""
        if old == new:
            return
        is_own = node.start_mark.index >= span[0]  # an alias has the node of its anchor
        is_block = not _is_flow(node)
        if is_own and isinstance(node, MappingNode) and isinstance(new, dict):
            if is_block and new:
                yield from self._mapping(node, old, new)
                return
            if not is_block and (edits := self._flow_mapping(node, old, new)) is not None:
                yield from edits
                return
        elif (
            is_own and is_block and isinstance(node, SequenceNode) and isinstance(new, list) and new
        ):
            yield from self._sequence(node, old, new)
            return
        yield self._replace(node, span, new, column)

    def _mapping(self, node: MappingNode, old: Any, new: Any) -> Iterator[_Edit]:
        column, written = node.value[0][0].start_mark.column, set()
        for at, (key, value) in enumerate(node.value):
            span = self._span(key, value)
            written.add(name := key.value)
            if name in new:
                yield from self._value(value, span, old[name], new[name], column)
            elif name in old:
                start = key.start_mark.index
                if at == 0 and self.text[start - column : start].strip():  # it follows a dash
                    yield _Edit(start, span[1], "")
                else:
                    yield self._removal(start - column, span[1], value)
        added = {k: v for k, v in new.items() if k not in written and old.get(k, ...) != v}
        end = self._next_line(self._end(node))
        if added:
            yield self._insertion(end, self._entries(added, column), column)

    def _flow_mapping(self, node: MappingNode, old: Any, new: Any) -> list[_Edit] | None:
        """Return the edits of a mapping in braces, or None if it must be written anew."""
        if not node.value or old.keys() - new.keys():
            return None
        edits, end = [], 0
        for key, value in node.value:
            start, end = self._span(key, value)
            if old.get(key.value) != new.get(key.value):
                edits.append(_Edit(start, end, f" {_flow(new[key.value])}"))
        added = (f", {_flow(k)}: {_flow(v)}" for k, v in new.items() if k not in old)
        return [*edits, _Edit(end, end, "".join(added))]

    def _sequence(self, node: SequenceNode, old: Any, new: Any) -> Iterator[_Edit]:
        starts = [self.text.rindex("-", 0, item.start_mark.index) for item in node.value]
        column = starts[0] - self.text.rfind("\n", 0, starts[0]) - 1
        ends = [self._end(item) for item in node.value]
        matcher = SequenceMatcher(None, [*map(_name, old)], [*map(_name, new)], autojunk=False)
        for _, first, last, new_first, new_last in matcher.get_opcodes():
            wanted = new[new_first:new_last]
            for at in range(first, last):
                if wanted:
                    span = (starts[at] + 1, ends[at])
                    yield from self._value(node.value[at], span, old[at], wanted.pop(0), column)
                else:
                    yield self._removal(starts[at] - column, ends[at], node.value[at])
            if wanted:
                where = self._next_line(ends[last - 1]) if last else starts[0] - column
                yield self._insertion(where, self._items(wanted, column), column)

    def _replace(self, node: Node, span: tuple[int, int], new: Any, column: int) -> _Edit:
        start, end = span
        line_end = self._next_line(end)
        if _is_flow(node) and node.value:
            return _Edit(start, end, " " * bool(start) + _flow(new))
        comments = self._comments(start, line_end, node)
        first, _, rest = self._render(new, column).partition("\n")
        if comments and "\n" not in self.text[start : comments[0][0]]:
            at, comment = comments.pop(0)
            first += self.text[len(self.text[:at].rstrip(" \t")) : at] + comment
        kept = "".join(f"{' ' * column}{comment}\n" for _, comment in comments)
        edit = self._insertion(line_end, f"{first}\n{rest}{kept}", column)
        return edit._replace(start=start)

    def _removal(self, start: int, end: int, node: Node) -> _Edit:
        """Remove whole lines. Their comments stay, where no block of text can take them in."""
        end = self._next_line(end)
        return _Edit(start, end, "".join(f"{c}\n" for _, c in self._comments(start, end, node)))

    def _insertion(self, at: int, lines: str, column: int) -> _Edit:
        """Insert lines. After a block of text, deeper comments move left, or they would join it."""
        below = _COMMENT_LINES.match(self.text, at)
        if not below or not re.search(r"(?m)(^|[:-]) \|-?( +#.*)?$", lines):
            return _Edit(at, at, lines)
        moved = re.sub(rf"(?m)^[ \t]{{{column + 1},}}(?=#)", " " * column, below[0])
        return _Edit(at, below.end(), lines + moved) if moved != below[0] else _Edit(at, at, lines)

    def _comments(self, start: int, end: int, node: Node) -> list[tuple[int, str]]:
        """Return the comments in a stretch that holds this node, with their places."""
        bare = list(self.text[start:end])
        for scalar in _scalars(node):
            first, last = scalar.start_mark.index, self._end(scalar)
            if scalar.style in ("|", ">"):  # its first line may end in a comment
                first = min(self._next_line(first), last)
            if start <= first <= last <= end:
                bare[first - start : last - start] = "x" * (last - first)
        found = re.finditer(r"(?<!\S)#.*", "".join(bare))
        return [(start + match.start(), match[0]) for match in found]

    def _span(self, key: Node, value: Node) -> tuple[int, int]:
        after = _AFTER_KEY.match(self.text, key.end_mark.index)
        if after is None:
            return key.end_mark.index, key.end_mark.index
        start = self.text.index(":", key.end_mark.index) + 1
        is_empty = value.value == "" and not getattr(value, "style", None)
        return start, after.end() if after[1] or is_empty else self._end(value)

    def _end(self, node: Node) -> int:
        """Return where a node's own text ends. Its mark may lie past blank lines and comments."""
        if isinstance(node, ScalarNode):
            return len(self.text[: node.end_mark.index].rstrip())
        if _is_flow(node):
            return int(node.end_mark.index)
        last = node.value[-1]
        return self._span(*last)[1] if isinstance(node, MappingNode) else self._end(last)

    def _next_line(self, at: int) -> int:
        return self.text.index("\n", at) + 1

    def _entries(self, data: Mapping[str, Any], column: int) -> str:
        return "".join(f"{' ' * column}{k}:{self._render(v, column)}" for k, v in data.items())

    def _items(self, items: Sequence[Any], column: int) -> str:
        def item(value: Any) -> str:
            if value and isinstance(value, dict):
                return " " + self._entries(value, column + 2).lstrip()
            return self._render(value, column)

        return "".join(f"{' ' * column}-{item(value)}" for value in items)

    def _render(self, value: Any, column: int) -> str:
        """Write a value as it follows the colon or dash in `column`, to the end of its lines."""
        if value and isinstance(value, dict):
            return "\n" + self._entries(value, column + 2)
        if value and isinstance(value, list):
            return "\n" + self._items(value, column + 2)
        if isinstance(value, str) and self.literals and "\n" in value:
            lines = value.removesuffix("\n").split("\n")
            body = "".join(f"{' ' * (column + 2) * bool(line)}{line}\n" for line in lines)
            return f" |{'' if value.endswith(chr(10)) else '-'}\n{body}"
        return f" {value if isinstance(value, str) and _PLAIN.fullmatch(value) else _flow(value)}\n"


def _is_flow(node: Node) -> bool:
    return isinstance(node, MappingNode | SequenceNode) and bool(node.flow_style)


def _flow(value: Any) -> str:
    """Write JSON, which is YAML too, with escapes for the characters that YAML refuses."""
    written = json.dumps(value, ensure_ascii=False)
    return re.sub(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", _escape, written)


def _escape(character: re.Match[str]) -> str:
    return f"\\u{ord(character[0]):04x}"


def _name(item: Any) -> str:
    """Return what tells an item of a list from the others: for a mapping, its first entry."""
    return repr(next(iter(item.items()), None) if isinstance(item, dict) else item)


def _scalars(node: Node) -> Iterator[ScalarNode]:
    if isinstance(node, ScalarNode):
        yield node
        return
    for child in node.value:
        for part in child if isinstance(child, tuple) else [child]:
            yield from _scalars(part)
