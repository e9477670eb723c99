"""The caller's conversation with an agent: send, stream and list."""

import asyncio
import json
import uuid
from collections.abc import AsyncIterator

from fastapi import HTTPException
from fastapi.responses import StreamingResponse

from denizen.adapters.web.letta import shapes
from denizen.adapters.web.letta.roster import Roster
from denizen.adapters.web.letta.sending import NO_RETRY, Request
from denizen.adapters.web.letta.wire import Json, Paged, Routes
from denizen.adapters.web.surface import converse
from denizen.core.admin import Session, people, reading
from denizen.core.admin.transfer import caller, letta_calls
from denizen.core.base import secrets
from denizen.core.base.errors import OperatorError, TryLater
from denizen.core.base.message import Message
from denizen.core.bot import Bot
from denizen.core.memory import history
from denizen.core.store.tables import now

_MESSAGES = "/agents/{agent_id}/messages"


class _Turn:
    """Watches one turn, and tells of it in Letta's messages."""

    def __init__(self, by_token: bool) -> None:
        self.events: asyncio.Queue[Json | None] = asyncio.Queue()
        self.stop = {"message_type": "stop_reason", "stop_reason": "end_turn"}
        self._by_token, self._written, self._id = by_token, "", _new_id()

    def writing(self, text: str) -> None:
        if not self._by_token:
            return
        if not text.startswith(self._written):  # the model began again
            self._written, self._id = "", _new_id()
        if new := text.removeprefix(self._written):
            self._tell("assistant_message", id=self._id, content=new)
        self._written = text

    def used_tool(self, name: str, arguments: dict[str, object], failed: bool) -> None:
        key, status = f"call-{uuid.uuid4().hex}", "error" if failed else "success"
        call = shapes.tool_call(key, name, arguments)
        self._tell("tool_call_message", tool_call=call, tool_calls=[call])
        self._tell("tool_return_message", tool_call_id=key, status=status, tool_return=status)
        self._written, self._id = "", _new_id()

    async def play(self, roster: Roster, bot: Bot, message: Message) -> None:
        try:
            reply = await converse(roster.service, bot, message, self)
            if reply and not self._by_token:
                key = await bot.db.read(_reply_id, bot, message)
                self._tell("assistant_message", id=key, content=reply)
            elif reply and reply != self._written.strip():
                self.writing(reply)
            for pending in [] if reply else await bot.db.read(letta_calls.pending, bot):
                if pending.message_id == message.id:
                    self.events.put_nowait(shapes.approval_request(pending))
                    self.stop["stop_reason"] = "requires_approval"
        finally:
            self.events.put_nowait(None)

    def _tell(self, kind: str, **fields: object) -> None:
        event = {"id": _new_id(), "date": now().isoformat(), "message_type": kind}
        self.events.put_nowait(event | fields)


_USAGE = {"message_type": "usage_statistics"}


def add_routes(routes: Routes, roster: Roster) -> None:
    @routes.on("POST", _MESSAGES)
    async def create_message(agent_id: str, request: Request) -> Json | StreamingResponse:
        if request.streaming:
            return await stream_message(agent_id, request)
        turn, bot = _Turn(by_token=False), roster.bot(agent_id)
        try:
            await turn.play(roster, bot, await request.take(bot))
        except TryLater as error:  # the message is kept, so a retry would say it twice
            detail = secrets.redact(str(error))
            raise HTTPException(503, detail, NO_RETRY) from None
        told = [event for event in iter(turn.events.get_nowait, None) if request.wants(event)]
        return {"messages": told, "stop_reason": turn.stop, "usage": _USAGE}

    @routes.on("POST", _MESSAGES + "/stream")
    async def stream_message(agent_id: str, request: Request) -> StreamingResponse:
        bot = roster.bot(agent_id)
        events = _stream(roster, bot, await request.take(bot), request)
        return StreamingResponse(events, media_type="text/event-stream")

    @routes.on("GET", _MESSAGES)
    async def list_messages(agent_id: str, page: Paged) -> list[Json]:
        bot = roster.bot(agent_id)
        query = people.messages_with(bot, await bot.db.read(caller.reader, bot), caller.CALLER)
        found = await bot.db.read(reading.page_of, query, *page.bounds_of_entries())
        return [
            {
                "id": f"message-{entry.id}",
                "date": entry.time,
                "message_type": "assistant_message" if entry.author == "self" else "user_message",
                "content": entry.text,
            }
            for entry in page.in_order(found)
        ]


async def _stream(
    roster: Roster, bot: Bot, message: Message, request: Request
) -> AsyncIterator[str]:
    turn = _Turn(request.stream_tokens)
    playing = asyncio.create_task(turn.play(roster, bot, message))
    try:
        while event := await turn.events.get():
            if request.wants(event):
                yield f"data: {json.dumps(event)}\n\n"
        await playing
    except (TryLater, OperatorError) as error:
        problem = {"message_type": "error_message", "message": secrets.redact(str(error))}
        yield f"event: error\ndata: {json.dumps(problem)}\n\n"
        return
    finally:
        playing.cancel()  # only the waiting: the turn itself is the worker's
    yield f"data: {json.dumps(turn.stop)}\n\ndata: {json.dumps(_USAGE)}\n\ndata: [DONE]\n\n"


def _new_id() -> str:
    return f"message-{uuid.uuid4().hex}"


def _reply_id(session: Session, bot: Bot, message: Message) -> str:
    """Return the reply's id as `list` has it, so that it can serve as a cursor."""
    asked = history.find(session, bot.name, message.platform, message.id)
    reply = asked and history.find(session, bot.name, message.platform, f"reply-{asked.turn_id}")
    return f"message-{reply.id}" if reply else _new_id()
