"""`denizen trace`."""

import json
from typing import Any

from sqlmodel import Session, col, select

from denizen.adapters.terminal.printing import print_json, say
from denizen.core.bot import Bot
from denizen.core.errors import OperatorError
from denizen.core.memory import traces
from denizen.core.store.tables import Entry, Outgoing


async def trace(bot: Bot, message_id: str, as_json: bool) -> None:
    requests = await bot.db.read(_requests, bot.name, message_id)
    if as_json:
        return print_json(requests)
    shown: list[object] = []
    for number, request in enumerate(requests, start=1):
        say(f"=== request {number}, to {request['model']}")
        for message in [*request["messages"], request["answer"]]:
            if message not in shown:  # each request repeats the one before
                _print_message(message)
        shown = [*request["messages"], request["answer"]]


def _requests(session: Session, bot: str, message_id: str) -> list[dict[str, Any]]:
    said = select(Entry.turn_id).where(Entry.bot == bot, Entry.ref == message_id)
    posted = select(Outgoing.turn_id).where(
        Outgoing.bot == bot, col(Outgoing.receipt_id) == message_id
    )
    turns = [turn for query in (said, posted) for turn in session.exec(query) if turn is not None]
    if not turns:
        raise OperatorError(f"{bot} answered no message '{message_id}'; `denizen search` shows ids")
    requests = traces.requests_of(session, max(turns))
    if requests is None:
        raise OperatorError(
            f"the trace of '{message_id}' is gone: it held erased text, or is older than trace_days"
        )
    return requests


def _print_message(message: dict[str, Any]) -> None:
    content = message.get("content") or ""
    say(f"--- {message['role']}")
    say(
        content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
    )
    for call in message.get("tool_calls", []):
        say(json.dumps(call["function"], ensure_ascii=False))
