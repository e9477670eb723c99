"""Change who may read an entry or a line. Narrowing is erasing, for the wider audience."""

from collections.abc import Collection, Sequence

from sqlmodel import Session

from denizen.core.audience import is_wider, private_scope
from denizen.core.memory import (
    erasure,
    lineage,
    people,
    repeats,
    rewriting,
    traces,
    unlearned,
    withdrawal,
)
from denizen.core.memory.lineage import Lineage, Note
from denizen.core.store.tables import Entry, Line, Outgoing


def set_audience(session: Session, entry: Entry, scope: str) -> None:
    """Give an entry another audience. Those who lose it also lose all that came from it."""
    before, entry.scope = entry.scope, scope
    teller = entry.account if entry.kind == "message" else None
    if _may_read(session, entry.bot, before, scope, teller):
        return
    if entry.kind == "passage":  # or its message would give the wider audience the note again
        unlearned.never_again(session, [entry])
    elif scope.startswith("private:") and scope != private_scope(entry.account or ""):
        entry.unlearned = False  # a learning pass would read it beside its author's own DMs
        entry.details = {**entry.details, unlearned.NEVER_AGAIN: True}
    for message, job in withdrawal.withdraw_questions(session, [entry]):
        withdrawal.give_up_answering(session, message, job)
    narrowed = [entry, *follow(session, entry.bot, scope, [entry.id], teller=entry.account)]
    entries = [row for row in narrowed if isinstance(row, Entry)]
    lines = {row.id for row in narrowed if isinstance(row, Line)}
    withdrawal.withdraw_posts(session, narrowed)
    withdrawal.withdraw_notices(session)
    summaries = erasure.outdate_summaries(session, entries)
    traces.erase(session, set(), {row.id for row in entries}, lines, summaries)


def follow_line(session: Session, copies: Sequence[Line], moved: Line) -> None:
    """Erase what repeats a line for readers who have lost it. `copies` are its earlier rows."""
    bots = lineage.bots_of(session, moved)

    def has_lost(bot: str, scope: str) -> bool:
        return not _may_read(session, bot, scope, moved.scope, moved.subject or None)

    if not any(has_lost(bot, line.scope) for bot in bots for line in copies):
        return
    unlearned.never_again(session, [moved])
    repeating = [
        row
        for row in repeats.of(session, copies)
        if row is not moved and any(has_lost(bot, row.scope) for bot in bots)
    ]
    found = lineage.follow_rows(session, repeating)
    found.derived += repeating
    withdrawal.withdraw_posts(session, copies)
    erasure.empty(session, found)
    traces.erase(session, set(), set(), {line.id for line in copies})


def follow(
    session: Session,
    bot: str,
    scope: str,
    entry_ids: Collection[int],
    *,
    teller: str | None = None,
    settled: Collection[int] = (),
) -> list[Note]:
    """Take what came from these entries away from all who may not read their new `scope`.

    What their `teller` told is narrowed with them, and returned. The rest is erased, and learned
    again from its other sources. Rows of the `settled` conversations are left alone.
    """
    narrowed, doomed = [], Lineage()
    for row in lineage.follow(session, entry_ids).derived:
        if row.conversation_id in settled or _may_read(session, bot, row.scope, scope, teller):
            continue
        is_theirs = teller and row.account == teller and not _is_unsent(session, row)
        if is_theirs and is_wider(row.scope, scope):
            if isinstance(row, Line):
                rewriting.keep_hiding(session, row)
            row.scope = scope
            narrowed.append(row)
        elif row.text is not None:
            doomed.add(row)
    doomed.derived = [*doomed.entries.values(), *doomed.lines.values()]
    doomed.unusable = set(entry_ids)
    erasure.empty(session, doomed)
    return narrowed


def _is_unsent(session: Session, row: Note) -> bool:
    """Tell whether a row is a reply that has yet to be posted."""
    if not (isinstance(row, Entry) and row.kind == "message" and row.turn_id):
        return False
    return any(
        part.text for part in lineage.rows(session, Outgoing, Outgoing.turn_id, [row.turn_id])
    )


def _may_read(session: Session, bot: str, scope: str, other: str, teller: str | None) -> bool:
    """Tell whether a turn with one scope may read what a teller said in another."""
    reader = people.reader_at(session, bot, scope)
    return reader.may_read(other) or teller in reader.own_accounts
