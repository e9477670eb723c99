"""Back up while bots run, and restore without posting anything again."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from sqlmodel import Session, col, select, update

from denizen.core.errors import OperatorError
from denizen.core.store import state
from denizen.core.store.database import FILE_NAME
from denizen.core.store.tables import Job, Outgoing, now

RESTORED = "restored"


def back_up(data_dir: Path, target: Path) -> None:
    """One consistent file. The indexes are left out or rebuilt, since SQL holds everything."""
    if target.exists():
        raise OperatorError(f"{target}: already exists; name a new file")
    _copy(data_dir / FILE_NAME, target)


def stage_restore(source: Path, folder: Path) -> None:
    """Check a backup, and copy it into an empty folder."""
    if not source.is_file():
        raise OperatorError(f"{source}: no such file; name one that `denizen backup` wrote")
    try:
        with closing(sqlite3.connect(f"{source.resolve().as_uri()}?mode=ro", uri=True)) as backup:
            backup.execute("SELECT version_num FROM alembic_version, outbox LIMIT 1")
            sound = backup.execute("PRAGMA quick_check").fetchone() == ("ok",)
    except sqlite3.Error:
        sound = False
    if not sound:
        raise OperatorError(f"{source}: not a Denizen backup, or damaged; try another")
    _copy(source, folder / FILE_NAME)


def mark_restored(session: Session) -> int:
    """Park what may have been done after the backup was made. Returns how many jobs that is."""
    state.save(session, state.EVERY_BOT, RESTORED, now().isoformat())
    session.exec(update(Outgoing).where(col(Outgoing.receipt_id).is_(None)).values(maybe_sent=True))
    unsure = select(Job).where(col(Job.state) == "waiting", col(Job.kind).in_(["reply", "control"]))
    jobs = session.exec(unsure).all()
    for job in jobs:
        job.state, job.reason = "parked", "it may have been answered after the backup was made"
    return len(jobs)


def swap_in(staged: Path, data_dir: Path) -> Path | None:
    """Put a staged database in place. The one that was there is kept, and its path returned."""
    current = data_dir / FILE_NAME
    kept = data_dir.with_name(f"{data_dir.name}-before-restore-{now():%Y%m%d-%H%M%S}.db")
    had_one = current.exists()
    for suffix in ("", "-wal", "-shm"):
        path = Path(f"{current}{suffix}")
        if path.exists():
            shutil.move(path, f"{kept}{suffix}")
    (staged / FILE_NAME).replace(current)
    return kept if had_one else None


def _copy(source: Path, target: Path) -> None:
    partial = target.with_name(f"{target.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        partial.touch(mode=0o600)
        uri = f"{source.resolve().as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, uri=True, timeout=120)) as connection:
            connection.execute("VACUUM INTO ?", [str(partial)])
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    except (OSError, sqlite3.Error) as error:
        with suppress(OSError):
            partial.unlink()
        raise OperatorError(
            f"{target}: cannot be written ({error}); check the path and the disk"
        ) from None
