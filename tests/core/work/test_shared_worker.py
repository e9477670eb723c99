"""Several processes on one store. Each runtime here has its own connections, as a process does."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager, closing
from datetime import timedelta

import pytest

from denizen.core.abilities.events.dispatch import inside
from denizen.core.app.direct import Direct
from denizen.core.app.service import Service
from denizen.core.base.message import Message
from denizen.core.store import queue
from denizen.core.store.tables import now
from denizen.core.work import inbox, outbox, shared_worker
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


async def test_one_conversation_on_two_surfaces_is_answered_in_order(site, model):
    site.write_bot(recall=0)
    first_may_end = asyncio.Event()

    async def answer(request):
        await eventually(lambda: request.said != "first" or first_may_end.is_set())
        return request.said

    model.always["reply"] = answer
    async with processes(site, 2) as talks:
        for talk in talks:
            await talk.runtime.attach(talk.bot, other := Direct("http"))
        await talks[0].send("first", "a")
        await eventually(lambda: model.requests)
        second = Message(id="2", platform="slack", user="a", text="second")
        await other.submit(talks[1].bot, second)
        assert len(site.sql("SELECT DISTINCT lane FROM job WHERE kind = 'reply'")) == 1
        await eventually(lambda: not [lock for _, lock in site.sql(DRAINS) if "http" in lock])
        assert len(model.requests) == 1
        first_may_end.set()
        await eventually(lambda: len(model.of("reply")) == 2)
    assert [request.said for request in model.of("reply")] == ["first", "second"]


async def test_a_turn_is_not_taken_for_dead_when_its_process_gains_a_surface(site, model):
    may_end = asyncio.Event()

    async def answer(_):
        return await eventually(may_end.is_set) and "Done."

    model.always["reply"] = answer
    async with site.open() as moss:
        await moss.send("hello")
        await eventually(lambda: model.requests)
        workers = "SELECT id FROM procrastinate_workers"
        before = site.sql(workers)
        await moss.runtime.attach(moss.bot, Direct("http"))
        await eventually(lambda: len(set(site.sql(workers)) - set(before)) == 3)
        busy = "SELECT worker_id FROM procrastinate_jobs"
        beat = f"{workers} WHERE last_heartbeat > ? AND id IN ({busy})"
        ((replaced,),) = site.sql("SELECT now()")
        await eventually(lambda: site.sql(beat, replaced))
        may_end.set()
        await eventually(lambda: moss.posts)
    assert len(model.of("reply")) == 1


async def test_an_answer_for_a_dead_process_is_given_by_a_live_one(site, model):
    message, surface = Message(id="1", platform="web", user="ada", text="hi"), Direct("http")
    route = {"key": queue.message_key("web", "1"), outbox.BACK_BY: f"{surface.via} at process-7"}
    with closing(site.runtime()) as runtime:
        bot, stop = await runtime.open_bot("moss"), asyncio.Event()
        service = Service(runtime, serves_http=False)
        await inbox.receive(bot, surface.via, message.model_copy(update={"route": route}))
        running = asyncio.create_task(service.run(stop))
        await eventually(lambda: service.loaded)
        async with asyncio.timeout(120):
            assert await (await service.direct(bot)).reply(runtime, bot, message) == "Noted."
        stop.set()
        await running


async def test_a_worker_that_starts_during_an_outage_works_after_it(site, servers, monkeypatch):
    monkeypatch.setattr(shared_worker, "_CONNECT_SECONDS", 0.2)
    with closing(site.runtime()) as runtime:
        bot, surface = await runtime.open_bot("moss"), Direct("http")
        await runtime.attach(bot, surface)
        servers.postgres.stop()
        async with runtime.working():
            try:
                await asyncio.sleep(1)
            finally:
                servers.postgres.start()
            async with asyncio.timeout(120):
                message = Message(id="1", platform="web", user="ada", text="hi")
                assert await surface.reply(runtime, bot, message) == "Noted."


async def test_a_long_turn_holds_up_no_other_after_postgres_restarts(site, servers, model):
    may_end = asyncio.Event()

    async def answer(request):
        await eventually(lambda: request.said != "slow" or may_end.is_set())
        return request.said

    model.always["reply"] = answer
    async with site.open() as moss:
        await moss.send("slow", "a")
        await eventually(lambda: model.requests)
        servers.postgres.stop()
        servers.postgres.start()
        await asyncio.sleep(2)  # for each worker to meet a dead connection
        await moss.send("quick", "b")
        await eventually(lambda: "quick" in posted([moss]))
        may_end.set()
        await eventually(lambda: "slow" in posted([moss]))


async def test_a_process_that_has_lost_its_slot_posts_nothing_there(site):
    with closing(site.runtime()) as runtime, runtime.slot("python") as slot:
        await runtime.attach(await runtime.open_bot("moss"), surface := Direct(slot), slot)
        assert surface.can_post
        runtime.db.locks.release(slot)
        assert not surface.can_post
