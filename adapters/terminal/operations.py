"""What the queue, brake and backup commands do."""

import asyncio
import shutil
import tempfile
from pathlib import Path
from typing import Any

from sqlmodel import Session, col, select

from denizen.adapters.terminal.opening import confirm
from denizen.adapters.terminal.printing import note, print_json, print_table, say
from denizen.config.loader import load_config
from denizen.core.errors import OperatorError
from denizen.core.runtime import Runtime
from denizen.core.service import run_lock
from denizen.core.store import backup, state
from denizen.core.store.database import FILE_NAME, Database
from denizen.core.store.tables import Conversation, Entry, Job, now
from denizen.core.work import brakes, outbox, queue


async def show_queue(
    runtime: Runtime, bot: str | None, retry: list[str], drop: list[int], as_json: bool
) -> None:
    if bot:
        _known(runtime, bot)
    if not all(number == "all" or number.isdecimal() for number in retry):
        raise OperatorError("--retry takes a number from `denizen queue`, or `all`")

    def work(session: Session) -> list[dict[str, Any]]:
        parked = [job.id for job in queue.unfinished(session, bot) if job.state == "parked"]
        for number in parked if "all" in retry else map(int, retry):
            brakes.retry(session, number)
        for number in drop:
            brakes.drop(session, number)
        return [_describe(session, job) for job in queue.unfinished(session, bot)]

    rows = await (runtime.db.write if retry or drop else runtime.db.read)(work)
    if as_json:
        return print_json(rows)
    if not rows:
        return note("Nothing is waiting.")
    columns = ["number", "bot", "kind", "state", "account", "text", "reason"]
    print_table(columns, [[row[column] for column in columns] for row in rows])


def _describe(session: Session, job: Job) -> dict[str, Any]:
    parts = [part.text or "" for part in outbox.parts_of(session, job.id)]
    conversation = session.get(Conversation, job.conversation_id or 0)
    paused = state.load(session, job.bot, queue.PAUSED) or (conversation and conversation.paused)
    return {
        "number": job.id,
        **job.model_dump(include={"bot", "kind", "via", "account", "attempts", "reason", "due"}),
        "state": "paused" if paused and job.state == "waiting" else job.state,
        "text": "\n".join(parts) or job.payload.get("text", "")[:200],
    }


async def set_paused(runtime: Runtime, bot: str, reference: str | None, paused: bool) -> None:
    def work(session: Session) -> None:
        conversation = None if reference is None else _conversation_of(session, bot, reference)
        brakes.set_paused(session, bot, paused, conversation)

    _known(runtime, bot)
    await runtime.db.write(work)
    note(f"{bot} is {'paused' if paused else 'resumed'}{' there' if reference else ''}.")


def _conversation_of(session: Session, bot: str, reference: str) -> int | None:
    said = select(Entry.conversation_id).where(Entry.bot == bot, Entry.ref == reference)
    waiting = select(Job.conversation_id).where(Job.bot == bot, col(Job.state) != "done")
    waiting = waiting.where(col(Job.key).endswith(f":{reference}", autoescape=True))
    return (
        session.exec(said).first()
        or session.exec(waiting).first()
        or session.get_one(Job, brakes.find_post(session, bot, reference).job_id).conversation_id
    )


async def retract(runtime: Runtime, bot: str, reference: str) -> None:
    _known(runtime, bot)
    await runtime.db.write(lambda s: brakes.retract(s, brakes.find_post(s, bot, reference)))
    note("Its turn is undone. `denizen run` deletes the post: now, or when it next starts.")


async def decide(runtime: Runtime, numbers: list[int], approved: bool) -> None:
    def work(session: Session) -> None:
        for number in numbers:
            (brakes.approve if approved else brakes.reject)(session, number)

    await runtime.db.write(work)
    note("Approved." if approved else "Rejected.")


def back_up(config: Path, file: Path | None) -> None:
    data_dir = load_config(config).data_dir
    if not (data_dir / FILE_NAME).exists():
        raise OperatorError(f"{data_dir}: there is nothing to back up yet; check data_dir")
    name = f"denizen-{now():%Y%m%d-%H%M%S}.db"
    target = file / name if file and file.is_dir() else file or Path(name)
    backup.back_up(data_dir, target)
    say(target)


def restore(config: Path, file: Path, yes: bool) -> None:
    """The backup is checked, migrated and marked beside the store, and only then swapped in."""
    data_dir = load_config(config).data_dir
    try:
        data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        lock = run_lock(data_dir)
        with tempfile.TemporaryDirectory(dir=data_dir) as staged:
            backup.stage_restore(file, Path(staged))
            if (data_dir / FILE_NAME).exists():
                confirm(f"Replace what is in {data_dir} with {file}?", yes)
            db = Database(Path(staged))
            parked = asyncio.run(db.write(backup.mark_restored))
            db.close()
            kept = backup.swap_in(Path(staged), data_dir)
        shutil.rmtree(data_dir / "chroma", ignore_errors=True)
        lock.release()
    except OSError as error:
        raise OperatorError(f"{error.filename}: {error.strerror}; check data_dir") from None
    note(f"Restored.{f' The database that was there is now {kept}.' if kept else ''}")
    note(
        f"Messages from before now may have been answered, so they are parked ({parked} so far, "
        "more as platforms catch up). `denizen queue` retries or drops them."
    )


def _known(runtime: Runtime, bot: str) -> None:
    """By name alone, because a brake must work even when the bot's file is broken."""
    if bot not in runtime.config.bot_names():
        runtime.config.bot(bot)
