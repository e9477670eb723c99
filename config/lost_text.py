"""Find values that are valid YAML, but of which YAML silently drops or changes a part."""

import re
from collections.abc import Iterator, Sequence

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from denizen.config.section import GROUPED_NUMBER, NUMBER_ADVICE

KeyPath = Sequence[str | int]

# Keys that hold sentences. Under any other key, only a value of several words is checked.
FREE_TEXT_KEYS = {
    *("persona", "policies", "description", "value", "instructions", "when", "prompt"),
    *("text", "reply_has", "reply_lacks", "prompt_has", "prompt_lacks"),
}
_QUOTE_IT = "put the whole text in quotes"
_CUT_AT_HASH = (
    f"YAML drops all that follows ' #' as a comment; {_QUOTE_IT}, "
    "or give a real comment two spaces before its # and one after"
)
_COLON = re.compile(r"\s*:")
_COMMENT = re.compile(r"([ \t]+)#(\S?)")
_HASHTAG_BELOW = re.compile(r"[^\n]*\n(?:[ \t]*\n)*( *)#\S")
_SENTENCE_ENDS = (".", "!", "?", "。", "！", "？", "}")  # and a variable's end


def find_losses(
    source: str, node: Node | None, at: KeyPath = (), key: Node | None = None
) -> Iterator[tuple[KeyPath, str]]:
    """Yield the path of each value that is not read as it was written, with the cause and fix."""
    if isinstance(node, SequenceNode):
        for index, item in enumerate(node.value):
            yield from find_losses(source, item, [*at, index], key)
    elif isinstance(node, MappingNode):
        previous = None
        for name, value in node.value:
            has_colon = _COLON.match(source, name.end_mark.index)
            if node.flow_style and previous and value.value == "" and not has_colon:
                advice = f"write a number without commas, and {_QUOTE_IT}"
                yield [*at, previous], f"inside braces, a comma ends the value; {advice}"
            if isinstance(name, ScalarNode):
                previous = name.value
                yield from find_losses(source, value, [*at, name.value], name)
    elif isinstance(node, ScalarNode) and key and (problem := _loss(source, node, at, key)):
        yield at, problem


def _loss(source: str, node: ScalarNode, at: KeyPath, key: Node) -> str | None:
    """Return what is wrong with one scalar, which stands under `key` or in a list there."""
    is_free_text = key.value in FREE_TEXT_KEYS or "instructions" in at
    start, end = node.start_mark.index, node.end_mark.index
    if node.style or start < key.end_mark.index:  # it is quoted, a block, or an alias
        return None
    if "params" in at and re.fullmatch(rf"{GROUPED_NUMBER}|\d+,\d+", node.value):
        return NUMBER_ADVICE  # these have no declared type that would refuse it
    if is_free_text and isinstance(at[-1], str):
        if node.value == "":  # an empty value has no place of its own
            start = end = source.find(":", key.end_mark.index) + 1
        if re.search(r"\s#\S", source[key.end_mark.index : start]):
            return _CUT_AT_HASH
    if not is_free_text and (" " not in node.value or key.value == "cron"):
        return None
    if source.startswith("! ", start) or (node.anchor and f"*{node.anchor}" not in source):
        return f"YAML drops a first word that begins with & or !; {_QUOTE_IT}"
    if comment := _COMMENT.match(source, end):
        set_apart = len(comment[1]) > 1 or not node.value or node.value.endswith(_SENTENCE_ENDS)
        if comment[2] or (is_free_text and not set_apart):
            return _CUT_AT_HASH
    below = _HASHTAG_BELOW.match(source, end)
    return _CUT_AT_HASH if below and len(below[1]) > key.start_mark.column else None
