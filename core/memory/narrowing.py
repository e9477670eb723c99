"""Change who may read a message or a passage. Narrowing is erasing, for the wider audience."""

from collections.abc import Collection

from sqlmodel import Session

from denizen.core.audience import Reader, is_wider
from denizen.core.memory import erasure, lineage, people, rewriting, traces, withdrawal
from denizen.core.memory.lineage import Lineage, Note
from denizen.core.store.tables import Entry, Line


def set_audience(session: Session, entry: Entry, scope: str) -> None:
    """Give an entry another audience. Those who lose it also lose all that came from it."""
    before, entry.scope = entry.scope, scope
    if before == scope or is_wider(scope, before):
        return
    narrowed = [entry, *follow(session, entry.bot, scope, [entry.id], teller=entry.account)]
    entries = [row for row in narrowed if isinstance(row, Entry)]
    lines = {row.id for row in narrowed if isinstance(row, Line)}
    withdrawal.withdraw_posts(session, entries)
    withdrawal.withdraw_notices(session)
    summaries = erasure.outdate_summaries(session, entries)
    traces.erase(session, set(), {row.id for row in entries}, lines, summaries)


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
        if teller and row.account == teller and is_wider(row.scope, scope):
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


def _may_read(session: Session, bot: str, scope: str, other: str, teller: str | None) -> bool:
    """Tell whether a turn with one scope may read what a teller said in another."""
    kind, _, account = scope.partition(":")
    if kind != "private":
        return Reader.at(scope).may_read(other)
    person = people.find(session, bot, account)
    reader = Reader.at(scope, person.accounts, person.communities)
    return reader.may_read(other) or teller in person.accounts
