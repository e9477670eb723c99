import asyncio
from datetime import timedelta
from types import SimpleNamespace

import pytest

from denizen.adapters.terminal.backfilling import backfill, load_past
from denizen.adapters.terminal.surface import Printer
from denizen.config.loader import BotFile
from denizen.core.base.errors import OperatorError, TryLater
from denizen.core.base.message import Message
from denizen.core.models.library import load_litellm
from denizen.core.platform.local import LocalPlatform
from denizen.core.store.tables import now
from tests.core.agent.learning.kit import finds, on, stored
from tests.rooms import OVERHEARD, history, live
from tests.site import CHANNEL
from tests.standins.model import call


def old(text, user="bob", **fields):
    fields = {"id": text, "time": now() - timedelta(days=9), **OVERHEARD} | fields
    return Message(platform="slack", user=user, text=text, **fields)


def with_past(*items):
    class Past(Printer):
        async def past(self, since):
            for item in items:
                if isinstance(item, Exception):
                    raise item
                yield item

    class Listening(LocalPlatform):
        def adapter(self, host):
            return Past(pytest.fail)

    return Listening()


async def test_a_backfill_that_breaks_off_keeps_its_work_and_resumes(site, model):
    past = [old("one"), old("!link 1234"), old("spam", "troll"), old("two")]
    async with live(site, limits={"block": ["slack:troll"]}) as moss:
        with pytest.raises(OperatorError, match="run this again"):
            await load_past(moss.bot, "slack", with_past(past[0], TryLater("503")), None)
        assert history(site) == ["one"]
        await load_past(moss.bot, "slack", with_past(*past), None)
    assert (history(site), model.requests) == (["one", "two"], [])


async def test_the_past_is_found_by_search_and_does_not_pass_for_the_latest_news(site, model):
    async with live(site) as moss:
        await moss.say("hello", id="live", **CHANNEL)
        own = old("Noted.", "moss", id=moss.posts[0].key, author="self")
        past = with_past(old("the wifi is hunter2"), old("hello", "ada", id="live"), own)
        await load_past(moss.bot, "slack", past, None)
        assert history(site) == ["hello", "Noted.", "the wifi is hunter2"]
        model.script(call("conversation_search", query="wifi"), "Here.")
        await moss.say("password?", **CHANNEL)
    assert "hunter2" not in model.requests[1].text
    assert "hunter2" in model.last.results[0]


async def test_the_past_is_learned_from_once_and_only_on_request(site, model, monkeypatch, capsys):
    said = [old("I keep bees", **on(5)), *(old(f"hive {n} hums", "ada", **on(5)) for n in range(9))]
    listening = SimpleNamespace(listen=["general"], adapter=with_past(*said).adapter)
    monkeypatch.setattr(BotFile, "platform", lambda *_: listening)
    model.script(finds("Bob keeps bees.", about="Bob"), kind="learn")
    site.write_bot(sleep=True, platforms={"slack": {}})

    async def run(**options):
        runtime = site.runtime()
        try:
            await backfill(runtime, await runtime.open_bot("moss"), None, **options)
        finally:
            await asyncio.to_thread(runtime.close)
        return [request.kind for request in model.requests]

    await asyncio.to_thread(load_litellm)
    assert await run() == []
    assert await run(learn=True, yes=True) == ["learn", "digest"]
    assert "10 messages takes about 2 model calls" in capsys.readouterr().err
    assert stored(site)[0] == "Bob keeps bees."
    assert await run(learn=True, yes=True) == ["learn", "digest"]


async def test_bad_input_is_explained(moss):
    with pytest.raises(OperatorError, match="--since"):
        await backfill(moss.runtime, moss.bot, "last week")
    with pytest.raises(OperatorError, match="add `listen`"):
        await backfill(moss.runtime, moss.bot, None)
