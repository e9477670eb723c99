"""A turn's memory edits, kept aside until the turn commits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlmodel import Session

from denizen.config.bot import LABEL_PATTERN, Writer
from denizen.config.section import nearest
from denizen.core.base.errors import ToolError
from denizen.core.bot import Bot
from denizen.core.memory import archive, emotion, rewriting
from denizen.core.memory.archive import Passage
from denizen.core.memory.blocks import CREATED_LIMIT, Block, BlockSpec
from denizen.core.memory.emotion import Feeling
from denizen.core.memory.rewriting import Author

_NOT_WRITABLE = {
    "operator": "is read-only",
    "owners": "changes only at an owner's word",
    "sleep": "is kept up by your background self",
}


@dataclass
class Draft:
    bot: Bot
    blocks: dict[str, Block]
    """As the writer saw them."""
    roles: frozenset[Writer]
    """The values of `writable_by` that this turn satisfies."""
    edits: dict[str, list[str]] = field(default_factory=dict)
    created: set[str] = field(default_factory=set)
    removed: set[str] = field(default_factory=set)
    passages: list[Passage] = field(default_factory=list)
    feeling: Feeling | None = None

    def may_write(self, block: Block) -> bool:
        return block.spec.writable_by in self.roles

    def lines(self, label: str) -> list[str]:
        if label not in self.blocks:
            raise ToolError(f"there is no block '{label}'; {nearest(label, list(self.blocks))}")
        return list(self.edits.get(label, self.blocks[label].texts))

    def set_lines(self, label: str, wanted: Sequence[str]) -> None:
        current, block = self.lines(label), self.blocks[label]
        if not self.may_write(block):
            raise ToolError(f"'{label}' {_NOT_WRITABLE[block.spec.writable_by]}.")
        lines = _tidy(wanted, current)
        if label == "persona" and "owners" not in self.roles:
            _keep_operators_lines(block, lines)
        feeling = None
        if label == "emotion":
            feeling, lines = self._feel(lines, current)
        # The sleep-time agent may overfill a block: its commit moves old lines to the archive.
        movable = {line.text for line in block.lines if line.origin == "learned"}
        staying = [line for line in lines if "sleep" not in self.roles or line not in movable]
        size = len("\n".join(staying))
        if size > max(block.spec.limit, len("\n".join(current))):
            raise ToolError(
                f"'{label}' would have {size} characters, and its limit is {block.spec.limit}. "
                "Shorten it, or move details to the archive."
            )
        self.edits[label], self.feeling = lines, feeling or self.feeling
        if lines:
            self.removed.discard(label)

    def remove(self, label: str) -> None:
        """Only for a block that the bot created."""
        self.edits[label] = []
        self.removed.add(label)

    def create(self, label: str, description: str, lines: Sequence[str]) -> None:
        if not re.fullmatch(LABEL_PATTERN, label):
            raise ToolError("a label is up to 50 letters, digits, '_' and '-'.")
        if taken := next((x for x in self.blocks if x.casefold() == label.casefold()), None):
            raise ToolError(f"'{taken}' exists already; edit it with the other memory tools.")
        own = {name for name, block in self.blocks.items() if block.spec.created} - self.removed
        if len(own) >= self.bot.settings.created_blocks:
            raise ToolError(
                f"you may have {self.bot.settings.created_blocks} blocks of your own. "
                "Remove one by rethinking it to nothing, or use the archive."
            )
        if len("\n".join(lines)) > CREATED_LIMIT:
            raise ToolError(f"a block of your own holds {CREATED_LIMIT} characters; shorten it.")
        spec = BlockSpec(label, description[:200], self.bot.name, CREATED_LIMIT, created=True)
        self.blocks[label], self.edits[label] = Block(spec, []), _tidy(lines, [])
        self.created.add(label)

    def save(self, session: Session, author: Author, time: datetime) -> None:
        for label, lines in self.edits.items():
            block = self.blocks[label]
            if label in self.removed:
                if whole := [*block.headings, *block.lines, *block.overflow]:
                    rewriting.retire(session, block, whole, author)
            elif label == "emotion" and self.feeling:
                emotion.explain(session, block, lines, author)
            else:
                if label in self.created:
                    rewriting.create(session, block, author)
                rewriting.rewrite(session, block, lines, author)
        for passage in self.passages:
            archive.insert(session, self.bot.name, passage, author)
        if self.feeling:
            emotion.record(session, self.bot.name, self.feeling, author.turn_id, time)

    def _feel(self, lines: list[str], current: list[str]) -> tuple[Feeling | None, list[str]]:
        """A line that names a mood sets it, and replaces the reasons for the mood before."""
        given = [line.text for line in self.blocks["emotion"].lines if line.origin == "file"]
        said = lines if lines == current else [line for line in lines if line not in current]
        said = [line for line in said if line not in given]
        feeling = emotion.named_in("\n".join(said), self.bot.settings.emotion)
        return feeling, [line for line in lines if not feeling or line in said or line in given]


def _tidy(wanted: Sequence[str], current: Sequence[str]) -> list[str]:
    """No line is added that is blank or there already."""
    spelling = {line.strip(): line for line in current}
    lines: list[str] = []
    for line in wanted:
        line = line if line in current else spelling.get(line.strip(), line.rstrip())
        if lines.count(line) < max(current.count(line), bool(line.strip())):
            lines.append(line)
    return lines


def _keep_operators_lines(block: Block, lines: list[str]) -> None:
    """Blank ones are put back, since a model cannot be expected to copy those."""
    for line in block.lines:
        if line.origin != "learned" and line.text is not None and line.text not in lines:
            if line.text.strip():
                raise ToolError(
                    f'your operator wrote "{line.text[:60]}", and that stays. '
                    "Add your own lines with memory_insert, and revise only those."
                )
            lines.append(line.text)
