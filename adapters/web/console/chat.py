"""Talk to a bot as any person, in any audience."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from denizen.adapters.web.console.memory import shown_blocks
from denizen.adapters.web.console.shapes import PAGE, Body, Data, Long, Short
from denizen.adapters.web.surface import converse, running_bot
from denizen.core.admin import Session, chatting
from denizen.core.app.service import Service
from denizen.core.base.errors import OperatorError, Refused, TryLater
from denizen.core.base.message import Audience, Message
from denizen.core.base.secrets import redact
from denizen.core.bot import Bot
from denizen.core.memory import people


class Seat(Body):
    """Who speaks, and where."""

    person: Short = f"{chatting.OWN}:you"
    audience: Audience = "private"
    community: Short = ""
    room: Short = ""

    def speaker(self) -> chatting.Speaker:
        return chatting.Speaker(self.person, self.audience, self.community, self.room)


class Saying(Seat):
    text: Annotated[Long, Field(min_length=1)]


class _Relay:
    """A `Watcher` that queues what it sees. None ends the stream."""

    def __init__(self) -> None:
        self.events: asyncio.Queue[Data | None] = asyncio.Queue()

    def writing(self, text: str) -> None:
        self.events.put_nowait({"writing": redact(text)})

    def used_tool(self, name: str, arguments: dict[str, object], failed: bool) -> None:
        shown = redact(json.dumps(arguments, ensure_ascii=False, default=str))
        self.events.put_nowait({"tool": name, "arguments": shown, "failed": failed})


def router(service: Service) -> APIRouter:
    routes, db = APIRouter(), service.runtime.db

    @routes.get("/bots/{bot}/chat")
    async def so_far(bot: str, seat: Annotated[Seat, Query()]) -> Data:
        return await db.read(_so_far, running_bot(service, bot), seat)

    @routes.post("/bots/{bot}/chat", response_class=StreamingResponse)
    async def say(bot: str, body: Saying) -> StreamingResponse:
        """Streams JSON lines: `id`, then `writing` and `tool`, then `reply` or `error`."""
        found = running_bot(service, bot)
        message = await db.read(chatting.message_as, found, body.speaker(), body.text)
        return StreamingResponse(_turn(service, found, message), media_type="application/x-ndjson")

    return routes


async def _turn(service: Service, bot: Bot, message: Message) -> AsyncIterator[str]:
    relay = _Relay()
    turn = asyncio.create_task(converse(service, bot, message, relay))
    turn.add_done_callback(lambda _: relay.events.put_nowait(None))
    try:
        yield json.dumps({"id": message.id}) + "\n"
        while (event := await relay.events.get()) is not None:
            yield json.dumps(event) + "\n"
        yield json.dumps({"reply": await turn}) + "\n"
    except (OperatorError, Refused, TryLater, HTTPException) as error:
        yield json.dumps({"error": redact(str(getattr(error, "detail", error)))}) + "\n"
    finally:
        turn.cancel()  # only the waiting: the message is in the inbox


def _so_far(session: Session, bot: Bot, seat: Seat) -> Data:
    message = chatting.message_as(session, bot, seat.speaker(), "")
    reader = bot.reader(message, people.find(session, bot.name, message.account))
    here = chatting.conversation_of(session, bot, message)
    return {
        "account": message.account,
        "messages": chatting.transcript(session, reader, here, PAGE),
        "last_turn": chatting.last_traced_turn(session, here),
        "blocks": shown_blocks(session, bot, message.account, reader),
    }
