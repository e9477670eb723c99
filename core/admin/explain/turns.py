"""Find a turn by what an operator has at hand, and read its trace."""

import re
from collections.abc import Sequence
from typing import Any

from sqlmodel import Session, col, select

from denizen.core.admin import NotFound, brakes
from denizen.core.base.errors import OperatorError
from denizen.core.base.message import storable
from denizen.core.memory import traces
from denizen.core.store import queue
from denizen.core.store.log_tables import Moment
from denizen.core.store.tables import Entry, Job, Outgoing, Turn

Data = dict[str, Any]


def find(session: Session, bot: str, reference: str) -> Turn:
    """Find the latest turn that has a message's id, a post's id or link, or `turn:NUMBER`."""
    reference = storable(reference)
    said = select(Entry.turn_id).where(Entry.bot == bot, Entry.ref == reference)
    found = [key for key in session.exec(said) if key]
    if not found and (number := re.fullmatch(r"turn:(\d{1,18})", reference)):
        found = [int(number[1])]
    if not found and (post := find_post(session, bot, reference)) and post.turn_id:
        found = [post.turn_id]
    turn = session.get(Turn, max(found)) if found else _failed_turn(session, bot, reference)
    if turn is None or turn.bot != bot:
        raise _unknown(bot, reference)
    return turn


def _failed_turn(session: Session, bot: str, message_id: str) -> Turn | None:
    """Return the turn that failed to answer a message which is still waiting or parked."""
    for job in reversed(queue.unfinished(session, bot)):
        if job.kind == "reply" and job.payload.get("id") == message_id:
            return traces.failed_turn(session, job.id)
    return None


def find_job(session: Session, bot: str, message_id: str) -> Job:
    """Find the job by which a message came in, whether or not it got a turn."""
    message_id = storable(message_id)
    said = select(Entry.platform).where(Entry.bot == bot, Entry.ref == message_id)
    for platform in session.exec(said).all():
        if jobs := queue.of_message(session, bot, platform, message_id):
            return jobs[0]
    # A message that was not kept has only its job's key, which begins with its platform.
    keyed = select(Job).where(
        Job.bot == bot, col(Job.key).endswith(f":{message_id}", autoescape=True)
    )
    for job in session.exec(keyed.order_by(col(Job.id).desc()).limit(20)).all():
        if job.key.startswith(("message:", "context:")) and message_key(job)[1] == message_id:
            return job
    raise _unknown(bot, message_id)


def message_key(job: Job) -> tuple[str, str]:
    """Return the platform and the id of the message that a job is for."""
    platform, _, message_id = job.key.partition(":")[2].partition(":")
    return platform, message_id


def _unknown(bot: str, reference: str) -> NotFound:
    return NotFound(
        f"{bot} answered no message '{reference}'; give a message's id (`denizen search` "
        "shows them), a post's id or link, or turn:NUMBER"
    )


def find_post(session: Session, bot: str, reference: str) -> Outgoing | None:
    try:
        return brakes.find_post(session, bot, reference)
    except OperatorError:
        return None


def latest(session: Session, bot: str, count: int) -> list[int]:
    """Return the ids of the latest turns that can be replayed, oldest first."""
    query = select(Moment.turn_id).join(Turn, col(Turn.id) == Moment.turn_id)
    query = query.where(col(Turn.bot) + "" == bot, col(Moment.piece_id).is_not(None))
    return list(session.exec(query.order_by(col(Moment.turn_id).desc()).limit(count)))[::-1]


def trace(session: Session, bot: str, reference: str) -> list[Data]:
    return requests(session, find(session, bot, reference).id)


def requests(session: Session, turn_id: int) -> list[Data]:
    found = traces.requests_of(session, turn_id)
    if found is None:
        raise OperatorError(
            f"turn:{turn_id} has no trace: it asked no model, its message was erased, "
            "its person opted out, "
            "or it is older than trace_days"
        )
    return found


def totals(requests: Sequence[Data]) -> Data:
    """Sum the requests' tokens, cost and time. `usd` is None if any price is unknown."""
    prices = [request["usd"] for request in requests]
    counted = ("prompt_tokens", "completion_tokens", "cached_tokens")
    return {
        "models": list(dict.fromkeys(request["model"] for request in requests)),
        "requests": len(requests),
        **{key: sum(request[key] for request in requests) for key in counted},
        "usd": None if None in prices else sum(prices),
        "seconds": round(sum(request["seconds"] for request in requests), 3),
    }


def text_of(message: Data) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", f"[{part.get('type')}]") for part in content)


def tool_calls(requests: Sequence[Data]) -> list[Data]:
    """Return each call that the model made, with the result that it was shown, if any."""
    calls = []
    for request, following in zip(requests, [*requests[1:], {"messages": []}], strict=False):
        results = {m.get("tool_call_id"): text_of(m) for m in following["messages"]}
        calls += [
            {
                "name": call.get("function", {}).get("name"),
                "arguments": call.get("function", {}).get("arguments"),
                "result": results.get(call["id"]),
            }
            for call in request["answer"].get("tool_calls", [])
        ]
    return calls


def reply_of(session: Session, turn_id: int) -> str | None:
    query = select(Entry.text).where(Entry.turn_id == turn_id, Entry.kind == "message")
    return session.exec(query.where(Entry.author == "self")).first()
