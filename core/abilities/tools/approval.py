"""A call that needs approval holds its whole turn, which runs again once an owner has decided."""

import json

from sqlmodel import Session, col, func, select

from denizen.core.agent.state import TurnState
from denizen.core.base.errors import ToolError
from denizen.core.store.tables import Job
from denizen.core.store.tool_tables import ToolCall
from denizen.core.work import outbox

_MOST_HELD = 3  # a held turn counts toward no rate limit, so this keeps a flood from the owners
_LONGEST_IN_A_NOTICE = 1500


def request(session: Session, turn: TurnState, call: ToolCall) -> None:
    """Hold the turn's job, and ask the owners to approve this call."""
    bot, message, job = turn.bot, turn.message, session.get_one(Job, turn.job.id)
    theirs = [Job.bot == job.bot, Job.account == job.account, Job.kind == job.kind]
    held = select(func.count(col(Job.id))).where(Job.state == "held", *theirs)
    if session.exec(held).one() >= _MOST_HELD:
        raise ToolError("not run: this person has too many calls waiting for approval.")
    session.add(call)
    wanted = f"{call.tool} {_visible(call)}"
    job.state, job.reason = "held", f"waits for approval to call {wanted}"
    if len(wanted) > _LONGEST_IN_A_NOTICE:
        wanted = f"{call.tool} [too long to show: read it in `denizen queue`]"
    ask = f"A call for {message.account} waits for !approve {job.id} or !reject {job.id}:"
    outbox.write_to_owners(session, bot, f"{ask}\n\n```\n{wanted}\n```", held=job)
    if job.kind == "reply" and message.addressed and message.author == "person":
        text = "That needs my operator's approval. I will answer once they have decided."
        if turn.surface and turn.surface.mode == "chat":
            text = f"Waiting for `denizen approve {job.id}`, to call {wanted}"
        outbox.stage(session, bot, outbox.Address.of(job, message), text)


def _visible(call: ToolCall) -> str:
    """Write the arguments so that nothing in them is hidden or can end a code block."""
    written = json.dumps(call.arguments, ensure_ascii=False)
    return "".join(c if c.isprintable() and c != "`" else f"\\u{ord(c):04x}" for c in written)
