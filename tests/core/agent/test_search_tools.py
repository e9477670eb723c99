import re
from datetime import UTC, datetime, timedelta

import pytest

from denizen.core.admin.transfer import past_messages
from denizen.core.base.message import Message
from tests.site import BACK_ROOM, CHANNEL
from tests.standins.model import call

pytestmark = pytest.mark.both_stores

MONDAY = datetime(2026, 1, 5, tzinfo=UTC)


async def store(moss, texts, hours=1, **fields):
    usual = {"platform": "slack", "user": "ada", "name": "Ada", **CHANNEL, **fields}
    messages = [
        Message(id=text, text=text, time=MONDAY + timedelta(hours=n * hours), **usual)
        for n, text in enumerate(texts)
    ]
    await moss.bot.db.write(past_messages.store, moss.bot, messages)


async def search(moss, model, timezone=None, **arguments):
    model.script(call("conversation_search", {"query": ""} | arguments))
    await moss.say("ok", "cy", timezone=timezone, **CHANNEL)
    return model.last.results[-1]


def texts(result):
    return re.findall(r"Ada: (.*)", result)


async def test_a_search_counts_what_it_left_out_and_goes_on(moss, model):
    await store(moss, [f"item {n}" for n in range(20)], hours=4)
    week = {"start_date": "2026-01-05", "end_date": "2026-01-11"}
    pages = [await search(moss, model, query="problems", page=n, **week) for n in range(3)]
    assert sorted(text for page in pages for text in texts(page)) == sorted(
        f"item {n}" for n in range(20)
    )
    assert "12 more are not shown" in pages[0] and "page=1" in pages[0]
    assert "not shown" not in pages[2]
    assert "6 on 2026-01-05, 6 on 2026-01-06" in await search(moss, model, **week)
    assert "15 more are not shown" in await search(moss, model, query="item", limit=5)


async def test_rooms_are_known_by_name_where_they_can_be_read(moss, model):
    await store(moss, ["tea is out"], room="C1", room_name="Café")
    await store(moss, ["tea roses"], room="C2", room_name="garden")
    await store(moss, ["tea budget"], **BACK_ROOM, room_name="layoffs")
    found = await search(moss, model, query="tea", room="#CAFÉ")
    assert found.splitlines() == ["## Mon 2026-01-05, #Café", "00:00 Ada: tea is out"]
    refusal = await search(moss, model, room="layoffs")
    assert refusal == await search(moss, model, room="nowhere")
    assert "Café, garden" in refusal and "layoffs" not in refusal


async def test_a_day_is_the_speakers_day(moss, model):
    await store(moss, ["midnight", "evening"], hours=20)
    day = {"start_date": "2026-01-06", "end_date": "2026-01-06"}
    assert texts(await search(moss, model, **day)) == []
    found = await search(moss, model, timezone="Asia/Tokyo", **day)
    assert found.splitlines() == ["## Tue 2026-01-06", "05:00 Ada: evening"]
