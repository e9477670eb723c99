"""The turns that need the operator's eye, and what the operator does about one."""

import asyncio

from fastapi import APIRouter
from pydantic import Field

from denizen.adapters.web.console.shapes import Body, Data, Long, Scope, Short
from denizen.adapters.web.surface import running_bot
from denizen.core.admin import Session, activity
from denizen.core.admin.explain.why import why
from denizen.core.admin.review import actions, listing, outdated, reception, saving, topics
from denizen.core.admin.review.listing import Item
from denizen.core.app.service import Service
from denizen.core.audience import EVERYTHING
from denizen.core.base.errors import OperatorError, Refused, TryLater
from denizen.core.base.secrets import redact
from denizen.core.bot import Bot


class About(Body):
    item: Short


class Handled(About):
    handled: bool


class Answer(About):
    text: Long
    audience: Scope | None = None
    question: Long = ""


class Checks(About):
    has: list[Long] = Field(default=[], max_length=20)
    lacks: list[Long] = Field(default=[], max_length=20)


class NewStory(Body):
    name: Short
    text: Long


def router(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/bots/{bot}")
    _reading_routes(routes, service)
    _acting_routes(routes, service)
    return routes


def _reading_routes(routes: APIRouter, service: Service) -> None:
    db = service.runtime.db

    @routes.get("/reception")
    async def received(bot: str) -> reception.Reception:
        return await db.read(reception.figures, running_bot(service, bot))

    @routes.get("/review")
    async def list_items(bot: str, handled: bool = False) -> list[Item]:
        return await db.read(listing.items, running_bot(service, bot), EVERYTHING, handled)

    @routes.get("/review/topics")
    async def list_topics(bot: str) -> list[topics.Topic]:
        return await topics.group(running_bot(service, bot), await list_items(bot))

    @routes.get("/review/corrections")
    async def list_corrections(bot: str) -> list[outdated.Correction]:
        return await db.read(outdated.corrections, running_bot(service, bot), EVERYTHING)

    @routes.get("/review/item")
    async def open_item(bot: str, item: Short) -> Data:
        return await db.read(_item, running_bot(service, bot), item)


def _acting_routes(routes: APIRouter, service: Service) -> None:
    db = service.runtime.db

    @routes.put("/review/handled")
    async def mark(bot: str, body: Handled) -> Item:
        return await db.write(actions.mark, running_bot(service, bot), body.item, body.handled)

    @routes.post("/review/answer")
    async def answer(bot: str, body: Answer) -> Item:
        given = (body.item, body.text, body.audience, body.question)
        return await db.write(actions.answer, running_bot(service, bot), *given)

    @routes.delete("/review/memory")
    async def erase_memory(bot: str, key: Short) -> list[Item]:
        """It answers with the recent replies that had this memory in their prompt."""
        return await db.write(actions.erase_memory, running_bot(service, bot), key)

    @routes.post("/review/try")
    async def try_again(bot: str, body: About) -> Data:
        try:
            return await actions.try_again(running_bot(service, bot), body.item)
        except (Refused, TryLater) as error:
            raise OperatorError(redact(str(error))) from None

    @routes.post("/review/story/draft")
    async def draft_story(bot: str, body: Checks) -> Data:
        given = (body.item, body.has, body.lacks)
        text = await db.read(saving.draft, running_bot(service, bot), *given)
        return {"text": text, "notice": saving.NOTICE}

    @routes.post("/review/story", status_code=204)
    async def save_story(bot: str, body: NewStory) -> None:
        await asyncio.to_thread(saving.save, running_bot(service, bot).config, body.text, body.name)


def _item(session: Session, bot: Bot, reference: str) -> Data:
    item = listing.find(session, bot, EVERYTHING, reference)
    return item.model_dump(mode="json") | {
        "audiences": actions.audiences(item),
        "state": item.turn and activity.reply_state(session, item.turn),
        "why": why(session, bot.name, item.id),
    }
