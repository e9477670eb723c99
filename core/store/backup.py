"""Back up while bots run, and restore without posting anything again."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from sqlmodel import Session, col, select, update

from denizen.core.base.errors import OperatorError
from denizen.core.store import state
from denizen.core.store.backend import StoreError
from denizen.core.store.sqlite import FILE_NAME, explained, is_ours
from denizen.core.store.tables import Job, Outgoing, now

_RESTORED = "restored"
_STAGING = ".restoring"
# Any other kind of job may say or do something on a platform.
_SAFE_TO_REPEAT = ("context", "delete", "sleep", "fold")


def back_up(data_dir: Path, target: Path) -> None:
    """Copy the database to one consistent file. Chroma is left out, since SQL holds everything."""
    source = data_dir / FILE_NAME
    with explained(source), closing(_read_only(source)) as connection:
        if not is_ours(connection):
            raise OperatorError(f"{source}: not Denizen's database; fix data_dir")
        _copy(connection, target)


@contextmanager
def staging(data_dir: Path) -> Iterator[Path]:
    """Give a restore an empty folder, in place of any that a killed restore left."""
    clear_staging(data_dir)
    (folder := data_dir / _STAGING).mkdir(mode=0o700)
    try:
        yield folder
    finally:
        clear_staging(data_dir)


def clear_staging(data_dir: Path) -> None:
    """Remove what a killed restore left, since it holds words that forgetting does not reach."""
    # Release 0.1.0 staged in a folder with a random name.
    copies = [*data_dir.glob(f"tmp????????/{FILE_NAME}"), *data_dir.glob("tmp????????/.denizen-*")]
    for folder in {data_dir / _STAGING, *(copy.parent for copy in copies)}:
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)


def stage_restore(source: Path, folder: Path) -> None:
    """Check a backup, and copy it into an empty folder."""
    if not os.path.isfile(source):  # noqa: PTH113 (pathlib raises for a name that is too long)
        raise OperatorError(f"{source}: no such file; name one that `denizen backup` wrote")
    with suppress(sqlite3.Error), closing(_read_only(source)) as backup:
        if is_ours(backup) and backup.execute("PRAGMA quick_check").fetchone() == ("ok",):
            return _copy(backup, folder / FILE_NAME)
    raise OperatorError(f"{source}: not a Denizen backup, or damaged or unreadable; try another")


def mark_restored(session: Session) -> int:
    """Park what may have been done after the backup was made. Returns how many jobs that is.

    Posts too: looking before sending misses one that was retracted, or sent long ago.
    """
    state.save(session, state.EVERY_BOT, _RESTORED, now().isoformat())
    session.exec(update(Outgoing).where(col(Outgoing.receipt_id).is_(None)).values(maybe_sent=True))
    unsure = select(Job).where(
        col(Job.state).in_(["waiting", "held"]), col(Job.kind).not_in(_SAFE_TO_REPEAT)
    )
    jobs = session.exec(unsure).all()
    for job in jobs:
        job.state = "held" if job.state == "held" else "parked"
        job.reason = "it may have been dealt with after the backup was made"
    return sum(job.state == "parked" for job in jobs)


def may_be_answered(session: Session, sent: datetime) -> bool:
    """Tell whether a message predates a restore, which loses the record of what was answered."""
    restored = state.load(session, state.EVERY_BOT, _RESTORED)
    return restored is not None and sent < datetime.fromisoformat(restored)


def swap_in(staged: Path, data_dir: Path) -> Path | None:
    """Put a staged database in place. The one that was there is kept, and its path returned."""
    current, kept = data_dir / FILE_NAME, None
    if current.exists():
        require_unused(current)
        kept = _place_to_keep(data_dir, "restore")
        # Not moved, so that a crash leaves the old database or the new one, and never none.
        try:
            kept.hardlink_to(current)
        except OSError:
            shutil.copy2(current, kept)
    log = Path(f"{current}-wal")
    if kept and log.exists():  # a damaged file could not take its log in
        shutil.move(log, f"{kept}-wal")
    log.unlink(missing_ok=True)
    Path(f"{current}-shm").unlink(missing_ok=True)
    (staged / FILE_NAME).replace(current)
    return kept


def set_aside(data_dir: Path) -> Path:
    """Move the SQLite file away after a move to Postgres, so that nobody runs both stores."""
    require_unused(data_dir / FILE_NAME)
    return Path(shutil.move(data_dir / FILE_NAME, _place_to_keep(data_dir, "migrate")))


def require_unused(path: Path) -> None:
    """Raise if another program has the database open.

    Leaving WAL mode folds the log into the file, and fails while another program has it open.
    """
    try:
        with closing(sqlite3.connect(path, timeout=0)) as connection:
            connection.execute("PRAGMA journal_mode=DELETE")
    except sqlite3.Error as error:  # any other is damage, which is what a restore is for
        if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
            raise StoreError(f"{path}: another command has it open; stop that first") from None


def _place_to_keep(data_dir: Path, command: str) -> Path:
    """Return an unused path for a database that is being replaced.

    It is outside the data folder if possible, because forgetting promises to clear that folder.
    """
    data_dir = data_dir.resolve()
    folder = data_dir.parent if os.access(data_dir.parent, os.W_OK) else data_dir
    paths = (folder / f"{data_dir.name}-before-{command}-{number}.db" for number in count(1))
    return next(path for path in paths if not path.exists())


def _read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=120)


def _copy(source: sqlite3.Connection, target: Path) -> None:
    with writing(target) as folder:
        (folder / FILE_NAME).touch(mode=0o600)
        source.execute("VACUUM INTO ?", [str(folder / FILE_NAME)])


@contextmanager
def writing(target: Path) -> Iterator[Path]:
    """Yield a folder in which to make a store, which becomes the target whole or not at all."""
    if os.path.lexists(target):
        raise OperatorError(f"{target}: already exists; name a new file")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent.resolve(), prefix=".denizen-") as folder:
            yield Path(folder)
            partial = Path(folder, FILE_NAME)
            require_unused(partial)
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            partial.replace(target)
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or error
        raise OperatorError(
            f"{target}: cannot be written ({cause}); check the path and the disk"
        ) from None
