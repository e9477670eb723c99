"""Blocks, as one reader sees them: the lines it may read that no such line supersedes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from sqlalchemy import ColumnElement, text
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, exists, select

from denizen.config.bot import BUILT_IN_LABELS, BlockSettings, BotSettings, Writer
from denizen.core.audience import PUBLIC, Reader
from denizen.core.store.prepared import Clauses, Filter, Rows, given
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Line, Supersession

SHARED = ""
CREATED_LIMIT = 2000
_ROOM_TO_GROW = 2000
_HEIR = aliased(Line)
_FOR_ALL_ITS_READERS = (col(_HEIR.scope).in_([PUBLIC, Line.scope]),)
_LABELLED = one_of(col(Line.label) + "", given("labels"))  # "+": or buried lines are read too
_OURS = (one_of(Line.home, given("homes")), one_of(Line.subject, given("subjects")))
_IS_LIVE = text("line.text IS NOT NULL AND NOT line.buried")  # as its index has it
_LIVE = Rows(Line, *_OURS, _IS_LIVE, order=(Line.position, Line.id))
_EVER = Rows(Line, *_OURS, col(Line.text).is_not(None), order=(Line.position, Line.id))


@dataclass(frozen=True)
class BlockSpec:
    label: str
    description: str
    home: str
    limit: int = 5000
    value: str = ""
    writable_by: Writer = "bot"
    per_person: bool = False
    created: bool = False
    """By the bot, and not in a file."""
    has_own_description: bool = False
    """Whether the operator described it, which is worth showing even for a built-in block."""


@dataclass
class Block:
    spec: BlockSpec
    lines: list[Line]
    subject: str = ""
    """The account that new lines are filed under, in a block kept for each person."""
    headings: list[Line] = field(default_factory=list)
    """The lines that describe a block that the bot created."""
    overflow: list[Line] = field(default_factory=list)
    """Learned lines that the reader may read, and that are too old to show."""

    @property
    def shown(self) -> list[Line]:
        """Return the lines without repeats, which two turns make by adding the same one at once."""
        first = {line.text: line.id for line in reversed(self.lines)}
        return [x for x in self.lines if x.origin == "file" or first[x.text] == x.id]

    @property
    def texts(self) -> list[str]:
        return [line.text or "" for line in self.shown]

    @property
    def text(self) -> str:
        return "\n".join(self.texts)

    def within(self, characters: int) -> "Block":
        """Cut the block to the operator's lines and the newest learned ones that fit."""
        if len(self.text) <= characters:
            return self
        kept = {line.id for line in self.lines if line.is_operators}
        room = characters + 1 - sum(_size(line) for line in self.lines if line.id in kept)
        for line in sorted(self.lines, key=lambda line: -line.id):
            if line.id not in kept and _size(line) <= room:
                kept.add(line.id)
                room -= _size(line)
        return replace(
            self,
            lines=[line for line in self.lines if line.id in kept],
            overflow=[*self.overflow, *(line for line in self.lines if line.id not in kept)],
        )


def _size(line: Line) -> int:
    return len(line.text or "") + 1


def block_specs(bot: str, settings: BotSettings, shared: list[BlockSettings]) -> list[BlockSpec]:
    persona, policies = settings.persona.strip(), settings.policies.strip()
    rules_limit = len(policies) + _ROOM_TO_GROW
    built_in = [
        BlockSpec("policies", "Rules you always follow", bot, rules_limit, policies, "operator"),
        BlockSpec("persona", "Who you are", bot, len(persona) + _ROOM_TO_GROW, persona, "owners"),
        BlockSpec("emotion", "How you feel, and why", bot, 500),
        BlockSpec("human", "What you know of this person", bot, per_person=True),
    ]
    specs = {spec.label: spec for spec in built_in}
    attached = [(SHARED, block) for block in shared if block.label in settings.shared_blocks]
    for home, block in [*((bot, block) for block in settings.blocks), *attached]:
        changes = block.model_dump(exclude_unset=True, exclude={"read_only"})
        if block.label in BUILT_IN_LABELS:
            changes.pop("per_person", None)
        if not block.value:  # an empty one must not wipe the persona
            changes.pop("value", None)
        changes["has_own_description"] = bool(block.description)
        if block.read_only or block.label == "policies":
            changes["writable_by"] = "operator"
        specs[block.label] = replace(specs.get(block.label, BlockSpec("", "", home)), **changes)
    if not settings.emotion.enabled:
        del specs["emotion"]
    return list(specs.values())


def visible_lines(
    session: Session,
    homes: Iterable[str],
    reader: Reader,
    subjects: Sequence[str],
    *,
    operator: bool = False,
    labels: Sequence[str] | None = None,
) -> list[Line]:
    """Return the current lines that a reader sees.

    The operator is shown each line that some audience still sees.
    """
    heirs = _FOR_ALL_ITS_READERS if operator else reader.on_lines(_HEIR).clauses
    where = reader.on_lines() & Filter(_not_superseded(heirs))
    if labels is not None:
        where &= Filter(_LABELLED, labels=labels)
    query = _EVER if reader.reads_buried else _LIVE
    return query.all(session, where, homes=set(homes), subjects={"", *subjects})


@lru_cache(maxsize=8)
def _not_superseded(heirs: Clauses) -> ColumnElement[bool]:
    return ~exists().where(
        col(Supersession.old_id) == Line.id,
        col(Supersession.new_id) == _HEIR.id,
        one_of(col(_HEIR.subject) + "", given("subjects")),
        *heirs,
    )


def load_blocks(
    session: Session,
    specs: Sequence[BlockSpec],
    reader: Reader,
    account: str = "",
    linked: Sequence[str] = (),
    *,
    operator: bool = False,
) -> dict[str, Block]:
    """Load each block that a reader sees, with one person's own.

    If every spec is for a person's own block, no other block is read.
    """
    found: dict[tuple[str, str], list[Line]] = defaultdict(list)
    homes = {spec.home for spec in specs}
    only = [spec.label for spec in specs] if all(spec.per_person for spec in specs) else None
    subjects = [account, *linked]
    for line in visible_lines(session, homes, reader, subjects, operator=operator, labels=only):
        found[line.home, line.label].append(line)
    blocks = {}
    for spec in specs:
        lines = [line for line in found[spec.home, spec.label] if not line.heading]
        lines = [line for line in lines if spec.per_person or not line.subject]
        blocks[spec.label] = Block(spec, lines, account if spec.per_person else "")
    for (home, label), lines in found.items():
        if label not in blocks and (block := _created_block(session, home, label, lines)):
            blocks[label] = block
    return {label: block.within(block.spec.limit) for label, block in blocks.items()}


def _created_block(session: Session, home: str, label: str, lines: list[Line]) -> Block | None:
    """Build a block that the bot created from its lines, or return None if it is gone.

    It lasts while a reader sees any of it, so removing one takes no line that was not seen.
    """
    headings = [line for line in lines if line.heading]
    body = [line for line in lines if not (line.heading or line.subject or line.origin == "file")]
    ever = select(Line.id).where(Line.home == home, Line.subject == "", Line.label == label)
    if home == SHARED or not (
        headings or (body and session.exec(ever.where(col(Line.heading))).first())
    ):
        return None  # it was dropped from the bot's file
    description = (headings[0].text or "") if headings else ""
    return Block(
        BlockSpec(label, description, home, CREATED_LIMIT, created=True), body, "", headings
    )
