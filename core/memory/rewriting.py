"""Store a change to a block as the difference from what its writer saw.

Lines that the writer did not see are not touched, so hidden and concurrent ones survive.
"""

from collections.abc import Collection, Sequence
from math import inf

from sqlalchemy import ColumnElement
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, delete, exists, select, update

from denizen.core.audience import PUBLIC
from denizen.core.memory import sources
from denizen.core.memory.blocks import SHARED, Block, BlockSpec
from denizen.core.memory.sources import Author
from denizen.core.search.words import share_found
from denizen.core.store.database import batches
from denizen.core.store.sql import one_of
from denizen.core.store.tables import Entry, Line, Supersession, Turn

FILE_POSITION = -1e9  # the file's lines start above anything that is learned
_MOSTLY = 2 / 3

__all__ = ["Author"]


def rewrite(session: Session, block: Block, texts: Sequence[str], author: Author) -> None:
    """Make a block read as these texts.

    Lines whose text stays keep their place, audience and sources.
    """
    removed = [line for line in block.lines if line.text not in texts]
    added = [
        _add(session, block, text, position, author)
        for text, position in _placed(block.lines, removed, texts)
    ]
    gone = {line.text for line in removed}
    twins = [line for line in block.overflow if line.text in gone]  # or they would take its place
    blank = None
    for old in [*removed, *twins]:
        heirs = [new for new in added if share_found(old.text or "", new.text or "") >= _MOSTLY]
        if not heirs:
            heirs = [new for new in added if new.position == old.position]
        if not heirs:
            blank = blank or _add(session, block, None, old.position, author)
            heirs = [blank]
        session.add_all(Supersession(old_id=old.id, new_id=heir.id) for heir in heirs)
    _bury(session, [*removed, *twins])


def create(session: Session, block: Block, author: Author) -> None:
    heading = _add(session, block, block.spec.description, 0, author)
    heading.heading = True
    sources.record_labels(session, heading, block.spec.label, author)


def update_line(session: Session, block: Block, old: Line, text: str, author: Author) -> None:
    """Replace one line by a newer fact, which has sources of its own."""
    new = _add(session, block, text, old.position, author)
    session.add(Supersession(old_id=old.id, new_id=new.id))
    _bury(session, [old])


def copy(session: Session, block: Block, line: Line, author: Author) -> Line:
    new = _add(session, block, line.text, line.position, author)
    new.heading, new.origin = line.heading, line.origin
    new.role, new.account, new.name, new.said = line.role, line.account, line.name, line.said
    sources.link(session, new, sources.of(session, Line, [line.id]))
    return new


def retire(session: Session, block: Block, lines: Sequence[Line], author: Author) -> None:
    blank = _add(session, block, None, 0, author)
    session.add_all(Supersession(old_id=line.id, new_id=blank.id) for line in lines)
    _bury(session, lines)


def unlink(session: Session, erased: set[int]) -> None:
    """Bring back what these erased lines replaced, unless a later line replaced them in turn."""
    heirs: dict[int, set[int]] = {}
    for ids in batches(erased):
        touching = col(Supersession.new_id).in_(ids) | col(Supersession.old_id).in_(ids)
        for link in session.exec(select(Supersession).where(touching)):
            heirs.setdefault(link.old_id, set()).add(link.new_id)
    earlier = heirs.keys() - erased
    for old in earlier:
        reached, newest = set(), heirs[old] & erased
        while newest:
            reached |= newest
            newest = {new for key in newest & erased for new in heirs.get(key, ())} - reached
        for new in reached - erased:
            session.merge(Supersession(old_id=old, new_id=new))
    for ids in batches(erased):
        session.exec(delete(Supersession).where(col(Supersession.new_id).in_(ids)))
    for ids in batches(earlier):
        review_buried(session, one_of(Line.id, ids))


def keep_hiding(session: Session, line: Line) -> None:
    """Keep what a line replaced hidden from its present readers. Call this before it narrows."""
    replaced = session.exec(select(Supersession.old_id).where(Supersession.new_id == line.id)).all()
    if replaced:
        block = Block(BlockSpec(line.label, "", line.home), [], line.subject)
        blank = _add(session, block, None, line.position, Author(line.scope))
        sources.link(session, blank, sources.of(session, Line, [line.id]))
        session.add_all(Supersession(old_id=key, new_id=blank.id) for key in replaced)


def review_buried(session: Session, *which: ColumnElement[bool]) -> None:
    """Mark the lines that are superseded for all their readers, so that no turn reads them.

    Call this when lines change their audience, or no longer supersede others.
    """
    heir = aliased(Line)
    # A person's DM reads their own lines from any room, but not the operator's for that room.
    in_their_dm = col(heir.conversation_id).is_not(None) | col(Line.conversation_id).is_(None)
    same_readers = (col(heir.scope) == Line.scope) & ((col(Line.subject) == "") | in_their_dm)
    for_all = exists().where(
        col(Supersession.old_id) == Line.id,
        col(Supersession.new_id) == heir.id,
        col(heir.subject) == Line.subject,
        (col(heir.scope) == PUBLIC) | same_readers,
    )
    wrong = update(Line).where(col(Line.buried) != for_all, *which)
    session.exec(wrong.values(buried=for_all).execution_options(synchronize_session=False))


def _bury(session: Session, lines: Sequence[Line]) -> None:
    if lines:
        review_buried(session, one_of(Line.id, [line.id for line in lines]))


def sync_file(session: Session, spec: BlockSpec) -> None:
    """Bring the lines that came from the operator's file up to date, and no others."""
    # A block that the bot created is the file's from the day that the file declares it.
    its = [col(Line.home) == spec.home, col(Line.subject) == "", col(Line.label) == spec.label]
    session.exec(update(Line).where(*its, col(Line.heading)).values(heading=False, text=None))
    newer = aliased(Line)
    replaced = exists().where(
        col(Supersession.old_id) == Line.id,
        col(Supersession.new_id) == newer.id,
        col(newer.origin) == "file",
    )
    query = select(Line).where(*its, Line.origin == "file")
    query = query.where(col(Line.text).is_not(None), ~replaced).order_by(col(Line.position))
    stale = list(session.exec(query))
    block, author = Block(spec, []), Author(origin="file")
    for index, text in enumerate(spec.value.strip().splitlines()):
        line = next((line for line in stale if line.text == text), None)
        if line is None:
            _add(session, block, text, FILE_POSITION + index, author)
        else:
            stale.remove(line)
            line.position = FILE_POSITION + index
    if stale:
        retire(session, block, stale, author)


def assign_roles(session: Session, bot: str, owners: Collection[str]) -> None:
    """Say on whose word the first release learned its shared lines, which it did not record.

    Who the owners are is in the bot's file, so a migration cannot tell. Each line is judged once.
    """
    shared = select(Line).join(Turn, col(Turn.id) == Line.turn_id).where(Turn.bot == bot)
    shared = shared.where(col(Line.home).in_([bot, SHARED]), Line.subject == "")
    unjudged = shared.where(
        Line.origin == "learned", col(Line.said).is_(None), Line.role == "person"
    )
    for line in session.exec(unjudged).all():
        line.said, turn = line.created, session.get_one(Turn, line.turn_id)
        if turn.kind != "reply" or line.label == "emotion":
            continue
        details = select(Entry.details).where(Entry.turn_id == turn.id, Entry.author == "person")
        if turn.account in owners or (turn.account or "").startswith("terminal:"):
            line.role = "operator"
        elif any(one.get("staff") for one in session.exec(details)):
            line.role = "staff"


def inherit_supersessions(session: Session, line: Line) -> None:
    """Make a line directly supersede all that came before it.

    For a line that was widened: its new readers cannot see the steps that led to it.
    """
    direct = select(Supersession.old_id).where(Supersession.new_id == line.id)
    chain = direct.cte(recursive=True)
    chain = chain.union(
        select(Supersession.old_id).join(chain, col(Supersession.new_id) == chain.c.old_id)
    )
    earlier = set(session.exec(select(chain.c.old_id))) - set(session.exec(direct))
    session.add_all(Supersession(old_id=key, new_id=line.id) for key in sorted(earlier))


def sources_of(session: Session, line_ids: Sequence[int]) -> list[int]:
    return sources.cited_by(session, Line, line_ids)


def _placed(
    seen: Sequence[Line], removed: Sequence[Line], texts: Sequence[str]
) -> list[tuple[str, float]]:
    """Return each new text with a position between those of its kept neighbours."""
    positions = {line.text: line.position for line in seen if line not in removed}
    last = max([0, *(line.position for line in seen)])
    placed, before = [], None
    for index, text in enumerate(texts):
        if text not in positions and text.strip():
            following = (positions[later] for later in texts[index:] if later in positions)
            after = next((p for p in following if before is None or p > before), None)
            low, high = -inf if before is None else before, inf if after is None else after
            if vacated := [line.position for line in removed if low < line.position < high]:
                positions[text] = min(vacated)  # so it keeps its place among hidden lines too
            elif after is None:
                last = positions[text] = last + 1
            else:
                positions[text] = after - 1 if before is None else (before + after) / 2
            placed.append((text, positions[text]))
        before = positions.get(text, before) if text.strip() else before
    return placed


def _add(session: Session, block: Block, text: str | None, position: float, author: Author) -> Line:
    line = Line(
        home=block.spec.home,
        label=block.spec.label,
        subject=block.subject,
        text=text,
        position=position,
        scope=author.scope,
        origin=author.origin,
        role=author.role,
        account=author.account,
        name=author.name,
        said=author.said,
        created=author.time,
        conversation_id=author.conversation_id,
        turn_id=author.turn_id,
    )
    session.add(line)
    session.flush()
    sources.record(session, line, text or "", author)
    return line
