"""Run a command and stage its answer, in one transaction. Neither joins the history."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime

from sqlmodel import Session

from denizen.core.admin.commands import linking, own_memory, owners
from denizen.core.admin.commands.request import Request
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.memory import people, withdrawal
from denizen.core.memory.erasure import Ahead
from denizen.core.search.hybrid import Query, search
from denizen.core.search.relevance import Bar
from denizen.core.store import queue, state
from denizen.core.store.tables import Job, now
from denizen.core.work import notices, outbox
from denizen.core.work.command_syntax import COMMANDS, parse_command

_MOST_IN_AN_HOUR = 30
_SEARCH_SECONDS = 5  # other commands wait behind this one
_BY_MEANING = Bar(words=2, meaning=5, personal_meaning=5, gap=0.5)


def help(request: Request) -> str:
    """List the commands that this person may use."""
    shown, by_owner = [], _by_owner(request.bot, request.job)
    for name, usage in COMMANDS.items():
        if name != "help" and (by_owner or not usage.for_owners):
            forms = " or ".join(f"`{f'!{name} {form}'.strip()}`" for form in usage.forms)
            shown.append(f"- {forms}: {usage.does}")
    return "\n".join(shown)


def whoami(request: Request) -> str:
    """Tell a person their account's key."""
    return f"You are `{request.message.account}`."


_DEFINED = {**vars(linking), **vars(own_memory), **vars(owners), "help": help, "whoami": whoami}
_HANDLERS: dict[str, Callable[[Request], str]] = {name: _DEFINED[name] for name in COMMANDS}


async def control(bot: Bot, job: Job) -> None:
    ahead = await own_memory.begin_confirming(bot, job)
    await bot.db.write(_run, bot, job, await _nearest(bot, job), ahead)


async def _nearest(bot: Bot, job: Job) -> list[int]:
    """Search by meaning for what a `!forget` describes, which may be in another language."""
    message = Message.model_validate(job.payload)
    command = parse_command(message.text)
    if not (command and command.name == "forget" and own_memory.is_description(command.argument)):
        return []
    person = await bot.db.read(people.find, bot.name, message.account)
    query = Query(command.argument, 3, person=message.account, bar=_BY_MEANING)
    with suppress(TimeoutError):
        async with asyncio.timeout(_SEARCH_SECONDS):
            hits = await search(bot.index, bot.name, bot.reader(message, person), query)
            return [hit.entry.id for hit in hits]
    return []


def _run(session: Session, bot: Bot, job: Job, nearest: Sequence[int], ahead: Ahead | None) -> None:
    message = Message.model_validate(job.payload)
    command = parse_command(message.text)
    if not queue.is_unchanged(session, job):
        return
    queue.finish(session, job.id)
    if command is None:  # it was queued by a release with other commands
        return
    by_owner, person = _by_owner(bot, job), people.find(session, bot.name, message.account)
    reader = bot.reader(message, person)
    request = Request(session, bot, job, message, person, reader, command.argument, nearest, ahead)
    allowed = by_owner or not COMMANDS[command.name].for_owners
    # An erasure that has begun must be finished.
    if not (by_owner or ahead) and bot.surfaces[job.via].mode == "live" and _is_flood(request):
        return notices.tell(
            session, bot, job, message, "rate", "That is enough commands for an hour."
        )
    try:
        with session.begin_nested():
            answer = _HANDLERS[command.name](request) if allowed else "Only my owners can do that."
    except OperatorError as error:
        answer = f"That did not work: {error}."
    kind = "notice" if by_owner else "post"
    post = outbox.stage(session, bot, outbox.Address.of(job, message), answer, kind)
    if quoted := [withdrawal.number_of(row) for row in request.quoted]:
        post.payload = {**post.payload, withdrawal.QUOTES: quoted}


def _by_owner(bot: Bot, job: Job) -> bool:
    return bot.is_owner(job.account or "") or bot.surfaces[job.via].mode == "chat"


def _is_flood(request: Request) -> bool:
    key = f"commands:{request.message.account}"
    times = state.load(request.session, request.bot.name, key) or []
    times = [time for time in times if now() - datetime.fromisoformat(time) < notices.HOUR]
    if len(times) < _MOST_IN_AN_HOUR:
        state.save(request.session, request.bot.name, key, [*times, now().isoformat()])
    return len(times) >= _MOST_IN_AN_HOUR
