"""Hand the calls of `client_tools` to the caller, and take their results."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from sqlmodel import Session, col, select

from denizen.config.section import repeated
from denizen.core.abilities.tools import schemas
from denizen.core.abilities.tools.client_tools import CLIENT_TOOLS, ClientCall, ClientTool, Pause
from denizen.core.abilities.tools.settings import reserved
from denizen.core.admin.transfer import caller
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import Message
from denizen.core.base.secrets import redact
from denizen.core.bot import Bot
from denizen.core.store import queue, tool_calls
from denizen.core.store.tables import Job
from denizen.core.store.tool_tables import ToolCall


@dataclass(frozen=True)
class Pending:
    """The calls that a paused turn waits for, by their ids."""

    record: int
    message_id: str
    calls: dict[str, ClientCall]


def check_tools(bot: Bot, tools: list[ClientTool]) -> None:
    """Refuse tools that a turn could not offer, before their message is stored."""
    if tools and not bot.model.calls_tools:
        raise OperatorError("client_tools: the agent's model cannot call tools; name one that can")
    if name := repeated([*reserved(bot.file), *(one.name for one in tools)]):
        raise OperatorError(f"client_tools: there is already a tool '{name}'; rename yours")
    for one in tools:
        try:
            one.as_tool(bot.model.window, _not_run)
        except schemas.Unusable as error:
            raise OperatorError(f"client_tools: '{one.name}' cannot be used, as {error}") from None


def with_tools(message: Message, tools: list[ClientTool]) -> Message:
    """Return the message with these tools on offer, in place of any that have their names."""
    earlier = CLIENT_TOOLS.validate_python(message.route.get(tool_calls.CLIENT, []))
    by_name = {one.name: one.model_dump() for one in [*earlier, *tools]}
    route = {**message.route, tool_calls.CLIENT: list(by_name.values())}
    return message.model_copy(update={"route": route}) if tools else message


def pending(session: Session, bot: Bot) -> list[Pending]:
    """Return what the agent's paused turns wait for, oldest first."""
    query = select(ToolCall, Job).join(Job).where(Job.bot == bot.name, Job.state == "held")
    query = query.where(ToolCall.state == "sent").order_by(col(ToolCall.id))
    return [_pending(record, job) for record, job in session.exec(query)]


def take_results(
    session: Session, bot: Bot, results: Mapping[str, tuple[str, bool]], tools: list[ClientTool]
) -> Message:
    """Store each call's text and whether it failed, and return the message whose turn goes on.

    Results that were sent before change nothing, so that a request can be repeated safely.
    """
    first = next(iter(results))
    number = re.fullmatch(r"call-(\d{1,9})-\d+", first, re.ASCII)
    record = session.get(ToolCall, int(number[1])) if number else None
    job = session.get(Job, record.job_id) if record and record.tool == tool_calls.CLIENT else None
    if record is None or job is None or job.bot != bot.name:
        raise OperatorError(
            f"the agent waits for no call {first[:100]!r}; see its pending_approval"
        )
    if record.state == "sent" and job.state != "done":
        wanted = _pending(record, job).calls
        if wanted.keys() != results.keys():
            raise OperatorError(f"send one result for each of these calls: {', '.join(wanted)}")
        for key, call in wanted.items():
            call.result, call.failed = redact(results[key][0]), results[key][1]
        calls = [call.model_dump() for call in wanted.values()]
        record.state, record.arguments = "done", {**record.arguments, "calls": calls}
        message = with_tools(Message.model_validate(job.payload), tools)
        job.payload = {**job.payload, "route": message.route}
        queue.release(job)
    return caller.said("", _message_id(job))


async def _not_run(*_: object) -> str:
    return ""


def _pending(record: ToolCall, job: Job) -> Pending:
    calls = Pause.model_validate(record.arguments).calls
    by_id = {f"call-{record.id}-{number}": call for number, call in enumerate(calls)}
    return Pending(record.id, _message_id(job), by_id)


def _message_id(job: Job) -> str:
    return job.key.split(":", 2)[2]
