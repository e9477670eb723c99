from contextlib import asynccontextmanager, closing
from itertools import count

import pytest
from aiohttp import web

from denizen.config.loader import load_config
from denizen.core.admin.transfer import past_messages
from denizen.core.app.runtime import Runtime
from denizen.core.audience import EVERYTHING
from denizen.core.base.message import Message
from denizen.core.memory import archive
from denizen.core.memory.rewriting import Author
from denizen.core.search.hybrid import Query, search
from tests.site import PUBLIC
from tests.standins.model import ModelServer

_ids = count(1)


class EmbeddingServer(ModelServer):
    """Notes what it embeds. It can be down, or stand for another model."""

    def __init__(self):
        super().__init__()
        self.embedded, self.down, self.vector_of = [], False, None

    async def _embed(self, http):
        if self.down:
            return web.json_response({"error": {"message": "no such model"}}, status=404)
        texts = (await http.json())["input"]
        self.embedded += texts
        if self.vector_of is None:
            return await super()._embed(http)
        data = [{"index": i, "embedding": self.vector_of(text)} for i, text in enumerate(texts)]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        return web.json_response({"object": "list", "model": "m", "data": data, "usage": usage})


class Memory:
    """A bot with no background work, so that a test decides when the index is updated."""

    def __init__(self, bot):
        self.bot, self.index = bot, bot.index

    async def hear(self, *messages, indexed=True):
        messages = [said(one) if isinstance(one, str) else one for one in messages]
        await self.bot.db.write(past_messages.store, self.bot, messages)
        if indexed:
            await self.index.catch_up(self.bot.name)

    async def file(self, text, *tags):
        passage = archive.Passage(text, frozenset(tags))
        await self.bot.db.write(archive.insert, self.bot.name, passage, Author())

    async def hits(self, text, reader=EVERYTHING, **options):
        return await search(self.index, self.bot.name, reader, Query(text, **options))

    async def find(self, text, reader=EVERYTHING, **options):
        return [hit.entry.text for hit in await self.hits(text, reader, **options)]


def said(text, user="ada", **fields):
    """A public message, alone in its thread unless one is named."""
    number = str(next(_ids))
    usual = {"id": number, "platform": "slack", "name": user.title(), "thread": number, **PUBLIC}
    return Message(user=user, text=text, **(usual | fields))


@asynccontextmanager
async def opened(site, name="moss"):
    with closing(Runtime(load_config(site.config))) as runtime:
        yield Memory(await runtime.open_bot(name))


@pytest.fixture
def model():
    with EmbeddingServer() as server:
        yield server


@pytest.fixture
async def memory(site):
    async with opened(site) as memory:
        yield memory
