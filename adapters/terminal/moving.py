"""`denizen backup`, `restore` and `migrate`: the whole store, from one place to another."""

import asyncio
import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from denizen.adapters.terminal.opening import confirm
from denizen.adapters.terminal.printing import note, say
from denizen.config.loader import Config, load_config
from denizen.core.admin import Session
from denizen.core.admin.transfer import whole_store
from denizen.core.app.runtime import Runtime
from denizen.core.app.service import claim
from denizen.core.base.errors import OperatorError
from denizen.core.store import backup, state
from denizen.core.store.database import Database
from denizen.core.store.sqlite import FILE_NAME, FileLocks
from denizen.core.store.tables import now


def back_up(path: Path, file: Path | None) -> None:
    """Back up SQLite or Postgres to a file that either kind of store can be restored from."""
    config, name = load_config(path), f"denizen-{now():%Y%m%d-%H%M%S}.db"
    target = file / name if file and os.path.isdir(file) else file or Path(name)  # noqa: PTH112
    if config.settings.database_url:
        with (
            closing(Database(config.data_dir, config.settings.database_url)) as shared,
            backup.writing(target) as folder,
            closing(Database(folder)) as copy,
        ):
            asyncio.run(copy.write(whole_store.copy, shared, copy))
    elif (config.data_dir / FILE_NAME).exists():
        backup.back_up(config.data_dir, target)
    else:
        raise OperatorError(f"{config.data_dir}: there is nothing to back up yet; check data_dir")
    say(target)


def restore(path: Path, file: Path, yes: bool) -> None:
    """Restore a backup. It is checked, migrated and marked beside the store, and then put in."""
    config = load_config(path)
    data_dir, kept = config.data_dir, None
    with _alone_in(data_dir), backup.staging(data_dir) as staged:
        parked = _stage(file, staged)
        if config.settings.database_url:
            _fill_postgres(config, staged)
        else:
            if (data_dir / FILE_NAME).exists():
                confirm(f"Replace what is in {data_dir} with {file}?", yes)
            kept = backup.swap_in(staged, data_dir)
        shutil.rmtree(data_dir / "chroma", ignore_errors=True)
    note(f"Restored.{f' The database that was there is now {kept}.' if kept else ''}")
    note(
        f"Messages from before now may have been answered, so they are parked ({parked} so far, "
        "more as platforms catch up). `denizen queue` retries or drops them."
    )
    note("Anyone who was forgotten or opted out after the backup is remembered again: redo that.")


def migrate(path: Path) -> None:
    """Move the store to Postgres and a Chroma server, as far as the config names them.

    Each step can be done again, so one that was cut short is finished by the next run.
    """
    config = load_config(path)
    settings, data_dir = config.settings, config.data_dir
    if not (settings.database_url or settings.chroma_url):
        raise OperatorError(f"{path}: there is nowhere to go; set database_url and chroma_url")
    with _alone_in(data_dir):
        if settings.database_url and (data_dir / FILE_NAME).exists():
            _move_to_postgres(config)
        elif settings.database_url:
            note(f"{data_dir} holds no database, so there are no rows to move.")
        if settings.chroma_url:
            asyncio.run(_fill_chroma(config))
            shutil.rmtree(data_dir / "chroma", ignore_errors=True)
    note("Done. Start `denizen run`, and `denizen worker` wherever you want more.")


def _move_to_postgres(config: Config) -> None:
    backup.require_unused(config.data_dir / FILE_NAME)  # or what it writes would stay behind
    _fill_postgres(config, config.data_dir, again=True)
    kept = backup.set_aside(config.data_dir)
    note(f"The old database is now {kept}. Forgetting does not reach it, so delete it in time.")


def _fill_postgres(config: Config, folder: Path, *, again: bool = False) -> None:
    with (
        closing(Database(folder)) as source,
        closing(Database(config.data_dir, config.settings.database_url)) as target,
    ):
        claim(target.locks, target.backend.name)
        mark = asyncio.run(source.read(whole_store.fingerprint))

        def fill(session: Session) -> None:
            if not again or state.load(session, state.EVERY_BOT, "copied-from") != mark:
                rows = whole_store.copy(session, source, target)
                state.save(session, state.EVERY_BOT, "copied-from", mark)
                note(f"Copied {rows:,} rows.")

        asyncio.run(target.write(fill))


async def _fill_chroma(config: Config) -> None:
    with closing(Runtime(config)) as runtime:
        for name in config.bot_names():
            await runtime.index.copy_to_chroma(name)
            if runtime.index.is_chroma_down:
                raise OperatorError("Chroma is not filled; check chroma_url, and run this again")


@contextmanager
def _alone_in(data_dir: Path) -> Iterator[None]:
    try:
        data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        with closing(FileLocks(data_dir)) as locks:
            claim(locks, str(data_dir))
            yield
    except OSError as error:
        raise OperatorError(f"{error.filename}: {error.strerror}; check data_dir") from None


def _stage(file: Path, folder: Path) -> int:
    backup.stage_restore(file, folder)
    try:
        with closing(Database(folder)) as db:
            return asyncio.run(db.write(backup.mark_restored))
    except OperatorError as error:  # the operator knows the backup's name, and not its copy's
        raise OperatorError(str(error).replace(str(folder / FILE_NAME), str(file))) from None
