"""What the queue, brake and backup commands do."""

import re
import shlex
from typing import Any

from denizen.adapters.terminal.printing import note, print_json, print_table
from denizen.core.admin import Session, brakes, jobs
from denizen.core.app.runtime import Runtime
from denizen.core.base.errors import OperatorError
from denizen.core.store import queue
from denizen.core.store.tables import Job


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
        for act, words, numbers in (("retry", retry, named[0]), ("drop", drop, named[1])):
            chosen = numbers | rest if "all" in words else numbers
            jobs.act(session, act, sorted(chosen), bot)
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
    about = jobs.describe(session, job)
    fields = ("bot", "kind", "via", "account", "attempts", "reason", "due", "state")
    return {
        "number": job.id,
        **{field: about[field] for field in fields},
        "message": job.payload.get("id"),
        "text": about["reply"] or about["message"][:200],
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
    """Return the command that would lift each remaining pause."""
    commands = [["denizen", "resume", bot]] if brakes.is_paused(session, bot) else []
    for reference in jobs.paused_references(session, bot):
        commands.append(["denizen", "resume", bot, "--conversation", reference])
    return [shlex.join(command) for command in commands]


async def retract(runtime: Runtime, bot: str, reference: str) -> None:
    _known(runtime, bot)
    sure = await runtime.db.write(lambda s: brakes.retract(s, brakes.find_post(s, bot, reference)))
    note("Its turn is undone. `denizen run` deletes what was posted: now, or when it next starts.")
    if not sure:
        note("A part was sent and never confirmed, so check on the platform that it is gone.")


async def decide(runtime: Runtime, numbers: list[int], approved: bool) -> None:
    await runtime.db.write(jobs.act, "approve" if approved else "reject", numbers, None)
    note("Approved." if approved else "Rejected.")


def _known(runtime: Runtime, bot: str) -> None:
    """Check only that the bot has a file, because a brake must work even if that is broken."""
    if bot not in runtime.config.bot_names():
        runtime.config.bot(bot)
