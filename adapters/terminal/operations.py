"""What the queue, brake and backup commands do."""

import asyncio
import os
import re
import shlex
import shutil
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from sqlmodel import Session, col, select

from denizen.adapters.terminal.opening import confirm
from denizen.adapters.terminal.printing import note, print_json, print_table, say
from denizen.config.loader import load_config
from denizen.core.errors import OperatorError
from denizen.core.runtime import Runtime
from denizen.core.service import run_lock
from denizen.core.store import backup
from denizen.core.store.database import FILE_NAME, Database
from denizen.core.store.tables import Conversation, Entry, Job, now
from denizen.core.work import brakes, outbox, queue


async def show_queue(
    runtime: Runtime, bot: str | None, retry: list[str], drop: list[str], as_json: bool
) -> None:
    if bot:
        _known(runtime, bot)
    for option, words in (("--retry", retry), ("--drop", drop)):
        if not all(re.fullmatch(r"all|\d{1,18}", word) for word in words):
            raise OperatorError(f"{option} takes a number from `denizen queue`, or `all`")
    named = [{int(word) for word in words if word != "all"} for words in (retry, drop)]
    if set(retry) & set(drop) or named[0] & named[1]:
        raise OperatorError("--retry and --drop name the same work; choose one")

    def work(session: Session) -> tuple[list[int], list[dict[str, Any]]]:
        parked = {job.id for job in queue.unfinished(session, bot) if job.state == "parked"}
        rest, counts = parked - named[0] - named[1], []
        for act, words, numbers in ((brakes.retry, retry, named[0]), (brakes.drop, drop, named[1])):
            chosen = numbers | rest if "all" in words else numbers
            for number in sorted(chosen):
                act(session, number, bot)
            counts.append(len(chosen))
        return counts, [_describe(session, job) for job in queue.unfinished(session, bot)]

    (retried, dropped), rows = await (runtime.db.write if retry or drop else runtime.db.read)(work)
    if retry or drop:
        note(f"{retried} to be tried again, {dropped} dropped.")
    if as_json:
        return print_json(rows)
    if not rows:
        return note("Nothing is waiting.")
    columns = ["number", "bot", "kind", "state", "account", "message", "text", "reason"]
    print_table(columns, [[row[column] for column in columns] for row in rows])


def _describe(session: Session, job: Job) -> dict[str, Any]:
    """A post is shown whole, since it may be there to be approved."""
    parts = [part.text or "" for part in outbox.parts_of(session, job.id)]
    conversation = session.get(Conversation, job.conversation_id or 0)
    paused = brakes.is_paused(session, job.bot) or (conversation and conversation.paused)
    stopped = paused and job.state == "waiting" and job.kind not in ("control", "notice", "delete")
    return {
        "number": job.id,
        **job.model_dump(
            mode="json", include={"bot", "kind", "via", "account", "attempts", "reason", "due"}
        ),
        "state": "paused" if stopped else job.state,
        "message": job.payload.get("id"),
        "text": "\n".join(parts) or job.payload.get("text", "")[:200],
    }


async def set_paused(runtime: Runtime, bot: str, reference: str | None, paused: bool) -> None:
    def work(session: Session) -> list[str]:
        where = None if reference is None else brakes.find_conversation(session, bot, reference)
        brakes.set_paused(session, bot, paused, where)
        return [] if paused else _still_paused(session, bot)

    _known(runtime, bot)
    left = await runtime.db.write(work)
    note(f"{bot} is {'paused' if paused else 'resumed'}{' there' if reference else ''}.")
    for command in left:
        note(f"Still paused until: {command}")


def _still_paused(session: Session, bot: str) -> list[str]:
    """The commands that would lift each pause that is left."""
    commands = [["denizen", "resume", bot]] if brakes.is_paused(session, bot) else []
    for conversation in brakes.paused_conversations(session, bot):
        said = select(Entry.ref).where(Entry.conversation_id == conversation.id)
        sent = select(Job.key).where(Job.conversation_id == conversation.id)
        key = session.exec(sent.where(col(Job.kind).in_(["reply", "control", "context"]))).first()
        reference = key.split(":", 2)[2] if key else session.exec(said).first()
        commands.append(["denizen", "resume", bot, "--conversation", reference or ""])
    return [shlex.join(command) for command in commands]


async def retract(runtime: Runtime, bot: str, reference: str) -> None:
    _known(runtime, bot)
    sure = await runtime.db.write(lambda s: brakes.retract(s, brakes.find_post(s, bot, reference)))
    note("Its turn is undone. `denizen run` deletes what was posted: now, or when it next starts.")
    if not sure:
        note("A part was sent and never confirmed, so check on the platform that it is gone.")


async def decide(runtime: Runtime, numbers: list[int], approved: bool) -> None:
    def work(session: Session) -> None:
        for number in dict.fromkeys(numbers):
            (brakes.approve if approved else brakes.reject)(session, number)

    await runtime.db.write(work)
    note("Approved." if approved else "Rejected.")


def back_up(config: Path, file: Path | None) -> None:
    data_dir = load_config(config).data_dir
    if not (data_dir / FILE_NAME).exists():
        raise OperatorError(f"{data_dir}: there is nothing to back up yet; check data_dir")
    name = f"denizen-{now():%Y%m%d-%H%M%S}.db"
    target = file / name if file and os.path.isdir(file) else file or Path(name)  # noqa: PTH112
    backup.back_up(data_dir, target)
    say(target)


def restore(config: Path, file: Path, yes: bool) -> None:
    """The backup is checked, migrated and marked beside the store, and only then swapped in."""
    data_dir = load_config(config).data_dir
    try:
        data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        with ExitStack() as stack:
            stack.callback(run_lock(data_dir).release)
            staged = stack.enter_context(tempfile.TemporaryDirectory(dir=data_dir))
            parked = _stage(file, Path(staged))
            if (data_dir / FILE_NAME).exists():
                confirm(f"Replace what is in {data_dir} with {file}?", yes)
            kept = backup.swap_in(Path(staged), data_dir)
            shutil.rmtree(data_dir / "chroma", ignore_errors=True)
    except OSError as error:
        raise OperatorError(f"{error.filename}: {error.strerror}; check data_dir") from None
    note(f"Restored.{f' The database that was there is now {kept}.' if kept else ''}")
    note(
        f"Messages from before now may have been answered, so they are parked ({parked} so far, "
        "more as platforms catch up). `denizen queue` retries or drops them."
    )
    note("Anyone who was forgotten or opted out after the backup is remembered again: redo that.")


def _stage(file: Path, folder: Path) -> int:
    backup.stage_restore(file, folder)
    try:
        with closing(Database(folder)) as db:
            return asyncio.run(db.write(backup.mark_restored))
    except OperatorError as error:  # the operator knows the backup's name, and not its copy's
        raise OperatorError(str(error).replace(str(folder / FILE_NAME), str(file))) from None


def _known(runtime: Runtime, bot: str) -> None:
    """By name alone, because a brake must work even when the bot's file is broken."""
    if bot not in runtime.config.bot_names():
        runtime.config.bot(bot)
