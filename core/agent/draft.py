"""A turn's memory edits, kept aside until the turn commits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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
from denizen.core.memory.sources import Author
from denizen.core.store.tables import Line

_NOT_WRITABLE = {
    "operator": "is read-only",
    "owners": "changes only at an owner's word",
    "staff": "changes only at the word of staff",
    "sleep": "is kept up in the background",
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

    def may_drop(self, block: Block, line: Line) -> bool:
        """Tell whether this turn's word is enough to change or remove a line."""
        spec = block.spec
        if "owners" in self.roles or spec.writable_by == "anyone":
            return True
        if line.origin == "file":  # in a block for each person, that is only the starting value
            return spec.per_person
        if spec.label == "emotion" or not line.is_operators:
            return line.role != "staff" or "staff" in self.roles or not is_shared(block)
        return False

    def drops(self, line: Line) -> bool:
        """Tell whether an edit removes or replaces one of the lines that the turn began with."""
        block = self.blocks.get(line.label)
        is_own = block is not None and any(line is own for own in block.lines)
        return is_own and line.text not in self.edits.get(line.label, [line.text])

    def lines(self, label: str) -> list[str]:
        if label not in self.blocks:
            raise ToolError(f"there is no block '{label}'; {nearest(label, list(self.blocks))}")
        return list(self.edits.get(label, self.blocks[label].texts))

    def set_lines(self, label: str, wanted: Sequence[str]) -> None:
        """Make a block read as wanted, but for the lines that this turn may not drop."""
        current, block = self.lines(label), self.blocks[label]
        if not self.may_write(block):
            instead = " How a person wants to be treated goes in 'human'." * (label == "persona")
            raise ToolError(f"'{label}' {_NOT_WRITABLE[block.spec.writable_by]}.{instead}")
        lines = _tidy(wanted, current)
        for at, line in enumerate(block.lines):
            if line.text not in lines and not self.may_drop(block, line):
                lines.insert(min(at, len(lines)), line.text or "")
        feeling = None
        if label == "emotion":
            feeling, lines = self._feel(lines, current)
        size = len("\n".join(lines))
        if size > max(block.spec.limit, len("\n".join(current))):
            raise ToolError(
                f"'{label}' would have {size} characters, and its limit is {block.spec.limit}. "
                "Shorten it, or move details to the archive."
            )
        self.edits[label], self.feeling = lines, feeling or self.feeling
        if lines:
            self.removed.discard(label)

    def remove(self, label: str) -> None:
        """Remove a block that the bot created, unless this turn may not drop its lines."""
        block = self.blocks[label]
        if not all(self.may_drop(block, line) for line in [*block.lines, *block.overflow]):
            raise ToolError(f"'{label}' holds lines of the operator or of staff, so it stays.")
        self.edits[label] = []
        self.removed.add(label)

    def create(self, label: str, description: str, lines: Sequence[str]) -> None:
        if not re.fullmatch(LABEL_PATTERN, label):
            raise ToolError("a label is up to 100 letters, digits, '_', '-' and '/'.")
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
            # An owner's word makes a line the operator's, but not a note on themselves or a mood.
            writer = author if is_shared(block) else replace(author, role="person")
            if label in self.removed:
                if whole := [*block.headings, *block.lines, *block.overflow]:
                    rewriting.retire(session, block, whole, writer)
            elif label == "emotion" and self.feeling:
                emotion.explain(session, block, lines, writer)
            else:
                if label in self.created:
                    rewriting.create(session, block, writer)
                rewriting.rewrite(session, block, lines, writer)
        for passage in self.passages:
            archive.insert(session, self.bot.name, passage, author)
        if self.feeling:
            emotion.record(session, self.bot.name, self.feeling, author.turn_id, time)

    def _feel(self, lines: list[str], current: list[str]) -> tuple[Feeling | None, list[str]]:
        """Return the feeling that these lines set, if any, and the lines to keep.

        A line that names a mood sets it, and replaces the reasons for the mood before.
        """
        given = [line.text for line in self.blocks["emotion"].lines if line.origin == "file"]
        said = lines if lines == current else [line for line in lines if line not in current]
        said = [line for line in said if line not in given]
        feeling = emotion.named_in("\n".join(said), self.bot.settings.emotion)
        return feeling, [line for line in lines if not feeling or line in said or line in given]


def is_shared(block: Block) -> bool:
    """Tell whether a block is everyone's, as a person's own and the mood are not."""
    return not block.spec.per_person and block.spec.label != "emotion"


def _tidy(wanted: Sequence[str], current: Sequence[str]) -> list[str]:
    """Return the wanted lines, less new ones that are blank or there already."""
    spelling = {line.strip(): line for line in current}
    lines: list[str] = []
    for line in wanted:
        line = line if line in current else spelling.get(line.strip(), line.rstrip())
        if lines.count(line) < max(current.count(line), bool(line.strip())):
            lines.append(line)
    return lines
