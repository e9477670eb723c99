"""The operator's view of a block: edits, each line's source, history and rollback."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlmodel import Session, col, select

from denizen.core.audience import PUBLIC, Reader
from denizen.core.base.errors import OperatorError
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
    blocks = load_blocks(session, specs, Reader.at(PUBLIC))
    return {label: block for label, block in blocks.items() if not block.spec.per_person}


def set_text(session: Session, block: Block, text: str, scope: str = PUBLIC) -> None:
    """Lines that there was no room to show go too, or they would come back into view."""
    whole = replace(block, lines=[*block.lines, *block.overflow], overflow=[])
    spelling = {text.rstrip(): text for text in whole.texts}
    lines = [spelling.get(line.rstrip(), line.rstrip()) for line in text.splitlines()]
    learned = {line.text for line in whole.lines if line.origin == "learned"}
    _require_room(block, [line for line in lines if line not in learned])
    rewriting.rewrite(session, whole, lines, Author(scope))


def append(session: Session, block: Block, text: str, scope: str = PUBLIC) -> None:
    """The line is the operator's from now on, even if the bot had learned the same."""
    given = replace(block, lines=[line for line in block.lines if line.origin != "learned"])
    new = [line.rstrip() for line in text.splitlines() if line.rstrip() not in given.texts]
    _require_room(block, [*given.texts, *new])
    others = replace(block, lines=[x for x in block.lines if x in given.lines or x.text not in new])
    rewriting.rewrite(session, others, [*others.texts, *new], Author(scope))


def _require_room(block: Block, lines: Sequence[str]) -> None:
    size = len("\n".join(lines))
    if size > block.spec.limit:
        raise OperatorError(
            f"'{block.spec.label}' would have {size} characters, and its limit is "
            f"{block.spec.limit}; shorten the text, or raise `limit` under `blocks` in the bot file"
        )


def replace_text(session: Session, block: Block, old: str, new: str) -> None:
    """Each line that changes keeps its audience."""
    lines = [line for line in block.lines if old in (line.text or "")]
    if not old or not lines:
        raise OperatorError(f"no line of '{block.spec.label}' holds that text; copy it exactly")
    author = Author()
    for line in lines:
        alone = replace(block, lines=[line], subject=line.subject or block.subject)
        its = replace(author, scope=line.scope, conversation_id=line.conversation_id)
        text = " ".join((line.text or "").replace(old, new).splitlines()).strip()
        _require_room(block, [text])
        rewriting.revise(session, alone, text, its)


def set_audience(session: Session, row: Line | Entry, scope: str) -> None:
    """Only a person, for their own notes, or the operator may call this; never a model."""
    row.scope = scope
    if isinstance(row, Line):
        rewriting.inherit_supersessions(session, row)
        rewriting.review_buried(session, col(Line.home) == row.home)


def changes(session: Session, block: Block, subjects: Sequence[str]) -> list[Change]:
    """Oldest first."""
    lines = {line.id: line for line in _every_line(session, block, subjects)}
    replaced: dict[int, list[int]] = defaultdict(list)
    for row in _supersessions(session, block):
        replaced[row.new_id].append(row.old_id)
    groups: dict[datetime, list[Line]] = {}
    for line in lines.values():
        groups.setdefault(line.created, []).append(line)
    found = []
    gone: set[int] = set()  # for all their readers; a rollback supersedes such lines again
    for time, group in groups.items():
        pairs = [(lines[key], new) for new in group for key in replaced[new.id] if key in lines]
        removed = {old.id: old for old, _ in pairs if old.text and old.id not in gone}
        gone |= {old.id for old, new in pairs if new.scope in (PUBLIC, old.scope)}
        found.append(
            Change(
                number=group[-1].id,
                time=time,
                origin=group[0].origin if len({x.origin for x in group}) == 1 else "operator",
                scope=", ".join(sorted({line.scope for line in group})),
                added=[line for line in group if line.text],
                removed=[removed[key] for key in sorted(removed)],
            )
        )
    return found


def roll_back(session: Session, block: Block, subjects: Sequence[str], number: int) -> None:
    """Make the block read, for every audience, as it did after a change.

    It is itself a change, and can be rolled back. The file's lines follow the file, and what was
    erased stays erased.
    """
    lines = _every_line(session, block, subjects)
    if number and number not in {change.number for change in changes(session, block, subjects)}:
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
