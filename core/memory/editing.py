"""The operator's view of a block: edits, each line's source, history and rollback."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import ColumnElement
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from denizen.core.audience import PUBLIC
from denizen.core.base.errors import OperatorError
from denizen.core.memory import lineage, narrowing, rewriting
from denizen.core.memory.blocks import Block
from denizen.core.memory.rewriting import Author
from denizen.core.store.tables import Line, Supersession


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


def set_text(session: Session, block: Block, text: str, scope: str = PUBLIC) -> None:
    """Rewrite a block. Lines with no room to show go too, or they would come back into view."""
    whole = replace(block, lines=[*block.lines, *block.overflow], overflow=[])
    spelling = {text.rstrip(): text for text in whole.texts}
    lines = [spelling.get(line.rstrip(), line.rstrip()) for line in text.splitlines()]
    learned = {line.text for line in whole.lines if line.origin == "learned"}
    require_room(block, [line for line in lines if line not in learned])
    rewriting.rewrite(session, whole, lines, Author(scope))


def append(session: Session, block: Block, text: str, scope: str = PUBLIC) -> None:
    """Add lines. They are the operator's from now on, even if the bot had learned the same."""
    given = replace(block, lines=[line for line in block.lines if line.origin != "learned"])
    new = [line.rstrip() for line in text.splitlines() if line.rstrip() not in given.texts]
    require_room(block, [*given.texts, *new])
    others = replace(block, lines=[x for x in block.lines if x in given.lines or x.text not in new])
    rewriting.rewrite(session, others, [*others.texts, *new], Author(scope))


def require_room(block: Block, lines: Sequence[str]) -> None:
    """Refuse lines that would not fit in a block."""
    size = len("\n".join(lines))
    if size > block.spec.limit:
        raise OperatorError(
            f"'{block.spec.label}' would have {size} characters, and its limit is "
            f"{block.spec.limit}; shorten the text, or raise `limit` under `blocks` in the bot file"
        )


def replace_text(session: Session, block: Block, old: str, new: str) -> None:
    """Replace some words wherever a block has them. Each line that changes keeps its audience."""
    lines = [line for line in block.lines if old in (line.text or "")]
    if not old or not lines:
        raise OperatorError(f"no line of '{block.spec.label}' holds that text; copy it exactly")
    if len(new) > len(old):
        require_room(block, [block.text.replace(old, new)])
    author = Author()
    for line in lines:
        _replace(session, block, line, (line.text or "").replace(old, new), line.scope, author)


def edit_line(session: Session, block: Block, line: Line, text: str, scope: str) -> Line | None:
    """Reword a line or change its audience, as one change. `block` is as `scope` sees it.

    Returns the line that takes its place, or None if it was removed or nothing changed.
    """
    text, was = text.strip(), (line.text or "").strip()
    if (text, scope) == (was, line.scope):
        return None
    others = [one for one in block.lines if one.id != line.id]
    if len(text) > len(was):
        require_room(block, [*replace(block, lines=others).texts, text])
    elif text and scope != line.scope and line.origin != "learned":
        require_room(block, [*(one.text or "" for one in others if one.origin != "learned"), text])
    return _replace(session, block, line, text, scope, Author())


def copies_of(session: Session, line_ids: Iterable[int]) -> set[int]:
    """Return these lines with the copies that rollbacks and changes of audience made of them."""
    old, new = aliased(Line), aliased(Line)
    links = select(old.id, new.id).select_from(Supersession)
    links = links.join(old, col(old.id) == Supersession.old_id)
    links = links.join(new, col(new.id) == Supersession.new_id).where(old.text == new.text)
    found, fresh = set[int](), set(line_ids)
    while fresh:
        found |= fresh
        near = col(Supersession.old_id).in_(fresh) | col(Supersession.new_id).in_(fresh)
        fresh = {key for pair in session.exec(links.where(near)) for key in pair} - found
    return found


def _replace(
    session: Session, block: Block, line: Line, text: str, scope: str, author: Author
) -> Line | None:
    text = " ".join(text.splitlines()).strip()
    where = replace(block, lines=[line], subject=line.subject or block.subject)
    author = replace(author, scope=line.scope, conversation_id=line.conversation_id)
    if not text or scope != line.scope:  # its readers until now see neither it nor what it replaced
        rewriting.retire(session, where, [line], author)
    if not text:
        return None
    copies = lineage.rows(session, Line, Line.id, copies_of(session, [line.id]))
    new = _copy(session, where, line, replace(author, scope=scope))
    if text != (line.text or "").strip():
        new.text, new.origin, new.turn_id = text, "operator", None
        new.account, new.name, new.said = None, "", None
    if scope != line.scope:
        rewriting.inherit_supersessions(session, new)
        narrowing.follow_line(session, copies, new)
    rewriting.review_buried(session, *_lines_of_people(block, [line.subject, where.subject]))
    return new


def _copy(session: Session, block: Block, line: Line, author: Author) -> Line:
    """Store a line again, with its sources and its turn, in place of the original."""
    author = replace(author, conversation_id=line.conversation_id, turn_id=line.turn_id)
    new = rewriting.copy(session, block, line, author)
    session.add(Supersession(old_id=line.id, new_id=new.id))
    return new


def changes(session: Session, block: Block, subjects: Sequence[str]) -> list[Change]:
    """Return each change to a block, oldest first."""
    lines = {line.id: line for line in _every_line(session, block, subjects)}
    replaced: dict[int, list[int]] = defaultdict(list)
    for old_id, new_id in _supersessions(session, block):
        replaced[new_id].append(old_id)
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


def roll_back(
    session: Session,
    block: Block,
    subjects: Sequence[str],
    number: int,
    author: Author,
    *,
    renew: bool = False,
) -> list[Line]:
    """Make the block read, for every audience, as it did after a change. Returns its lines.

    It is itself a change, and can be rolled back. The file's lines follow the file, and what was
    erased stays erased. With `renew`, that change's lines are stored again even if they still show.
    """
    lines = {line.id: line for line in _every_line(session, block, subjects)}
    change = [x for x in lines.values() if number in lines and x.created == lines[number].created]
    if number and (not change or change[-1].id != number):
        raise OperatorError(f"'{block.spec.label}' has no change {number}; see `memory history`")
    later = {key for key, line in lines.items() if key > number and line.origin != "file"}
    renewed = {line.id for line in change if renew and line.origin != "file"}
    newer: dict[int, set[int]] = defaultdict(set)
    for old_id, new_id in _supersessions(session, block):
        newer[old_id].add(new_id)
    undone: dict[tuple[str, str, int | None], list[Line]] = defaultdict(list)
    for line in (line for line in lines.values() if line.text is not None):
        if line.id in later:
            undone[line.subject, line.scope, line.conversation_id].append(line)
            continue
        heirs = newer[line.id] - later
        was_gone = any(_hides_from_all(lines[key], line) for key in heirs if key in lines)
        if (newer[line.id] & later or line.id in renewed) and not was_gone:
            where = replace(block, subject=line.subject)
            copy = _copy(session, where, line, replace(author, scope=line.scope))
            # What hid a line from some readers back then hides its copy.
            session.add_all(Supersession(old_id=copy.id, new_id=key) for key in heirs)
    for (subject, scope, conversation_id), group in undone.items():
        its = replace(author, scope=scope, conversation_id=conversation_id)
        rewriting.retire(session, replace(block, subject=subject), group, its)
    rewriting.review_buried(session, *_lines_of_people(block, subjects))
    return change


def _hides_from_all(heir: Line, line: Line) -> bool:
    if heir.subject not in ("", line.subject):
        return False
    # A person's DM reads their own lines from any room, but not the operator's for that room.
    only_in_dm = line.subject and line.conversation_id and not heir.conversation_id
    return heir.scope == PUBLIC or (heir.scope == line.scope and not only_in_dm)


def _lines_of(block: Block) -> list[ColumnElement[bool]]:
    return [col(Line.home) == block.spec.home, col(Line.label) == block.spec.label]


def _lines_of_people(block: Block, subjects: Sequence[str]) -> list[ColumnElement[bool]]:
    return [*_lines_of(block), col(Line.subject).in_(["", *subjects])]


def _supersessions(session: Session, block: Block) -> Sequence[tuple[int, int]]:
    query = select(Supersession.old_id, Supersession.new_id).where(*_lines_of(block))
    return session.exec(query.join(Line, col(Line.id) == Supersession.new_id)).all()


def _every_line(session: Session, block: Block, subjects: Sequence[str]) -> list[Line]:
    query = select(Line).where(*_lines_of_people(block, subjects))
    return list(session.exec(query.order_by(col(Line.id))))
