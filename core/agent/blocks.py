"""Render a turn's blocks. Only the operator's lines go into the system message."""

from collections.abc import Sequence

from denizen.core.agent.markup import dated_line, element, escape
from denizen.core.agent.state import TurnState
from denizen.core.memory import emotion
from denizen.core.memory.blocks import Block
from denizen.core.models import tokens
from denizen.core.store.tables import Line

_SPEAKS_FOR_ITSELF = ("persona", "policies", "emotion", "human")
_NEARLY_FULL = 0.8


def fit_blocks(turn: TurnState, budget: int) -> None:
    """Show fewer learned lines until they fit. Those that are not shown cannot be overwritten."""
    blocks = turn.draft.blocks

    def learned() -> int:
        lines = [line for block in blocks.values() for line in block.lines if not line.is_operators]
        return tokens.count("\n".join(_line(turn, line, "") for line in lines))

    def trimmed(block: Block, characters: int) -> Block:
        given = sum(len(line.text or "") + 1 for line in block.lines if line.is_operators)
        return block.within(given + characters)

    characters = max(block.spec.limit for block in blocks.values())
    while characters and learned() > budget:
        characters = int(characters * 0.8)
        blocks.update({label: trimmed(block, characters) for label, block in blocks.items()})


def render_blocks(turn: TurnState, editable: bool) -> tuple[list[str], list[str]]:
    """Return the blocks for the system message, and those that go beside the new message."""
    steady, shared, personal = list[str](), list[str](), list[str]()
    for label, block in turn.draft.blocks.items():
        spec, lines = block.spec, block.shown
        writable = editable and turn.draft.may_write(block)
        if (label == "persona" or spec.writable_by == "operator") and not spec.per_person:
            if given := [line for line in lines if line.is_operators]:
                steady.append(block_element(turn, block, given))
            lines, writable = [line for line in lines if not line.is_operators], False
        if not lines and (not writable or label in _SPEAKS_FOR_ITSELF):
            continue
        read_only = editable and not turn.draft.may_write(block)
        rendered = block_element(turn, block, lines, read_only=read_only, sized=writable)
        (personal if spec.per_person else shared).append(rendered)
    return steady, [*shared, *personal]


def block_element(
    turn: TurnState,
    block: Block,
    lines: Sequence[Line],
    *,
    read_only: bool = False,
    sized: bool = False,
) -> str:
    spec, size = block.spec, len(block.text)
    described = spec.label not in _SPEAKS_FOR_ITSELF or spec.has_own_description
    return element(
        "block",
        "\n".join(_line(turn, line, spec.label) for line in lines),
        label=spec.label,
        person=turn.speaker if spec.per_person else None,
        description=spec.description if described else None,
        size=f"{size}/{spec.limit}" if sized and size > _NEARLY_FULL * spec.limit else None,
        read_only="true" if read_only else None,
    )


def _line(turn: TurnState, line: Line, label: str) -> str:
    """Render a line. The file's own are trusted, and reach the model as they were written."""
    text = line.text or ""
    if label == "emotion" and line.origin != "file":
        return escape(emotion.without_intensity(text))
    if line.origin == "file":
        return text
    return dated_line(line, escape(text), turn.zone, "" if line.subject else _teller(turn, line))


def _teller(turn: TurnState, line: Line) -> str:
    if line.role == "bot" or line.is_operators:
        return "learned"
    who = turn.transcript.label(line.account, line.name or "a member")
    return f"from {who}" + " (staff)" * (line.role == "staff")
