"""Several processes on one store. Each runtime here has its own connections, as a process does."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager, closing
from datetime import timedelta

import pytest

from denizen.core.direct import Direct
from denizen.core.events.dispatch import inside
from denizen.core.message import Message
from denizen.core.store.tables import now
from denizen.core.work import inbox
from tests.support import eventually

pytestmark = pytest.mark.on_servers

DRAINS = "SELECT args::text, lock FROM procrastinate_jobs"


@asynccontextmanager
async def processes(site, count):
    async with AsyncExitStack() as stack:
        yield [await stack.enter_async_context(site.open()) for _ in range(count)]


def posted(talks):
    return [post.text for talk in talks for post in talk.posts]


async def test_a_drain_is_deferred_with_its_message_or_not_at_all(site):
    def accept(session, bot, fail):
        inbox.accept(session, bot, "slack", Message(id="1", platform="slack", user="a", text="hi"))
        if fail:
            raise LookupError

    with closing(site.runtime()) as runtime:
        bot = await runtime.open_bot("moss")
        with pytest.raises(LookupError):
            await runtime.db.write(accept, bot, fail=True)
        assert site.sql(DRAINS) == []
        await runtime.db.write(accept, bot, fail=False)
    ((arguments, _),) = site.sql(DRAINS)
    assert json.loads(arguments) == {"lane": site.sql("SELECT lane FROM job")[0][0], "via": "slack"}


async def test_workers_share_conversations_but_never_one(site, model):
    site.configure(concurrency=1)
    site.write_bot(recall=0)
    in_hand, seen = [], []

    async def answer(request):
        in_hand.append(request.said[0])
        seen.append(sorted(in_hand))
        await eventually(lambda: ["a", "b"] in seen)  # which one worker could never bring about
        in_hand.remove(request.said[0])
        return request.said

    model.always["reply"] = answer
    async with processes(site, 3) as talks:
        for number in range(4):
            for talk, user in zip(talks, "ab", strict=False):
                await talk.send(f"{user}{number}", user)
        await eventually(lambda: len(posted(talks)) == 8)
    assert all(len(users) == len(set(users)) for users in seen) and len(seen) == 8
    replies = [
        text for (text,) in site.sql("SELECT text FROM entry WHERE author = 'self' ORDER BY id")
    ]
    assert [text for text in replies if text[0] == "a"] == ["a0", "a1", "a2", "a3"]


async def test_a_dead_workers_drain_is_taken_over(site, model):
    with closing(site.runtime()) as runtime:
        message = Message(id="1", platform="slack", user="a", text="hi", route={"id": "1"})
        await runtime.db.write(inbox.accept, await runtime.open_bot("moss"), "slack", message)
    ((dead,),) = site.sql("INSERT INTO procrastinate_workers DEFAULT VALUES RETURNING id")
    site.sql("UPDATE procrastinate_jobs SET status = 'doing', worker_id = ?", dead)
    site.sql("UPDATE procrastinate_workers SET last_heartbeat = now() + interval '1 hour'")
    async with site.open() as moss:
        await moss.send("hello", "b")
        await eventually(lambda: moss.posts)
        assert [request.said for request in model.requests] == ["hello"]
        site.sql(
            "UPDATE procrastinate_workers SET last_heartbeat = '2020-01-01' WHERE id = ?", dead
        )
        await eventually(lambda: len(moss.posts) == 2)


async def test_a_schedule_fires_once_however_many_keep_the_time(site, model):
    site.write_bot(schedules=[{"name": "brief", "every": "1h", "prompt": "Sum up."}])
    async with processes(site, 3) as talks:
        for talk in talks:
            talk.runtime.keeps_time = False
            await talk.runtime.attach(talk.bot, inside(False))
        for hours in (0, 1.1, 2.1):
            time = now() + timedelta(hours=hours)
            await asyncio.gather(*(talk.runtime.tell_time(time) for talk in talks))
            await talks[0].settle()
    assert len(model.of("reply")) == 2


async def test_a_caller_hears_an_answer_that_another_process_gave(site):
    async with processes(site, 2) as (near, far):
        surface = Direct("http")
        await far.runtime.attach(far.bot, Direct("http"))
        await near.runtime.attach(near.bot, surface.way_back("process-1"))
        command = Message(id="1", platform="web", user="ada", text="!whoami")
        assert "web:ada" in await surface.reply(near.runtime, near.bot, command)
        assert far.runtime.worker.attempts.outcomes["moss", "control", "done"] == 1


async def test_a_process_can_be_stopped_at_any_moment_of_its_start(site):
    for milliseconds in (0, 5, 15, 30, 60):
        async with asyncio.timeout(120), site.open():
            await asyncio.sleep(milliseconds / 1000)
    connections = (
        "SELECT 1 FROM pg_stat_activity WHERE application_name = 'denizen' AND datname = ?"
    )
    await eventually(lambda: not site.sql(connections, site.servers["database_url"].split("/")[-1]))
