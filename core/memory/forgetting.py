"""Do the slow parts of an erasure ahead of its last transaction, which every turn must wait for."""

import asyncio
import time
from collections.abc import Collection, Sequence

from sqlmodel import Session, col, select

from denizen.core.memory import erasure, repeats
from denizen.core.memory.blocks import BlockSpec
from denizen.core.memory.erasure import BEGUN, Ahead
from denizen.core.memory.lineage import Note, rows
from denizen.core.store import state
from denizen.core.store.database import Database, batches
from denizen.core.store.tables import Entry, Line, State, now

_AT_ONCE, _IN_A_STEP = 100, 25  # entries, each of which takes about two milliseconds
_REST = 2  # times as long as a step took, since SQLite does not queue those who wait to write


async def forget(db: Database, bot: str, account: str, specs: Sequence[BlockSpec]) -> int:
    """Erase a person on every linked account, and return how many entries went."""
    ahead = await begin(db, bot, account, specs)
    return await db.write(erasure.forget_person, bot, account, specs, ahead)


async def finish_abandoned(
    db: Database, bot: str, specs: Sequence[BlockSpec], earlier: dict[str, str]
) -> dict[str, str]:
    """Finish the erasures that have made no step since the call which returned `earlier`."""
    for account, last_step in (await db.read(_begun, bot)).items():
        if earlier.get(account) == last_step:
            await forget(db, bot, account, specs)
    return await db.read(_begun, bot)


async def begin(db: Database, bot: str, account: str, specs: Sequence[BlockSpec]) -> Ahead:
    """Erase most of a talkative person in short steps. `erasure.forget_person` must follow."""
    entries, lines = await db.read(erasure.held_on, bot, account, specs)
    ahead = await db.read(search_ahead, entries, lines)
    if len(entries) <= _AT_ONCE:
        return ahead
    # What others told of them goes first, or a step could have it learned again.
    told = await db.read(_outlived, entries, lines)

    def erase_told(session: Session) -> None:
        state.save(session, bot, BEGUN + account, now().isoformat())
        erasure.erase_notes(session, *told, ahead=ahead)

    def erase_step(session: Session, ids: list[int]) -> None:
        state.save(session, bot, BEGUN + account, now().isoformat())
        erasure.erase(session, ids)

    await db.write(erase_told)
    for step in batches(sorted(entries), _IN_A_STEP):  # a question goes before its reply
        began = time.monotonic()
        await db.write(erase_step, step)
        await asyncio.sleep(_REST * (time.monotonic() - began))
    return Ahead(erased=entries)


def search_ahead(session: Session, entry_ids: Collection[int], line_ids: Collection[int]) -> Ahead:
    """Find, in a read, the repeats that `erasure.erase_notes` will need for these rows."""
    notes = erasure.outlived(session, rows(session, Line, Line.id, line_ids), entry_ids)
    return Ahead(repeats.search(session, [note for note in notes if isinstance(note, Line)]))


def _begun(session: Session, bot: str) -> dict[str, str]:
    """Return the time of the last step, for each account that is only partly erased."""
    query = select(State).where(State.bot == bot, col(State.key).startswith(BEGUN))
    return {row.key.removeprefix(BEGUN): row.value for row in session.exec(query)}


def _outlived(
    session: Session, entry_ids: Collection[int], line_ids: Collection[int]
) -> tuple[list[int], list[int]]:
    """Return the ids of the passages and lines among these that cite none of the messages."""

    def among(table: type[Note], ids: Collection[int]) -> list[int]:
        picked = rows(session, table, table.id, ids)
        return [note.id for note in erasure.outlived(session, picked, entry_ids)]

    return among(Entry, entry_ids), among(Line, line_ids)
