"""Several bots as `denizen run` has them, on a platform whose rooms the test describes."""

import re
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from denizen.adapters.terminal.surface import Printer
from denizen.config.events import Readers
from denizen.core.abilities.events import dispatch
from denizen.core.base.errors import Refused
from denizen.core.memory import erasure, scrubbing
from denizen.core.platform.interface import Place

NOTE = {"properties": {"text": {"type": "string"}}, "required": ["text"]}
MONDAY = datetime(2026, 6, 1, tzinfo=UTC)


class Rooms(Printer):
    def __init__(self, show):
        super().__init__(show)
        self.audiences = {"general": "community", "back": "restricted", "square": "public"}

    async def locate(self, to):
        route = {"id": None, "room": to.id}
        if to.person:
            return Place(route, "private")
        if to.id not in self.audiences:
            raise Refused("there is no such room")
        audience = self.audiences[to.id]
        return Place(route, audience, None if audience == "public" else "T1", to.id)


@asynccontextmanager
async def running(site, **bots):
    """Writes each bot's file, and yields a `Talk` for each. Only `at` tells them the time."""
    for name, keys in bots.items():
        site.write_bot(name, **{"recall": 0, "batching": False} | keys)
    async with site.open(*bots, mode="live") as opened:
        for talk in opened if isinstance(opened, list) else [opened]:
            talk.runtime.keeps_time = False
            talk.rooms = talk.surface.adapter = Rooms(talk.posts.append)
            await talk.runtime.attach(talk.bot, dispatch.inside())
        yield opened


async def at(talk, time):
    """Tell the bot the time, and wait for what comes of it."""
    await talk.runtime.tell_time(time)
    await talk.settle()


async def emit(talk, name, data, key=None, **readers):
    about = (talk.bot.config, name, data, Readers(**readers))
    took = await talk.bot.db.write(dispatch.from_outside, *about, sender="a test", key=key)
    await talk.settle()
    return took


async def forget(talk, account):
    await talk.bot.db.write(erasure.forget_person, talk.bot.name, account, talk.bot.specs)
    await scrubbing.scrub(talk.bot.index, at_once=True)


def who(request):
    return re.match(r"You are (\w+),", request.text)[1]


def asked_of(model, bot):
    return [request for request in model.of("reply") if who(request) == bot]


def once(first, then="Done."):
    """An answer that calls tools, and then ends its turn."""
    return lambda request: then if request.results else first


def by_bot(**answers):
    def answer(request):
        given = answers.get(who(request), "Noted.")
        return given(request) if callable(given) else given

    return answer


def posted(talk):
    return [(post.route["room"], post.text) for post in talk.posts]


def parked(site):
    return [reason for (reason,) in site.sql("SELECT reason FROM job WHERE state = 'parked'")]
