"""The operator's view of a block: edits, each line's source, history and rollback."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlmodel import Session, col, select

from denizen.core.audience import PUBLIC, Reader
from denizen.core.errors import OperatorError
from denizen.core.memory import rewriting
from denizen.core.memory.blocks import Block, BlockSpec, load_blocks
from denizen.core.memory.rewriting import Author
from denizen.core.store.tables import Entry, Line, Supersession


@dataclass(frozen=True)
class Change:
    """All that one turn, one command or one edit of the file did to a block."""

    number: int
    """The id of its last line, so numbers grow with time."""
    time: datetime
    origin: str
    scope: str
    added: list[Line]
    removed: list[Line]


def public_blocks(session: Session, specs: Sequence[BlockSpec]) -> dict[str, Block]:
    blocks = load_blocks(session, specs, Reader(frozenset([PUBLIC])))
    return {label: block for label, block in blocks.items() if not block.spec.per_person}


def set_text(session: Session, block: Block, text: str, scope: str = PUBLIC) -> None:
    lines = [line.rstrip() for line in text.splitlines()]
    learned = {line.text for line in block.lines if line.origin == "learned"}
    size = len("\n".join(line for line in lines if line not in learned))
    if size > block.spec.limit:
        raise OperatorError(
            f"'{block.spec.label}' would have {size} characters, and its limit is "
            f"{block.spec.limit}; shorten the text, or raise `limit` under `blocks` in the bot file"
        )
    spelling = {text.rstrip(): text for text in block.texts}
    rewriting.rewrite(session, block, [spelling.get(line, line) for line in lines], Author(scope))


def append(session: Session, block: Block, text: str, scope: str = PUBLIC) -> None:
    set_text(session, block, f"{block.text}\n{text}", scope)


def replace_text(session: Session, block: Block, old: str, new: str) -> None:
    """Each line that changes keeps its audience."""
    lines = [line for line in block.lines if old in (line.text or "")]
    if not old or not lines:
        raise OperatorError(f"no line of '{block.spec.label}' holds that text; copy it exactly")
    for line in lines:
        alone = replace(block, lines=[line], subject=line.subject or block.subject)
        author = Author(scope=line.scope, conversation_id=line.conversation_id)
        rewriting.revise(session, alone, (line.text or "").replace(old, new).strip(), author)


def set_audience(session: Session, row: Line | Entry, scope: str) -> None:
    """Only a person, for their own notes, or the operator may call this; never a model."""
    row.scope = scope
    if isinstance(row, Line):
        rewriting.inherit_supersessions(session, row)


def changes(session: Session, block: Block, subjects: Sequence[str]) -> list[Change]:
    """Oldest first."""
    lines = {line.id: line for line in _every_line(session, block, subjects)}
    replaced: dict[int, list[int]] = {}
    for row in _supersessions(session, block):
        replaced.setdefault(row.new_id, []).append(row.old_id)
    groups: dict[datetime, list[Line]] = {}
    for line in lines.values():
        groups.setdefault(line.created, []).append(line)
    return [
        Change(
            number=group[-1].id,
            time=time,
            origin=group[0].origin,
            scope=group[0].scope,
            added=[line for line in group if line.text],
            removed=[
                lines[old]
                for old in sorted({old for line in group for old in replaced.get(line.id, [])})
                if old in lines and lines[old].text
            ],
        )
        for time, group in groups.items()
    ]


def roll_back(session: Session, block: Block, subjects: Sequence[str], number: int) -> None:
    """Make the block read, for every audience, as it did after a change.

    It is itself a change, and can be rolled back. The file's lines follow the file, and what was
    erased stays erased.
    """
    lines = _every_line(session, block, subjects)
    if number and number not in {line.id for line in lines}:
        raise OperatorError(f"'{block.spec.label}' has no change {number}; see `memory history`")
    later = {line.id for line in lines if line.id > number and line.origin != "file"}
    newer: dict[int, set[int]] = {}
    for row in _supersessions(session, block):
        newer.setdefault(row.old_id, set()).add(row.new_id)
    author, copies = Author(), {}
    for line in (line for line in lines if line.text is not None):
        its = replace(author, scope=line.scope, conversation_id=line.conversation_id)
        where = replace(block, subject=line.subject)
        hidden_since = newer.get(line.id, set()) & later
        if line.id in later:
            rewriting.retire(session, where, [line], its)
        elif hidden_since:  # its copy takes over, so a file must no longer count it as its own
            origin = "file" if line.origin == "file" else "operator"
            rewriting.retire(session, where, [line], replace(its, origin=origin))
        if line.id not in later and hidden_since:
            copies[line.id] = rewriting.copy(session, where, line, its).id
    for original, copy in copies.items():  # what hid a line back then hides its copy
        session.add_all(Supersession(old_id=copy, new_id=key) for key in newer[original] - later)


def _supersessions(session: Session, block: Block) -> list[Supersession]:
    query = select(Supersession).join(Line, col(Line.id) == Supersession.new_id)
    return list(
        session.exec(query.where(Line.home == block.spec.home, Line.label == block.spec.label))
    )


def _every_line(session: Session, block: Block, subjects: Sequence[str]) -> list[Line]:
    query = select(Line).where(Line.home == block.spec.home, Line.label == block.spec.label)
    query = query.where(col(Line.subject).in_(["", *subjects]))
    return list(session.exec(query.order_by(col(Line.id))))
