"""The queue between a message and its post: order, fairness, retries and parking."""

import asyncio
import threading
from contextlib import asynccontextmanager

import pytest
from sqlmodel import select

from denizen.core.admin import brakes
from denizen.core.app.connection import Connection
from denizen.core.base.errors import Gone, Refused, TryLater
from denizen.core.base.message import Message
from denizen.core.base.via import Via
from denizen.core.bot import Surface
from denizen.core.platform.interface import Adapter, Receipt
from denizen.core.platform.local import LocalPlatform
from denizen.core.store import queue
from denizen.core.store.tables import Entry, Line, now
from denizen.core.work import inbox, retries
from tests.site import CHANNEL
from tests.standins.model import Failure, call
from tests.support import eventually

pytestmark = pytest.mark.both_stores

THREE_POSTS = "The first of three.\n\nThe second of three.\n\nThe third of three."


class Narrow(LocalPlatform):
    def fits(self, markdown):
        return len(markdown) <= 30


class Wall(Adapter):
    """A platform with no idempotency key, so only `maybe_sent` keeps a post from doubling."""

    def __init__(self):
        self.posts, self.attempts = [], []
        self.before = self.after = lambda post: None
        """Each may raise, or return something to wait for."""

    @property
    def texts(self):
        return [post.text for post in self.posts]

    async def send(self, post):
        self.attempts.append(post)
        if waiting := self.before(post):
            await waiting
        if not (post.maybe_sent and any(earlier.key == post.key for earlier in self.posts)):
            self.posts.append(post)
        if waiting := self.after(post):
            await waiting
        return Receipt(post.key)


class Gate:
    """A model that answers only as many requests as the test lets through."""

    def __init__(self):
        self._passes = threading.Semaphore(0)

    def let_through(self, count=1000):
        self._passes.release(count)

    async def __call__(self, request):
        while not self._passes.acquire(blocking=False):
            await asyncio.sleep(0.01)
        return echo(request)


def echo(request):
    return f"re {request.said}"


def failing(error, when=lambda post: True):
    def fail(post):
        if when(post):
            raise error

    return fail


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch, site, model):
    monkeypatch.setattr(retries, "backoff", lambda attempts: 0.02)
    site.configure(model={"retries": 0})
    site.write_bot(batching=False)
    model.always["reply"] = echo


@pytest.fixture
def wall():
    return Wall()


@asynccontextmanager
async def running(site, wall):
    """Leaving the block is a crash: whatever is in hand is cancelled where it stands."""
    async with site.open() as talk:
        talk.surface = Surface(Via("wall"), Narrow(), "live", wall)
        await talk.runtime.attach(talk.bot, talk.surface)
        talk.host = Connection(talk.bot, "slack", talk.surface, now())
        yield talk


@pytest.fixture
async def bot(site, wall):
    async with running(site, wall) as talk:
        yield talk


async def jobs(talk, state):
    return [job for job in await talk.bot.db.read(queue.unfinished) if job.state == state]


async def drained(talk):
    async def nothing_waits():
        return not await jobs(talk, "waiting")

    await eventually(nothing_waits)


async def stored(talk, column):
    in_order = select(column).order_by(column.class_.id)
    return await talk.bot.db.read(lambda session: list(filter(None, session.exec(in_order))))


async def test_a_stop_between_sending_and_recording_leaves_one_post(site, model, wall):
    wall.after = lambda post: asyncio.Future()
    async with running(site, wall) as bot:
        await bot.send("hello")
        await eventually(lambda: wall.posts)
    wall.after = lambda post: None
    async with running(site, wall) as bot:
        await drained(bot)
    assert wall.texts == ["re hello"]
    first, second = wall.attempts
    assert (first.maybe_sent, second.maybe_sent) == (False, True)
    assert (first.key, first.created) == (second.key, second.created)
    assert len(model.requests) == 1


@pytest.mark.parametrize("moment", ["before", "after"])
async def test_a_stop_halfway_through_a_reply_goes_on_from_there(site, model, wall, moment):
    model.script(THREE_POSTS)
    setattr(wall, moment, lambda post: asyncio.Future() if "second" in post.text else None)
    async with running(site, wall) as bot:
        await bot.send("hello")
        await eventually(lambda: len(wall.attempts) == 2)
    setattr(wall, moment, lambda post: None)
    async with running(site, wall) as bot:
        await drained(bot)
    assert wall.texts == THREE_POSTS.split("\n\n")
    assert [post.previous.id for post in wall.posts[1:]] == [post.key for post in wall.posts[:2]]


async def test_a_stop_in_the_middle_of_a_turn_keeps_none_of_its_edits(site, model, wall):
    model.script(call("memory_insert", label="human", new_string="Likes tea."), Gate())
    async with running(site, wall) as bot:
        await bot.send("hello")
        await eventually(lambda: len(model.requests) == 2)
    model.script(call("memory_insert", label="human", new_string="Is fond of oolong."))
    async with running(site, wall) as bot:
        await drained(bot)
        lines = await stored(bot, Line.text)
    assert "Is fond of oolong." in lines and "Likes tea." not in lines
    assert wall.texts == ["re hello"]


async def test_a_message_delivered_again_is_answered_once(site, model, wall):
    async with running(site, wall) as bot:
        await asyncio.gather(*(bot.send("hello", id="same") for _ in range(5)))
        await drained(bot)
    async with running(site, wall) as bot:
        await bot.send("hello", id="same")
        await drained(bot)
    assert wall.texts == ["re hello"]
    assert len(model.requests) == 1


async def test_context_that_comes_again_as_a_mention_is_answered_and_stored_once(bot, wall):
    await bot.send("hello", id="same", addressed=False)
    await bot.send("hello", id="same")
    await drained(bot)
    assert wall.texts == ["re hello"]
    assert await stored(bot, Entry.text) == ["hello", "re hello"]


async def test_a_refused_post_is_parked_blocks_nothing_and_can_be_retried(bot, wall):
    wall.before = failing(Refused("no such words here"), lambda post: "rude" in post.text)
    await bot.send("rude")
    await bot.send("polite")
    await drained(bot)
    (parked,) = await jobs(bot, "parked")
    assert parked.reason == "no such words here"
    assert [post.text for post in wall.attempts] == ["re rude", "re polite"]
    wall.before = lambda post: None
    await bot.bot.db.write(brakes.retry, parked.id)
    await drained(bot)
    assert wall.texts == ["re polite", "re rude"]


async def test_a_reply_to_what_is_gone_is_dropped(bot, wall):
    wall.before = failing(Gone("deleted"))
    await bot.send("hello")
    await drained(bot)
    assert len(wall.attempts) == 1
    assert await jobs(bot, "parked") == []


@pytest.mark.parametrize("status", [400, 500])
async def test_a_message_that_always_fails_is_parked_even_with_no_other_traffic(
    bot, model, wall, status
):
    model.always["reply"] = lambda r: Failure(status, "choked") if r.said == "bone" else echo(r)
    await bot.send("bone")
    await bot.send("next")
    await drained(bot)
    (parked,) = await jobs(bot, "parked")
    assert "choked" in parked.reason
    assert "I could not answer that" in " ".join(wall.texts)
    assert wall.texts[-1] == "re next"


async def test_a_model_outage_parks_nothing_and_keeps_the_order(bot, model, wall):
    model.always["reply"] = Failure(503)
    for word in ("one", "two", "three"):
        await bot.send(word)
    tries = 2 * retries.MOST_FAILURES
    await eventually(lambda: sum(request.said == "one" for request in model.requests) > tries)
    model.always["reply"] = echo
    await drained(bot)
    assert [text for text in wall.texts if text.startswith("re ")] == [
        *("re one", "re two", "re three")
    ]


async def test_a_platform_outage_parks_nothing_and_keeps_the_order(bot, wall):
    wall.before = failing(TryLater("down"))
    await bot.send("one")
    await bot.send("two")
    await eventually(lambda: len(wall.attempts) > 2 * retries.MOST_FAILURES)
    wall.before = lambda post: None
    await drained(bot)
    assert wall.texts == ["re one", "re two"]


async def test_a_post_that_keeps_failing_while_others_go_out_is_parked(bot, wall):
    wall.before = failing(TryLater("500"), lambda post: "cursed" in post.text)
    await bot.send("cursed")
    async with asyncio.timeout(120):
        for count in range(1, 50):
            await bot.send("fine", user="bob")
            await eventually(lambda count=count: len(wall.posts) == count)
            if await jobs(bot, "parked"):
                break
    assert [(job.kind, job.reason) for job in await jobs(bot, "parked")] == [("post", "500")]


async def test_one_post_that_goes_out_is_enough_to_park_another_and_free_its_room(bot, wall):
    def before(post):
        if "cursed" in post.text:
            raise TryLater("503")
        tried = len(wall.attempts)  # so the other fails again while this one is on its way
        return eventually(lambda: "fine" not in post.text or len(wall.attempts) > tried + 1)

    wall.before = before
    await bot.send("cursed")
    await eventually(lambda: len(wall.attempts) > 1)
    await bot.send("fine", user="bob")
    await bot.send("next")
    await eventually(lambda: "re next" in wall.texts)
    assert [job.reason for job in await jobs(bot, "parked")] == ["503"]


async def test_a_rate_limit_is_waited_out_for_as_long_as_it_says(bot, wall):
    wall.before = failing(TryLater("slow down", after=3600))
    await bot.send("hello")

    async def postponed():
        return [job for job in await jobs(bot, "waiting") if job.attempts]

    (job,) = await eventually(postponed)
    assert (job.due - job.created).total_seconds() >= 3600
    assert (job.failures, len(wall.attempts)) == (0, 1)


async def test_a_connection_that_closes_during_a_send_is_an_outage(bot, wall, caplog):
    def close(post):
        bot.surface.adapter = None
        raise RuntimeError("Session is closed")

    wall.before = close
    await bot.send("hello")
    await eventually(lambda: "the connection to wall closed" in caplog.text)
    wall.before, bot.surface.adapter = lambda post: None, wall
    await drained(bot)
    assert wall.texts == ["re hello"]
    assert "Traceback" not in caplog.text


async def test_one_conversation_goes_in_order_while_others_pass_it(bot, model, wall):
    gate = Gate()
    model.always["reply"] = lambda request: gate(request) if request.said == "1" else echo(request)
    for number in "12345":
        await bot.send(number, user=f"user{number}", **CHANNEL)
    await bot.send("elsewhere")
    await eventually(lambda: wall.posts)
    gate.let_through()
    await drained(bot)
    assert wall.texts == ["re elsewhere", *(f"re {number}" for number in "12345")]


async def test_a_flood_in_one_room_does_not_starve_another(site, model, wall):
    model.always["reply"] = gate = Gate()
    site.configure(concurrency=2)
    async with running(site, wall) as bot:
        for number in range(12):
            await bot.send("flood", user=f"user{number}", thread=f"t{number}", **CHANNEL)
        await bot.send("quiet")
        await eventually(lambda: len(model.requests) == 2)
        gate.let_through(1)
        await eventually(lambda: len(model.requests) == 3)
        assert [request.said for request in model.requests] == ["flood", "flood", "quiet"]
        gate.let_through()
        await drained(bot)
    assert len(wall.posts) == 13


async def test_with_one_turn_at_a_time_rooms_take_turns(site, model, wall):
    model.always["reply"] = gate = Gate()
    site.configure(concurrency=1)
    async with running(site, wall) as bot:
        for number in range(4):
            await bot.send("flood", user=f"user{number}", thread=f"t{number}", **CHANNEL)
        await bot.send("quiet")
        gate.let_through()
        await drained(bot)
    assert [request.said for request in model.requests] == ["flood", "quiet", *["flood"] * 3]


async def test_work_left_by_a_surface_that_is_gone_blocks_nothing(bot, wall):
    left = Message(id="left", platform="slack", user="ada", text="from a dry run")
    await inbox.receive(bot.bot, "absent", left)
    await bot.send("hello")
    await eventually(lambda: wall.posts)
    assert wall.texts == ["re hello"]


async def test_a_message_edited_during_its_turn_is_answered_as_it_now_reads(bot, model, wall):
    model.always["reply"] = gate = Gate()
    message = await bot.send("tpyo")
    await eventually(lambda: model.requests)
    await bot.host.edited(message.id, "typo")
    gate.let_through()
    await drained(bot)
    assert wall.texts == ["re typo"]


async def test_an_edit_after_the_reply_changes_history_and_starts_no_turn(bot, model, wall):
    model.script("Noted.")
    message = await bot.send("I live in Pariss")
    await drained(bot)
    await bot.host.edited(message.id, "I live in Paris")
    await drained(bot)
    assert await stored(bot, Entry.text) == ["I live in Paris", "Noted."]
    assert len(model.requests) == 1


async def test_a_message_deleted_during_its_turn_gets_no_reply_and_leaves_nothing(bot, model, wall):
    gate = Gate()
    model.script(call("memory_insert", label="human", new_string="Said oops."), gate)
    message = await bot.send("oops")
    await eventually(lambda: len(model.requests) == 2)
    await bot.host.deleted(message.id)
    await bot.send("oops", id=message.id)
    await bot.send("next")
    gate.let_through()
    await drained(bot)
    assert wall.texts == ["re next"]
    assert "oops" not in " ".join(await stored(bot, Entry.text) + await stored(bot, Line.text))


async def test_a_message_deleted_while_its_reply_waits_gets_no_reply(bot, wall):
    bot.surface.adapter = None
    message = await bot.send("oops")
    await eventually(lambda: stored(bot, Entry.text))
    await bot.host.deleted(message.id)
    bot.surface.adapter = wall
    await bot.send("next")
    await drained(bot)
    assert wall.texts == ["re next"]


async def test_a_reply_past_the_cap_on_posts_is_cut(site, model, wall):
    site.write_bot(limits={"reply_posts": 2})
    model.script(THREE_POSTS)
    async with running(site, wall) as bot:
        await bot.send("hello")
        await drained(bot)
    assert wall.texts == ["The first of three.", "The second of three. …"]


async def test_a_post_that_another_process_sent_meanwhile_is_taken_down_again(site, bot, wall):
    deleted = []

    async def delete(receipt):
        deleted.append(receipt.id)

    wall.delete = delete
    wall.after = lambda post: site.sql("UPDATE outbox SET receipt_id = 'the other process'") or None
    await bot.send("hello")
    await drained(bot)
    assert deleted == [wall.posts[0].key]
    assert site.sql("SELECT receipt_id FROM outbox") == [("the other process",)]
